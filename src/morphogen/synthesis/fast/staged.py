"""The stages of a forecast: from a curve of progress, held to the labels that are known."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from morphogen.data.timelapse import Array, TimeLapse
from morphogen.synthesis.fast.progress import labels_at

_INSIDE = 1e-3  # Keeps progress off the very border of a stage.


class StagedCourse(NamedTuple):
    progress: Array
    stages: list[str]
    onsets: dict[str, float]


@dataclass(frozen=True)
class SeenStages:
    """A real sequence's labelled frames. `names` is empty for a run without stage labels."""

    names: Sequence[str]
    start: float
    times: Array
    labels: Array

    @classmethod
    def of(cls, sequence: TimeLapse, names: Sequence[str]) -> "SeenStages":
        known = [frame for frame, stage in enumerate(sequence.stages) if stage in names]
        labels = np.array([names.index(sequence.stages[frame]) for frame in known], int)
        return cls(
            names, float(sequence.times[0]), sequence.times[known], np.maximum.accumulate(labels)
        )

    def latest(self) -> tuple[float, float] | None:
        """The time of the last label, and the progress in the middle of its stage."""
        if not len(self.labels):
            return None
        return self.times[-1], (self.labels[-1] + 0.5) / len(self.names)

    def course(self, grid: Array, curve: Array, times: Array) -> StagedCourse:
        """At `times`, for a specimen whose progress at the times in `grid` is `curve`."""
        progress = np.interp(times, grid, curve)
        if not self.names:
            return StagedCourse(progress, [], {})
        count = len(self.names)
        onsets = np.array([self._onset(stage, grid, curve) for stage in range(1, count)])
        onsets = np.maximum.accumulate(onsets)
        labels = labels_at(onsets, times)
        progress = progress.clip(labels / count + _INSIDE, (labels + 1) / count - _INSIDE)
        named = dict(zip(self.names, [self.start, *onsets.tolist()], strict=True))
        return StagedCourse(progress, [self.names[label] for label in labels], named)

    def _onset(self, stage: int, grid: Array, curve: Array) -> float:
        reached = curve >= stage / len(self.names)
        onset = max(self.start, grid[reached][0]) if reached.any() else np.inf
        not_yet = self.times[self.labels < stage]
        already = self.times[self.labels >= stage]
        if len(not_yet):
            onset = max(onset, not_yet[-1] + (grid[1] - grid[0]) / 2)
        if len(already):
            onset = min(onset, already[0])
        return float(onset)
