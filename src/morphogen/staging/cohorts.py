"""The pace of a cohort, from its pictures alone.

One specimen's pictures often cannot overrule the schedules that were learnt, so a slower cohort
would look less slow than it is. Together they can: the schedules are first stretched, to lay the
labelled specimens' progress on the cohort's.
"""

from collections.abc import Hashable

import numpy as np
from torch import Tensor

from morphogen.data.timelapse import Array, TimeLapse
from morphogen.nets.stage_classifier import expected_stage

MOMENTS = np.linspace(0, 1, 16)  # The shares of a recording at which progress is compared.
SMALLEST_COHORT = 3
_SPANS = 2 ** np.linspace(-2, 1.5, 85)
_STARTS = np.linspace(0, 0.7, 15)
# What departing from the usual recording must gain, in specimens' worth of log likelihood.
_COST_OF_LOG_SPAN = 12.0
_COST_OF_START = 50.0
_LEAST_MISFIT = 0.02  # In stages squared. Frames are too coarse for a closer fit to mean more.


def cohort_of(sequence: TimeLapse) -> Hashable:
    """What sequences that were treated alike have in common."""
    return frozenset(sequence.conditions.items())


def progress_of(logits: Tensor, shares: Array) -> Array:
    """The expected stage at each of the MOMENTS of one recording."""
    return np.asarray(np.interp(MOMENTS, shares, expected_stage(logits).numpy()))


def cohort_window(progress: Array, usual: Array, labelled: int) -> tuple[float, float]:
    """The start and span of a cohort's recordings, as shares of the labelled recordings.

    `progress` is (N, MOMENTS), and `usual` the same of labelled recordings as long as each. That
    is a mean of `labelled` specimens, and no surer than their number allows.
    """
    start, span = (grid.ravel() for grid in np.meshgrid(_STARTS, _SPANS))
    moments = start[:, None] + span[:, None] * MOMENTS
    misfit = np.zeros(len(moments))
    for own, expected in zip(progress, usual, strict=True):
        misfit += np.square(own - np.interp(moments, MOMENTS, expected)).mean(1) / len(progress)
    specimens = 1 / (1 / len(progress) + 1 / labelled)
    cost = specimens * np.log(misfit + _LEAST_MISFIT)
    best = np.argmin(cost + _COST_OF_LOG_SPAN * np.abs(np.log(span)) + _COST_OF_START * start)
    return float(start[best]), float(span[best])
