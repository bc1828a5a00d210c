"""When each stage of a sequence began, and how well that is known."""

from dataclasses import dataclass

import numpy as np

from morphogen.data.timelapse import UNLABELLED, Array

SEEN = "seen"
SKIPPED = "skipped"
BEFORE = "before the recording"
NOT_REACHED = "not reached"


@dataclass(frozen=True)
class Onset:
    """One stage of one sequence. Times are in the sequence's own unit.

    Attributes:
        stage: Its position in the stage names.
        status: SEEN, SKIPPED (no frame shows it, but one shows a later stage), BEFORE or
            NOT_REACHED.
        time: The first frame in the stage, if it was SEEN.
        earliest: It began after this. None if that may have been before the recording.
        latest: It had begun by this. None if that may have been after the recording.
    """

    stage: int
    status: str
    time: float | None
    earliest: float | None
    latest: float | None


def onset_ranges(stages: Array, count: int) -> Array:
    """(count, 2): the lowest and highest index that each stage's first frame can have.

    `stages` never fall, and may be UNLABELLED. The index after the last frame means not reached.
    """
    index = np.arange(len(stages))
    wanted = np.arange(count)[:, None]
    earlier = (stages < wanted) & (stages != UNLABELLED)
    lowest = np.where(earlier, index + 1, 0).max(1)
    highest = np.where(stages >= wanted, index, len(stages)).min(1)
    return np.stack([lowest, highest], 1)


def onsets_of(stages: Array, times: Array, count: int, ranges: Array | None = None) -> list[Onset]:
    """The onset of each of `count` stages.

    Args:
        stages: Each frame's stage. They never fall. UNLABELLED frames widen the bounds.
        times: Each frame's time.
        count: The number of stages.
        ranges: Like `onset_ranges`, from a model's doubt. They widen the bounds too.

    Returns:
        One onset for each stage, in order, or none if no frame has a stage.
    """
    if (stages == UNLABELLED).all():
        return []
    shown = onset_ranges(stages, count)
    doubt = shown if ranges is None else ranges
    onsets = []
    for stage, (lowest, highest) in enumerate(shown):
        status = _status(stages, stage, lowest, highest)
        after = min(lowest, doubt[stage, 0]) - 1
        by = max(highest, doubt[stage, 1])
        if status in (SEEN, SKIPPED):  # Its bounds stay in the recording, as its status says.
            after = max(after, 0)
            by = min(by, len(times) - 1)
        onsets.append(
            Onset(
                stage,
                status,
                time=float(times[highest]) if status == SEEN else None,
                earliest=float(times[after]) if after >= 0 else None,
                latest=float(times[by]) if by < len(times) else None,
            )
        )
    return onsets


def _status(stages: Array, stage: int, lowest: int, highest: int) -> str:
    if highest == len(stages):
        return NOT_REACHED
    if lowest == 0:
        return BEFORE
    return SEEN if stages[highest] == stage else SKIPPED


def first_times(stages: Array, times: Array) -> dict[int, float]:
    """When each stage that occurs is first seen."""
    found, first = np.unique(stages, return_index=True)
    return {int(s): float(times[i]) for s, i in zip(found, first, strict=True) if s != UNLABELLED}
