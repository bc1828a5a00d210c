"""Times of day in a table start again at midnight. The order of its rows or files tells where."""

import math
from collections.abc import Sequence

import numpy as np

from morphogen.data.layouts.by_rule import are_named_alike
from morphogen.data.layouts.plan import Entry, PlannedSequence, natural
from morphogen.data.timelapse import Array

_DAY = 24


def past_midnight(sequences: Sequence[PlannedSequence]) -> bool:
    """Add the days that have passed, and say whether any had. Frames come in the rows' order."""
    has_passed = False
    for sequence in sequences:
        entries = [entry for entry in sequence.entries if not math.isnan(entry.time)]
        if sequence.times_table and len(entries) > 1:
            ordered = _in_true_order(entries)
            days = np.cumsum(_steps(ordered) <= 0).tolist()
            for entry, day in zip(ordered[1:], days, strict=False):
                entry.time += _DAY * day
            has_passed |= any(days)
    return has_passed


def _steps(entries: Sequence[Entry]) -> Array:
    return np.diff([entry.time for entry in entries])


def _in_true_order(by_row: list[Entry]) -> list[Entry]:
    """Empty where neither order can be trusted, so that the times stay as they are."""
    files = [entry.file for entry in by_row]
    place = {file: at for at, file in enumerate(natural(files))}
    by_name = sorted(by_row, key=lambda entry: (place[entry.file], entry.step))
    orders = [by_name, by_row] if are_named_alike(files) else [by_row]
    for order in orders:
        falls = _steps(order) < 0
        if falls.sum() == 1 and order[-1].time < order[0].time and _is_one_night(order):
            return order
    rises_by_row = bool((_steps(by_row) > 0).all())
    return [] if rises_by_row else orders[0]


def _is_one_night(order: Sequence[Entry]) -> bool:
    """Names or rows that are sorted by the clock's digits also fall once, by a little."""
    return bool(_steps(order).min() < -_DAY / 3)
