"""Dates and times of day, as they are written in names."""

import re
from collections.abc import Collection
from datetime import date

from morphogen.data.names.fields import MONTHS

_ORDERS = ("ymd", "dmy", "mdy")
_YEAR_IF_NONE = "2021"
# A wrong reading of a date turns days into months or years.
_LONGEST_SHORT_YEAR_SPAN = 300

Days = dict[str, int]  # Each text's day, counted from any origin.


def date_readings(texts: Collection[str]) -> dict[str, Days]:
    """The orders of year, month and day that fit all the texts and differ, shortest span first."""
    readings: dict[str, Days] = {}
    for order in _ORDERS:
        days = _days(texts, order)
        if days and all(_differences(days) != _differences(other) for other in readings.values()):
            readings[order] = days
    if not any(re.search(r"(19|20)\d\d(\D|$|\d{4})|[a-z]", text.lower()) for text in texts):
        spans = {order: max(_differences(days)) for order, days in readings.items()}
        readings = {o: days for o, days in readings.items() if spans[o] < _LONGEST_SHORT_YEAR_SPAN}
    return dict(sorted(readings.items(), key=lambda reading: max(_differences(reading[1]))))


def _differences(days: Days) -> list[int]:
    first = min(days.values())
    return [day - first for day in days.values()]


def _days(texts: Collection[str], order: str) -> Days | None:
    try:
        return {text: _day(text, order) for text in texts}
    except ValueError:
        return None


def _day(text: str, order: str) -> int:
    parts = _parts(text.lower(), order)
    year, month, day = (parts[order.index(letter)] for letter in "ymd")
    if len(year) not in (2, 4) or len(day) > 2 or (order == "mdy" and "." in text):
        raise ValueError(text)
    number = MONTHS.index(month[:3]) + 1 if month.isalpha() else int(month)
    full_year = int(year) + (2000 if len(year) == 2 else 0)
    if not 1970 <= full_year < 2070:
        raise ValueError(text)
    return date(full_year, number, int(day)).toordinal()


def _parts(text: str, order: str) -> list[str]:
    parts = re.findall(r"\d+|[a-z]{3,}", text)
    if any(part.isalpha() for part in parts):
        if order == "ymd" and len(parts[0]) != 4:
            raise ValueError(text)  # 04Mar21 starts with its day.
        return [*parts, _YEAR_IF_NONE][:3]
    if len(parts) == 3:
        return parts
    digits = "".join(parts)
    first = len(digits) - 4 if order == "ymd" else 2
    return [digits[:first], digits[first : first + 2], digits[first + 2 :]]


def seconds_of_day(text: str) -> float | None:
    """From 0930, 093015, 9.30.15 PM and the like; None if it is no time of day."""
    parts = re.findall(r"\d+", text)
    if len(parts) == 1:
        parts = [text[:2], text[2:4], text[4:6] or "0", text[6:]]
    hour, minute, second, fraction = [*parts, "0", "0"][:4]
    half = re.search("[ap]", text.lower())
    hours = int(hour) % 12 + (12 if half[0] == "p" else 0) if half else int(hour)
    if hours > 23 or int(minute) > 59 or int(second) > 59:
        return None
    return hours * 3600 + int(minute) * 60 + float(f"{second}.{fraction or 0}")
