"""Times as people write them: numbers, durations and timestamps."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from morphogen.data.timelapse import Array
from morphogen.errors import MorphogenError, require

HOURS_PER_UNIT = {
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours", "hpf", "hpi"), 1.0),
    **dict.fromkeys(("min", "mins", "minute", "minutes", "mpf"), 1 / 60),
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1 / 3600),
    **dict.fromkeys(("d", "day", "days", "dpf", "dpi"), 24.0),
    **dict.fromkeys(("wk", "week", "weeks"), 168.0),
    **dict.fromkeys(("ms", "millisecond", "milliseconds"), 1 / 3_600_000),
}
# Dates that lost their format: Excel's days and Unix seconds. (Lowest, highest, seconds per unit.)
_SERIAL_DATES = ((32_000, 73_000, 86_400), (6e8, 4.2e9, 1))
_NUMBER = re.compile(r"([+-]?[\d.,]*\d[\d.,]*(?:e[+-]?\d+)?)([a-z]*)")
_CLOCK = re.compile(r"(\d+):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))? ?(?:([ap])\.?m\.?)?", re.I)
_AMOUNT = re.compile(r"(\d+(?:[.,]\d+)?)[ _-]?([a-z]*)", re.I)
_SEVERAL_AMOUNTS = re.compile(r"(?:\d+ ?(?:d|days?|h|hrs?|m|min) ?)+\d+ ?(?:h|hrs?|m|min|s|)", re.I)
_SMALLER_UNIT = {24.0: 1.0, 1.0: 1 / 60, 1 / 60: 1 / 3600}
_COMPACT_STAMP = re.compile(r"((?:19|20)\d\d[01]\d[0-3]\d)(?:[_T -]?(\d{4}|\d{6}))?")
_DAY_OR_MONTH_FIRST = re.compile(r"(\d{1,2})([./-])(\d{1,2})\2(\d{4}|\d\d)\b(.*)")


@dataclass(frozen=True)
class Times:
    hours: Array  # NaN where the text is blank.
    are_dates: bool = False  # Then they need an origin.
    may_be_clock: bool = False  # They could be times of day, which start again at midnight.


def unit_in(title: str) -> float | None:
    """Hours per unit, where a column's title names one."""
    words = re.findall(r"[a-z]+", title.lower())
    if words[-2:] == ["mm", "ss"] and not {"h", "hh"} & set(words):
        return HOURS_PER_UNIT["min"]
    return next((HOURS_PER_UNIT[word] for word in words if word in HOURS_PER_UNIT), None)


def looks_like_time(text: str) -> bool:
    """Whether the text is a number or a duration."""
    number = _NUMBER.fullmatch(_squeezed(text))
    if number:
        return number[2] in ("", *HOURS_PER_UNIT) and not _DAY_OR_MONTH_FIRST.fullmatch(text)
    return bool(_CLOCK.fullmatch(text) or _SEVERAL_AMOUNTS.fullmatch(text))


def duration_hours(text: str) -> float:
    """The sum of amounts with units, such as 00d04h30m. In 4h30, the rest is minutes."""
    hours = 0.0
    unit = 1.0
    for amount, word in _AMOUNT.findall(text.lower()):
        spelled = "min" if word == "m" else word
        unit = HOURS_PER_UNIT[spelled] if word else _SMALLER_UNIT.get(unit, unit)
        hours += float(amount.replace(",", ".")) * unit
    return hours


def parse_times(
    texts: Sequence[str], where: str, unit: float | None = None, decimal_comma: bool = False
) -> Times:
    """Read a column of numbers, durations, clock times or dates.

    Args:
        texts: The cells. Blank ones give NaN.
        where: What to call the column in a message.
        unit: Hours per unit of a bare number, if the column says.
        decimal_comma: Whether 1,234 is taken as a decimal number when nothing else tells.

    Raises:
        MorphogenError: A cell is no time, or can be read in two ways.
    """
    distinct = [text for text in dict.fromkeys(texts) if text]
    known = {text: _clock_hours(text, unit) for text in distinct if _CLOCK.fullmatch(text)}
    may_be_clock = not unit and len(known) == len(distinct) and max(known.values(), default=0) < 24
    known |= {text: duration_hours(text) for text in distinct if _SEVERAL_AMOUNTS.fullmatch(text)}
    rest = [text for text in distinct if text not in known]
    are_dates = not _are_numbers(rest)
    if are_dates:
        require(not known, f"{where}: '{next(iter(known), '')}' has no date, but others have.")
        hours = _timestamps(rest, where)
    else:
        hours = _numbers(rest, where, unit or 1, decimal_comma)
        for low, high, seconds in _SERIAL_DATES:
            if hours and not (unit or are_dates) and low < min(hours) and max(hours) < high:
                hours = [round(number * seconds) / 3600 for number in hours]
                are_dates = True
    known |= dict(zip(rest, hours, strict=True))
    return Times(np.array([known.get(text, np.nan) for text in texts]), are_dates, may_be_clock)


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


def _clock_hours(text: str, unit: float | None) -> float:
    """05:30 is hours and minutes, but under a title with a smaller unit, minutes and seconds."""
    clock = _CLOCK.fullmatch(text)
    assert clock
    first = int(clock[1])
    if clock[4]:
        first = first % 12 + (12 if clock[4].lower() == "p" else 0)
    hours = first + int(clock[2]) / 60 + float(clock[3] or 0) / 3600
    starts_with_minutes = unit is not None and unit < 1 and not (clock[3] or clock[4])
    return hours / 60 if starts_with_minutes else hours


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
