"""Times as people write them: numbers, durations and timestamps."""

import re
from collections.abc import Sequence

import numpy as np

from morphogen.data.timelapse import Array
from morphogen.errors import MorphogenError, require

HOURS_PER_UNIT = {
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours", "hpf", "hpi"), 1.0),
    **dict.fromkeys(("min", "mins", "minute", "minutes"), 1 / 60),
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1 / 3600),
    **dict.fromkeys(("d", "day", "days", "dpf"), 24.0),
    **dict.fromkeys(("week", "weeks"), 168.0),
    "ms": 1 / 3_600_000,
}
# Dates that lost their format: Excel's days and Unix seconds. (Lowest, highest, seconds per unit.)
_SERIAL_DATES = ((32_000, 73_000, 86_400), (6e8, 4.2e9, 1))
_NUMBER = re.compile(r"([+-]?[\d.,]*\d[\d.,]*(?:e[+-]?\d+)?)([a-z]*)")
_DURATION = re.compile(r"(\d+):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?")
_COMPACT_STAMP = re.compile(r"((?:19|20)\d\d[01]\d[0-3]\d)(?:[_T -]?(\d{4}|\d{6}))?")
_DAY_OR_MONTH_FIRST = re.compile(r"(\d{1,2})([./-])(\d{1,2})\2(\d{4}|\d\d)\b(.*)")


def unit_in(title: str) -> float | None:
    """Hours per unit, where a column's title names one."""
    words = re.findall(r"[a-z]+", title.lower())
    return next((HOURS_PER_UNIT[word] for word in words if word in HOURS_PER_UNIT), None)


def parse_times(
    texts: Sequence[str], where: str, unit: float | None = None, decimal_comma: bool = False
) -> tuple[Array, bool]:
    """Hours for each text (NaN for ""), and whether they are timestamps and so need an origin."""
    distinct = [text for text in dict.fromkeys(texts) if text]
    stamps = False
    if all(_DURATION.fullmatch(text) for text in distinct):
        hours = [_duration(text) for text in distinct]
    elif _are_numbers(distinct):
        hours = _numbers(distinct, where, unit or 1, decimal_comma)
        for low, high, seconds in [] if unit else _SERIAL_DATES:
            if not stamps and low < min(hours) and max(hours) < high:
                hours, stamps = [round(number * seconds) / 3600 for number in hours], True
    else:
        hours, stamps = _timestamps(distinct, where), True
    known = dict(zip(distinct, hours, strict=True))
    return np.array([known.get(text, np.nan) for text in texts]), stamps


def _squeezed(text: str) -> str:
    return re.sub(r"[\s'’]", "", text.lower()).replace("\N{MINUS SIGN}", "-")


def _are_numbers(texts: Sequence[str]) -> bool:
    """Most decide, so that one typing slip is reported as a bad number and not as a bad date."""
    numbers = sum(
        bool(_NUMBER.fullmatch(_squeezed(text)))
        and not (_COMPACT_STAMP.fullmatch(text) or _DAY_OR_MONTH_FIRST.fullmatch(text))
        for text in texts
    )
    return numbers * 2 >= len(texts)


def _duration(text: str) -> float:
    return sum(float(part) / 60**place for place, part in enumerate(text.split(":")))


def _numbers(texts: Sequence[str], where: str, unit: float, decimal_comma: bool) -> list[float]:
    squeezed = [_squeezed(text) for text in texts]
    with_comma = [text for text in squeezed if "," in text]
    if any(not re.fullmatch(r"[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?\D*", t) for t in with_comma):
        decimal_comma = True
    elif any("." in text for text in squeezed):
        decimal_comma = False
    elif with_comma and not decimal_comma:
        raise MorphogenError(
            f"{where}: the comma in {with_comma[0]} could mark decimals or thousands. "
            "Use a decimal point, and no thousands separator."
        )
    hours = []
    for text, plain in zip(texts, squeezed, strict=True):
        if decimal_comma and with_comma:
            plain = plain.replace(".", "") if _dotted(plain) else plain
        plain = plain.replace(",", "." if decimal_comma else "")
        match = _NUMBER.fullmatch(plain)
        scale = match and (HOURS_PER_UNIT.get(match[2]) if match[2] else unit)
        value = float(match[1]) * scale if match and scale and plain.count(".") < 2 else np.nan
        require(np.isfinite(value), f"{where}: cannot read '{text}' as a time.")
        hours.append(float(value))
    return hours


def _dotted(number: str) -> bool:
    """Whether points group the thousands of a number whose decimal mark is the comma."""
    return bool(re.fullmatch(r"[+-]?[1-9]\d{0,2}(\.\d{3})+(,\d+)?\D*", number))


def _timestamps(texts: Sequence[str], where: str) -> list[float]:
    import pandas as pd  # Slow to import, and most data has no timestamps.

    found = {text: _DAY_OR_MONTH_FIRST.fullmatch(text) for text in texts}
    dates = [match for match in found.values() if match]
    day_first = any(int(date[1]) > 12 or date[2] == "." for date in dates)
    month_first = any(int(date[3]) > 12 for date in dates)
    unclear = [date[0] for date in dates if int(date[1]) != int(date[3])]
    if unclear and day_first == month_first:
        raise MorphogenError(
            f"{where}: '{unclear[0]}' could have the day or the month first. "
            "Write dates as 2024-03-01 14:30."
        )

    def year_first(text: str) -> str:
        if date := found[text]:
            day, month = (date[1], date[3]) if day_first else (date[3], date[1])
            return f"{'20'[: 4 - len(date[4])]}{date[4]}-{month}-{day}{date[5]}"
        if compact := _COMPACT_STAMP.fullmatch(text):
            return f"{compact[1]}T{compact[2] or '0000'}"
        return re.sub(r"[_T ](\d\d)[-_.h](\d\d)(?:[-_.m](\d\d)s?)?$", _with_colons, text)

    stamps = pd.to_datetime(list(map(year_first, texts)), format="mixed", utc=True, errors="coerce")
    for text, missing in zip(texts, stamps.isna(), strict=True):
        dated = re.search(r"\d{4}|\d+\W\w+\W\d\d", text)
        require(dated and not missing, f"{where}: cannot read '{text}' as a time.")
    return list((stamps - stamps.min()).total_seconds() / 3600)


def _with_colons(clock: re.Match[str]) -> str:
    return f" {clock[1]}:{clock[2]}:{clock[3] or '00'}"
