"""Write the --pattern that reads these very files in a given way."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from morphogen.data.names.clocks import Clock
from morphogen.data.names.columns import Column
from morphogen.data.names.fields import SEPARATORS, shared_start
from morphogen.data.names.roles import Roles, UnclearNamesError
from morphogen.data.names.timeline import parts_of
from morphogen.data.names.vocabulary import Kind
from morphogen.errors import MorphogenError

_MOST_SHAPES = 6  # With more, a wildcard is easier to read.
_ORDER_IN_WORDS = {
    "ymd": "If the year comes first",
    "dmy": "If the day comes first",
    "mdy": "If the month comes first",
}


def refusal(root: Path, unclear: UnclearNamesError) -> MorphogenError:
    example = root / unclear.readings[0][1].names.files[0]
    advice = [
        f"{condition}, give --pattern '{pattern}'"
        for condition, pattern in _patterns(unclear)
        if pattern
    ]
    return MorphogenError(
        f"In names such as {example}, Morphogen cannot tell {unclear.doubt}. "
        + (" . ".join(advice) or "Say which part is which with --pattern, or in a frames.csv.")
    )


def _patterns(unclear: UnclearNamesError) -> Iterator[tuple[str, str | None]]:
    for condition, roles in unclear.readings:
        clocks = [roles.clock_of(column) for column in roles.time]
        date = next((clock for clock in clocks if clock and len(clock.orders) > 1), None)
        if date and not condition:
            for order in date.orders:
                yield _ORDER_IN_WORDS[order], _pattern(roles, date, order)
        else:
            yield condition, _pattern(roles, date, date.orders[0] if date else "")


def _pattern(roles: Roles, date: Clock | None, order: str) -> str | None:
    """None where the names differ too much for one pattern."""
    groups = _group_names(roles, date)
    columns = sorted(groups, key=lambda column: column.place)
    if not all(column.is_complete for column in columns):
        return None
    names = roles.names
    with_folders = len(set(names.folders)) > 1
    pieces = [_pieces(roles, row, columns, with_folders) for row in range(len(names))]
    pattern = "^"
    sequence_groups = 0
    for at, texts in enumerate(zip(*pieces, strict=True)):
        if at % 2:
            column = columns[at // 2]
            is_the_date = date is not None and column is date.columns[0]
            own = _split_date(texts[0], order, groups[column]) if is_the_date else None
            pattern += own or _group(groups[column], _general(texts))
        elif len(set(texts)) == 1:
            pattern += _escaped(texts[0])
        else:
            sequence_groups += 1
            pattern += _sequence_group(texts, _numbered("sequence", sequence_groups))
    pattern += "$"
    if with_folders and "/" not in pattern:
        pattern = "^(?:/)?" + pattern[1:]  # A slash makes it apply to the whole path.
    return pattern if all(re.search(pattern, "".join(own)) for own in pieces) else None


def _group_names(roles: Roles, date: Clock | None) -> dict[Column, str]:
    """The columns that are no part of the sequence's name. A blank name only skips one."""
    names = roles.names
    groups = {column: "" for column in roles.undecided if _means_nothing(roles, column)}
    number = 1
    for column in (column for part in parts_of(roles) for column in part):
        groups[column] = _numbered("time", number)
        number += 3 if date and column is date.columns[0] else 1
    for role, columns in (("channel", roles.channel), ("plane", roles.plane)):
        if (
            not all(names.determine(roles.specimen, column) for column in columns)
            or roles.undecided
        ):
            groups |= {column: _numbered(role, n) for n, column in enumerate(columns, 1)}
    return groups


def _means_nothing(roles: Roles, column: Column) -> bool:
    rest = [other for other in roles.names.varying if other is not column]
    follows_time = not roles.names.determine(roles.track, column)
    is_spare = roles.names.determine(rest, column)
    return column.kind is Kind.SETTING or (is_spare and follows_time and column.is_number)


def _numbered(role: str, number: int) -> str:
    return role if number == 1 else f"{role}{number}"


def _pieces(roles: Roles, row: int, columns: Sequence[Column], with_folders: bool) -> list[str]:
    """One path, cut into what lies before each column, the column, and what is left."""
    folder = roles.names.folders[row]
    lead = f"{folder}/" if folder and with_folders else ""
    path = lead + roles.names.stems[row]
    cuts = [0]
    for column in columns:
        field = column.fields[row]
        assert field
        if column.in_folder and not with_folders:
            cuts += [0, 0]
            continue
        offset = 0 if column.in_folder else len(lead)
        # A label that is a unit belongs to the time. Any other stays outside the group.
        keeps_label = roles.clock_of(column) or not field.label or column.label is None
        start = field.start if keeps_label else field.end - len(field.value)
        cuts += [offset + start, offset + field.end]
    return [path[start:end] for start, end in zip(cuts, [*cuts[1:], len(path)], strict=True)]


def _escaped(text: str) -> str:
    """As a regular expression that also survives single quotes in a shell."""
    return re.sub(r"([.^$*+?{}\[\]\\|()])", r"\\\1", text).replace("'", ".")


def _general(texts: Sequence[str]) -> str:
    shapes = dict.fromkeys(re.sub(r"\d+", "\0", text) for text in texts)
    if len(shapes) > _MOST_SHAPES:
        return ".*"
    return "|".join(_escaped(shape).replace("\0", r"\d+") for shape in shapes)


def _group(name: str, content: str) -> str:
    return f"(?P<{name}>{content})" if name else f"(?:{content})"


def _sequence_group(texts: Sequence[str], name: str) -> str:
    """Without the label of the next field, and without the separator before that."""
    shared = shared_start([text[::-1] for text in texts])[::-1]
    ending = re.search(rf"[/{re.escape(SEPARATORS)}]+[^\W\d]*[_ -]?$|$", shared)
    tail = ending[0] if ending else ""
    kept = [text[: len(text) - len(tail)] for text in texts]
    return _group(name, _general(kept)) + _escaped(tail)


def _split_date(text: str, order: str, first_group: str) -> str:
    """Groups that give the date's parts as year, month and day."""
    first = int(first_group.removeprefix("time") or 1)
    digits = dict.fromkeys("md", r"\d\d") | {"y": rf"\d{{{len(text) - 4}}}"}
    if not text.isdecimal():
        digits = dict.fromkeys("ymd", r"\d+")
    groups = [_group(_numbered("time", first + "ymd".index(part)), digits[part]) for part in order]
    return ("" if text.isdecimal() else r"\D").join(groups)
