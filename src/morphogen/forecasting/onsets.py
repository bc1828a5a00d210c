"""When each stage is likely to begin, from what was seen and from the sampled futures."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from morphogen.data.timelapse import TimeLapse

_TAIL = 0.1  # Intervals leave out about this share of futures on each side.


@dataclass(frozen=True)
class Onset:
    """One stage of one specimen. A time is None where there is no answer; `note` says why."""

    source: str
    stage: str
    observed: bool  # Read from the specimen's own labels, and not forecast.
    time: float | None = None  # If forecast, the median.
    low: float | None = None
    high: float | None = None
    level: float | None = None  # How often the interval should hold the true onset.
    reached: float | None = None  # The share of futures that reach the stage.
    note: str = ""


def onsets_of(
    source: TimeLapse, stage_names: Sequence[str], futures: Sequence[Mapping[str, float]]
) -> list[Onset]:
    """An onset for each stage. `futures` give each stage's time, or inf if it never comes."""
    labels = source.stages or [""] * len(source)
    seen = [
        (float(t), stage_names.index(s)) for t, s in zip(source.times, labels, strict=True) if s
    ]
    latest = max((position for _, position in seen), default=-1)
    onsets = []
    for position, stage in enumerate(stage_names):
        if position <= latest:
            onsets.append(_observed(source.name, stage, position, seen))
        else:
            times = [future.get(stage, math.inf) for future in futures]
            onsets.append(_forecast(source, stage, times))
    return onsets


def _observed(name: str, stage: str, position: int, seen: list[tuple[float, int]]) -> Onset:
    """It began between the last frame of an earlier stage and the first that has reached it."""
    high, first_stage = next((time, own) for time, own in seen if own >= position)
    low = max((time for time, _ in seen if time < high), default=None)
    if low is None:
        return Onset(name, stage, True, high=high, note="It began by the first labelled frame.")
    if first_stage > position:
        return Onset(name, stage, True, low=low, high=high, note="No frame shows this stage.")
    return Onset(name, stage, True, high, low, high)


def _forecast(source: TimeLapse, stage: str, times: list[float]) -> Onset:
    ordered = np.sort(times)
    count = len(ordered)
    reached = float(np.isfinite(ordered).mean())
    begun = float(source.times[0])
    if ordered[-1] <= begun:
        note = "It began by the first frame."
        return Onset(source.name, stage, False, high=begun, reached=reached, note=note)
    median = _finite(np.median(ordered))
    if count == 1:
        return Onset(source.name, stage, False, median, reached=reached, note="One sample only.")
    # A further draw falls between the kth lowest and the kth highest of n with this probability,
    # whatever their distribution.
    rank = max(1, round(_TAIL * (count + 1)))
    level = round((count + 1 - 2 * rank) / (count + 1), 2)
    low = _finite(ordered[rank - 1])
    high = _finite(ordered[-rank])
    note = ""
    if high is None:
        note = f"{round((1 - reached) * count)} of {count} futures never reach it."
    return Onset(source.name, stage, False, median, low, high, level, reached, note)


def _finite(time: float) -> float | None:
    return round(float(time), 3) if math.isfinite(time) else None
