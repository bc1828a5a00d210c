"""The pace of a cohort, from its pictures alone.

One specimen's pictures often cannot overrule the schedules that were learnt, so a slower cohort
would look less slow than it is. Together they can: the schedules are first stretched, to lay the
labelled specimens' progress on the cohort's.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
from torch import Tensor

from morphogen.data.timelapse import Array, Dataset, TimeLapse
from morphogen.nets.stage_classifier import expected_stage
from morphogen.staging.schedules import Schedules

MOMENTS = np.linspace(0, 1, 16)  # The shares of a recording at which progress is compared.
SMALLEST_COHORT = 3
_SPANS = 2 ** np.linspace(-2, 1.5, 85)
_STARTS = np.linspace(0, 0.7, 15)
# What departing from the usual recording must gain, in specimens' worth of log likelihood.
_COST_OF_LOG_SPAN = 18.0
_COST_OF_ANY_SPAN = 2.5  # So that a pace that clearly differs is not understated.
_COST_OF_START = 25.0
_COST_OF_OTHER_LENGTH = 3.0
_LEAST_MISFIT = 0.02  # In stages squared. Frames are too coarse for a closer fit to mean more.


def cohort_of(sequence: TimeLapse, columns: Sequence[str] | None = None) -> Hashable:
    """What sequences that were treated alike have in common: these conditions, or all."""
    conditions = sequence.conditions
    return frozenset((title, conditions.get(title)) for title in columns or conditions)


def cohorts_of(dataset: Dataset) -> list[Hashable]:
    """Each sequence's cohort. Columns that few specimens share, such as wells, are ignored."""

    def count(columns: Sequence[str]) -> int:
        return len({cohort_of(sequence, columns) for sequence in dataset})

    columns: list[str] = []
    for title in sorted(dataset.condition_columns, key=lambda title: count([title])):
        if count([*columns, title]) <= max(2, len(dataset) / SMALLEST_COHORT):
            columns.append(title)
    return [cohort_of(sequence, columns) if columns else None for sequence in dataset]


def progress_of(logits: Tensor, shares: Array) -> Array:
    """The expected stage at each of the MOMENTS of one recording."""
    return np.asarray(np.interp(MOMENTS, shares, expected_stage(logits).numpy()))


@dataclass(frozen=True)
class Window:
    """Where a recording lies on the course of labelled ones, in shares of those."""

    start: float = 0.0
    span: float = 1.0
    like: float | None = None  # Those have about this many frames. None is as many as it has.


def cohort_window(progress: Array, lengths: Sequence[int], schedules: Schedules) -> Window:
    """The window that fits a cohort's `progress` (N, MOMENTS), in recordings of these lengths."""
    start, span = (grid.ravel() for grid in np.meshgrid(_STARTS, _SPANS))
    moments = start[:, None] + span[:, None] * MOMENTS
    stretching = np.minimum(_COST_OF_LOG_SPAN * np.abs(np.log(span)), _COST_OF_ANY_SPAN)
    oddness = stretching + _COST_OF_START * start
    # The labelled specimens' mean is no surer than their number allows.
    specimens = 1 / (1 / len(progress) + 1 / len(schedules.lengths))
    costs = {}
    for like in (None, *schedules.usual_lengths()):
        misfit = np.zeros(len(moments))
        for length in set(lengths):
            own = progress[np.equal(lengths, length)]
            expected = np.interp(moments, MOMENTS, schedules.usual_progress(like or length))
            misfit += len(own) * (np.square(own.mean(0) - expected) + own.var(0)).mean(1)
        cost = specimens * np.log(misfit / len(progress) + _LEAST_MISFIT) + oddness
        best = cost.argmin()
        window = Window(float(start[best]), float(span[best]), like)
        costs[window] = cost[best] + (_COST_OF_OTHER_LENGTH if like else 0)
    return min(costs, key=costs.__getitem__)
