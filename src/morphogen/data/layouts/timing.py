"""Put a plan's frames in order, and its sequences on one unit of time."""

import math
from itertools import pairwise
from operator import attrgetter

import numpy as np

from morphogen.data.layouts.plan import Plan, PlannedSequence, natural
from morphogen.errors import MorphogenError, require

_SAME_INTERVAL = 0.01  # A relative difference that is only an instrument's jitter.


def settle_times(plan: Plan, interval: float | None) -> None:
    """Sort sequences by name and frames by time. All get hours if any has them, or `interval`.

    Raises:
        MorphogenError: Two sequences share a name, or two frames a time.
    """
    by_name = {sequence.name: sequence for sequence in plan.sequences}
    if len(by_name) < len(plan.sequences):
        name = next(one.name for one in plan.sequences if by_name[one.name] is not one)
        raise MorphogenError(
            f"Two sequences in {plan.root} get the name {name}. Name them apart with --pattern."
        )
    plan.sequences = [by_name[name] for name in natural(by_name) if by_name[name].entries]
    timeless = [(file, one.name) for one in plan.sequences for file in _sort(plan, one)]
    plan.note("Frames without a time, left out", [file for file, _ in timeless])
    plan.unreadable += [(file, name, "it has no time") for file, name in timeless]
    untimed = [sequence for sequence in plan.sequences if not sequence.timed]
    steps = [_steps(one) for one in plan.sequences if one.timed and len(one.entries) > 1]
    if interval and not untimed:
        _replace_hours(plan, interval)
    elif interval and steps:
        kept = [sequence.name for sequence in plan.sequences if sequence.timed]
        plan.note("Sequences that keep their own times, whatever --interval says", kept)
    elif steps:
        interval = float(np.median(np.concatenate(steps)))
        plan.note(
            f"Sequences without times, taken to have a frame every {interval:.3g} h like the rest",
            [sequence.name for sequence in untimed],
        )
    for sequence in untimed if interval else []:
        sequence.timed = True
        for entry in sequence.entries:
            entry.step = entry.time
            entry.time *= interval or 1


def _sort(plan: Plan, sequence: PlannedSequence) -> list[str]:
    """Returns the files that are left out because only they have no time."""
    known = [entry for entry in sequence.entries if not math.isnan(entry.time)]
    if not known:
        sequence.timed = False
        for position, entry in enumerate(sequence.entries):
            entry.time = position
        return []
    timeless = [entry.file for entry in sequence.entries if math.isnan(entry.time)]
    sequence.entries = sorted(known, key=attrgetter("time"))
    for first, second in pairwise(sequence.entries):
        if first.time == second.time:
            raise MorphogenError(
                f"{first.file} and {second.file} in {plan.root} have the same time "
                f"({first.time:g}) in the sequence {sequence.name}. Remove one, or tell "
                f"them apart in the table or with --pattern.{_by_suffix(first.file, second.file)}"
            )
    return timeless


def _by_suffix(first: str, second: str) -> str:
    suffix = first.rpartition(".")[2]
    if second.endswith(suffix):
        return ""
    return f" For one format only, give --pattern '\\.{suffix}$'"


def _steps(sequence: PlannedSequence) -> np.ndarray:
    return np.diff([entry.time for entry in sequence.entries])


def _replace_hours(plan: Plan, interval: float) -> None:
    """The user knows better than the files, whose clocks and settings are often never set."""
    replaced = []
    for sequence in plan.sequences:
        numbers = sequence.frame_numbers()
        own = np.median(_steps(sequence) / np.diff(numbers)) if len(numbers) > 1 else interval
        if abs(own - interval) <= _SAME_INTERVAL * interval:
            continue
        require(
            sequence.times_table is None,
            f"{sequence.times_table} gives the frames' times, and --interval contradicts it. "
            "Leave out one of them.",
        )
        replaced.append(sequence.name)
        for entry, number in zip(sequence.entries, numbers.tolist(), strict=True):
            entry.time = number * interval
    plan.note("Sequences whose own times --interval replaces", replaced)
