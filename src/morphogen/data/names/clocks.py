"""Which columns give real times, and those times."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto

import numpy as np

from morphogen.data.names.columns import Column, Names
from morphogen.data.names.dates import date_readings, seconds_of_day
from morphogen.data.names.fields import Dialect
from morphogen.data.names.vocabulary import DAY_LETTER, Kind
from morphogen.data.timelapse import Array
from morphogen.data.times import duration_hours

_DAY = 86_400
_UNIX_SECONDS = (1.1e9, 2.2e9)  # The years 2004 to 2039.
_LARGEST_SMALL_NUMBER = 12  # Plates, rows and sites are seldom numbered further.
_MAY_HIDE_A_TIME = (Kind.NUMBER, Kind.COUNTER, Kind.TIME, Kind.SHOT)


class Scale(Enum):
    DATE = auto()
    TIME_OF_DAY = auto()
    INSTANT = auto()  # Both, or any other count that needs an origin.
    AGE = auto()


@dataclass(frozen=True, eq=False)
class Clock:
    columns: tuple[Column, ...]
    seconds: Array  # For each file. NaN where it has no such field.
    scale: Scale
    orders: tuple[str, ...] = ()  # Of year, month and day. With several, the date is unclear.

    @property
    def counts_days(self) -> bool:
        whole = bool((np.nan_to_num(self.seconds) % _DAY == 0).all())
        return self.scale is Scale.DATE or (self.scale is Scale.AGE and whole)


def names_and_clocks(files: Sequence[str], dialect: Dialect) -> tuple[Names, list[Clock]]:
    """The table of names and its clocks, constant ones too. A day and its time form one clock."""
    names = Names(files, dialect)
    clocks: list[Clock] = []
    for column in names.columns:
        day = clocks[-1] if clocks and clocks[-1].counts_days else _lettered_day(names, column)
        clock = _clock(names, column, day)
        if clock is None and column.kind in (Kind.DATE, Kind.CLOCK) and column.count > 1:
            not_meant = dialect.not_meant | {column.kind}
            return names_and_clocks(files, dialect._replace(not_meant=not_meant))
        if clock and day and _is_within_a_day(clock, day):
            scale = Scale.INSTANT if day.scale is Scale.DATE else Scale.AGE
            seconds = day.seconds + clock.seconds
            clock = replace(day, columns=(*day.columns, column), seconds=seconds, scale=scale)
            clocks = [other for other in clocks if other is not day]
        if clock:
            clocks.append(clock)
    return names, clocks


def _lettered_day(names: Names, column: Column) -> Clock | None:
    """The d1 of d1_0900. Alone, it could be a dish or a well."""
    before = names.before(column)
    if before and before.label == DAY_LETTER and column.label == "" and column.kind is not Kind.AGE:
        return Clock((before,), before.numbers * _DAY, Scale.AGE)
    return None


def _is_within_a_day(clock: Clock, day: Clock) -> bool:
    if np.isnan(clock.seconds).sum() > np.isnan(day.seconds).sum():
        return False
    if clock.scale is not Scale.AGE or np.nanmax(clock.seconds) >= _DAY:
        return clock.scale is Scale.TIME_OF_DAY
    # After a date, 6h is more likely an age in that day's experiment than six o'clock.
    values = {field.value.lower() for field in clock.columns[0].present}
    return day.scale is Scale.AGE or all("h" in value.rstrip("hpfiours") for value in values)


def _clock(names: Names, column: Column, day: Clock | None) -> Clock | None:
    if column.kind is Kind.AGE:
        ages = {field.value + field.label for field in column.present}
        hours = {age: duration_hours(age) for age in ages}
        seconds = [hours[f.value + f.label] * 3600 if f else np.nan for f in column.fields]
        return Clock((column,), np.array(seconds), Scale.AGE)
    if column.kind is Kind.MILLISECONDS:
        return Clock((column,), column.numbers / 1000, Scale.INSTANT)
    if column.kind is Kind.DATE:
        return _date(column)
    if column.kind is Kind.CLOCK:
        return _separated(column, day)
    if column.kind in _MAY_HIDE_A_TIME and column.label is not None:
        return _in_digits(column, day)
    return None


def _values(column: Column) -> list[str]:
    return list(dict.fromkeys(field.value for field in column.present))


def _spread(column: Column, seconds: dict[str, float]) -> Array:
    return np.array([seconds[field.value] if field else np.nan for field in column.fields])


def _date(column: Column) -> Clock | None:
    readings = date_readings(_values(column))
    if not readings:
        return None
    days = next(iter(readings.values()))
    seconds = _spread(column, {text: day * _DAY for text, day in days.items()})
    return Clock((column,), seconds, Scale.DATE, tuple(readings))


def _time_of_day(column: Column) -> Clock | None:
    found = {value: seconds_of_day(value) for value in _values(column)}
    valid = {value: seconds for value, seconds in found.items() if seconds is not None}
    if len(valid) < len(found):
        return None
    return Clock((column,), _spread(column, valid), Scale.TIME_OF_DAY)


def _separated(column: Column, day: Clock | None) -> Clock | None:
    """12-30-00 may be a time, a date, or a plate, a row and a column."""
    clock = _time_of_day(column)
    if clock and column.count > 1:
        seconds = clock.seconds[np.isfinite(clock.seconds)]
        later_parts = np.concatenate([seconds // 60 % 60, seconds % 60])
        if later_parts.max() <= _LARGEST_SMALL_NUMBER and (later_parts % 5).any():
            is_certain = day and (seconds // 3600).max() > _LARGEST_SMALL_NUMBER
            clock = clock if is_certain or not _has_neighbours(seconds) else None
    if day:
        return clock
    is_triple = all(len(value) == len("21-03-04") for value in _values(column))
    return (_date(column) if is_triple else None) or clock


def _has_neighbours(seconds: Array) -> bool:
    """Whether some values count up by one, as the numbers of specimens do."""
    return bool(np.isin(np.diff(np.unique(seconds)), (1, 60)).any())


def _in_digits(column: Column, day: Clock | None) -> Clock | None:
    """A plain number may be Unix time, a date, or a time of day."""
    widths = {len(value) for value in _values(column)}
    if len(widths) > 1 or not all(value.isdecimal() for value in _values(column)):
        return None
    width = widths.pop()
    if width in (10, 13):
        seconds = column.numbers / 10 ** (width - 10)
        inside = _UNIX_SECONDS[0] < np.nanmin(seconds) and np.nanmax(seconds) < _UNIX_SECONDS[1]
        counts_up = np.nanmax(column.numbers) - np.nanmin(column.numbers) < column.count
        return Clock((column,), seconds, Scale.INSTANT) if inside and not counts_up else None
    may_be_date = width in (6, 8) and column.label == "" and not (day and width == 6)
    date = _date(column) if may_be_date else None
    clock = _time_of_day(column) if width in (4, 6) or (day and width == 9) else None
    return date or (clock if clock and _reads_as_time(column, clock, day) else None)


def _reads_as_time(column: Column, clock: Clock, day: Clock | None) -> bool:
    numbers = np.unique(column.numbers[np.isfinite(column.numbers)])
    seconds = np.unique(clock.seconds[np.isfinite(clock.seconds)])
    if day is None:  # Alone, 0930, 1000, 1030 show themselves by being even only as times.
        steps = np.diff(np.sort(unwrapped(seconds, _DAY)))
        is_more_even = len(set(steps)) < len(set(np.diff(numbers)))
        return is_more_even and bool(seconds[0] >= 3600 or seconds[-1] > _DAY / 2)
    if seconds[-1] < 3600:
        return bool(len(seconds) > 1 and column.label == "" and np.diff(numbers).min() >= 5)
    counts_up = len(numbers) > 1 and numbers[-1] - numbers[0] < len(numbers)
    repeats = day.columns[0].count > 1 and len(numbers) * 2 <= len(column.fields)
    return not (counts_up and repeats)


def unwrapped(values: Array, period: float) -> Array:
    """Values of a counter or clock that may have started again once, as one rising run."""
    distinct = np.unique(values)
    if len(distinct) < 3:
        return values
    steps = np.diff(distinct)
    widest = int(steps.argmax())
    across = period - distinct[-1] + distinct[0]
    usual = np.median(np.delete(steps, widest))
    # The step across the turn must look like the others, and the pause must not.
    if across > 3 * usual or steps[widest] < 2 * max(across, usual):
        return values
    return np.where(values <= distinct[widest], values + period, values)
