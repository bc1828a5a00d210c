"""Split one name, or one path of folders, into fields."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import takewhile
from typing import NamedTuple

from morphogen.data.names.vocabulary import CHANNEL_WORDS, IN_CONTEXT, KIND_OF_LABEL, Kind

MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
SEPARATORS = "_-. ()[],"


class Field(NamedTuple):
    kind: Kind
    label: str  # In lower case: the "t" of t012.
    value: str
    start: int  # Of the label.
    end: int


def shared_start(texts: Sequence[str]) -> str:
    """The longest text that all of them begin with."""
    pairs = zip(min(texts), max(texts), strict=False)
    return "".join(one for one, _ in takewhile(lambda pair: pair[0] == pair[1], pairs))


class Dialect(NamedTuple):
    """What one set of names has shown about how it must be split."""

    not_meant: frozenset[Kind] = frozenset()  # Looked like dates or times, but were not.
    channel_words: tuple[str, ...] = ()


_YEAR = r"(?:19|20)\d\d"
_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)(?![a-z])"
)
_DATES = (
    rf"{_YEAR}(?P<a>[-_. /])\d\d?(?:(?P=a)|/)\d\d?(?!\d)",
    rf"{_YEAR}y\d\dm\d\dd",
    # Two numbers before a year are no day and month if that year begins a date of its own.
    rf"\d\d(?P<b>[-.])\d\d(?P=b){_YEAR}(?!\d|y\d)",
    rf"\d\d(?P<g>[_ ])\d\d(?P=g){_YEAR}(?!\d|y\d|[-.]\d\d[-.]\d\d)",
    rf"(?<![a-z])\d\d?(?P<h>[-_. ])\d\d?(?P=h){_YEAR}(?!\d|y\d|(?:[-.]|(?P=h))\d\d[-_.]\d\d)",
    rf"{_YEAR}[01]\d[0-3]\d(?=(?:\d{{4}}|\d{{6}}|\d{{9}})?(?!\d))",
    rf"{_YEAR}[-_ ]?{_MONTH}[-_ ]?\d\d?(?!\d)",
    rf"\d\d?(?P<c>[-_ ]?){_MONTH}(?:(?P=c)(?:{_YEAR}|\d\d)(?!\d))?",
    rf"(?<![a-z]){_MONTH}[-_ ]?\d\d?(?:,?[-_ ]{_YEAR})?(?!\d)",
    r"\d\d[01]\d/[0-3]\d(?=/\d{4}(?:/|$))",  # Year and month, day, time: a folder each.
    r"\d\d(?P<d>[-_.])\d\d(?P=d)\d\d(?=[-_ T]\d\d[-_.:h]\d\d)",
)
_HALF_OF_DAY = r"(?: ?[ap]m(?![a-z]))"
_CLOCKS = (
    rf"\d\d?(?P<e>[-.:])\d\d(?:(?P=e)\d\d)?{_HALF_OF_DAY}",
    r"\d\d(?P<f>[-.:])\d\d(?P=f)\d\d(?:\.\d+)?(?!\d)",
    r"\d\d?:\d\d(?!\d)",
    r"(?<![^/])\d\d[-.]\d\d(?![^/])",
)
# After a date or a day, less is needed to make a time of day.
_CLOCK_AFTER_DAY = re.compile(
    rf"(?:[-_ T/]+|[ _]at[ _])(\d\d?([-_.:])\d\d(?:\2\d\d(?:\.\d+)?)?(?!\d){_HALF_OF_DAY}?)", re.I
)
_UNITS = r"(?:days?|dp[fi]|d|hp[fi]|hours?|hrs?|h|minutes?|mins?|mpf|seconds?|secs?|ms|s|weeks?|wk)"
_AGES = (
    r"\d+d[_-]?\d+h(?:[_-]?\d+m(?:in)?)?(?:\d+s)?",
    r"\d+h(?:[_-]?\d+m(?:in)?(?:[_-]?\d+s)?|\d\d)",
    r"\d+m(?:in)?\d+s",
    rf"\d+(?:[.,]\d+)? ?{_UNITS}",
)
_UNIQUE_ID = r"[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}|(?=\d*[a-f])[\da-f]{24,}"
_CAMEL_CASE_END = re.compile(r"(?<=[a-z])[A-Z][a-z]*$")
_CONTEXTS = [(re.compile(f"{before}({own})"), kind) for before, own, kind in IN_CONTEXT]


@lru_cache(16)
def _tokens(dialect: Dialect) -> re.Pattern[str]:
    channel_words = "|".join([*map(re.escape, dialect.channel_words), CHANNEL_WORDS])
    patterns = {
        Kind.SETTING: _UNIQUE_ID,
        Kind.DATE: "|".join(_DATES),
        Kind.CLOCK: "|".join(_CLOCKS),
        Kind.AGE: rf"(?:(?<![a-z])|(?<=t))(?:{'|'.join(_AGES)})(?![a-z\d])",
        Kind.CHANNEL: rf"(?<![a-z])(?:{channel_words})(?![a-z])",
        Kind.NUMBER: r"\d+",
        Kind.WORD: rf"[^\d/\0{re.escape(SEPARATORS)}]+",
    }
    kept = (f"(?P<{k.name}>{p})" for k, p in patterns.items() if k not in dialect.not_meant)
    return re.compile("|".join(kept), re.IGNORECASE)


@lru_cache(2**14)
def split(text: str, dialect: Dialect) -> tuple[Field, ...]:
    """The fields of a file's name without its suffix, or of the folders that lead to it."""
    explained = _explained_by_context(text)
    rest = text
    for field in explained:
        rest = rest[: field.start] + "\0" * (field.end - field.start) + rest[field.end :]
    tokens = _tokens(dialect)
    fields: list[Field] = []
    at = 0
    while match := tokens.search(rest, at):
        field = Field(Kind[match.lastgroup or ""], "", match[0], *match.span())
        if fields and fields[-1].kind is Kind.WORD and field.kind in (Kind.NUMBER, Kind.AGE):
            word = fields.pop()
            fields += _labelled(word, field, rest)
        else:
            fields.append(field)
        at = fields[-1].end
        is_a_day = fields[-1].kind is Kind.DATE or fields[-1].label == "day"
        if is_a_day and Kind.CLOCK not in dialect.not_meant:
            clock = _CLOCK_AFTER_DAY.match(rest, at)
            if clock:
                fields.append(Field(Kind.CLOCK, "", clock[1], *clock.span(1)))
                at = clock.end()
    return tuple(sorted([*fields, *explained], key=lambda field: field.start))


def _explained_by_context(text: str) -> list[Field]:
    fields: list[Field] = []
    for pattern, kind in _CONTEXTS:
        for match in pattern.finditer(text):
            start, end = match.span(1)
            unique_id = re.search(_UNIQUE_ID, match[1][2:], re.IGNORECASE)
            if unique_id:
                end = start + 2 + unique_id.start()
            value = text[start:end]
            if kind is not Kind.CHANNEL:
                value = re.sub(r"\D*(\d+).*", r"\1", value)
            if all(end <= other.start or other.end <= start for other in fields):
                fields.append(Field(kind, "", value, start, end))
    return fields


def _labelled(word: Field, number: Field, text: str) -> list[Field]:
    """A word and the number after it: one field if the word is the number's label."""
    between = text[word.end : number.start]
    label = word.value.lower()
    if number.kind is Kind.AGE:
        is_label = KIND_OF_LABEL.get(label) is Kind.TIME and len(between) < 2
        return [number._replace(start=word.start)] if is_label else [word, number]
    tail = _CAMEL_CASE_END.search(word.value)
    if label not in KIND_OF_LABEL and tail and tail[0].lower() in KIND_OF_LABEL:
        cut = word.start + tail.start()
        head = word._replace(value=word.value[: tail.start()], end=cut)
        return [head, *_labelled(word._replace(value=tail[0], start=cut), number, text)]
    if label in ("f", "z") and between == "-":
        kind = KIND_OF_LABEL.get(label, Kind.NUMBER)
        return [Field(kind, label, f"-{number.value}", word.start, number.end)]
    if label in ("f+", "z+"):
        label = label[0]
    kind = KIND_OF_LABEL.get(label, Kind.NUMBER)
    if between and (kind is Kind.NUMBER or between not in ("_", "-", " ", " - ", " (", "_-")):
        return [word, number]
    end = number.end
    decimals = re.match(r"\.\d+", text[end:]) if kind in (Kind.AGE, Kind.TIME) else None
    if decimals:
        end += decimals.end()
    return [Field(kind, label, text[number.start : end], word.start, end)]
