"""Which frames a grader looks at, and the order of grades."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from morphogen.data.layouts import natural
from morphogen.data.stage_order import as_number
from morphogen.data.timelapse import Array, Dataset, TimeLapse
from morphogen.errors import require

_WHOLE_FRAMES = 8
_BEST_FIRST = (
    "top",
    "excellent",
    "very good",
    "high",
    "good",
    "medium",
    "average",
    "fair",
    "low",
    "poor",
    "bad",
    "very poor",
)
_MOST_GRADES = 30


@dataclass(frozen=True)
class Selection:
    """Frames at the hours `at`, or else evenly over a recording that is long enough."""

    at: Sequence[float]
    tolerance: float  # Hours that a frame may lie from its time.
    shortest_hours: float | None
    shortest_frames: int

    @classmethod
    def learn(cls, graded: Dataset, at: Sequence[float]) -> "Selection":
        require(
            graded.timed or not at,
            "--at needs times in hours, which the data lacks. Give --interval, or an hours column.",
        )
        steps = np.concatenate([np.diff(s.times) for s in graded])
        tolerance = float(np.median(steps)) / 2 if len(steps) else 0
        if at:  # A few missing frames in a dense recording should not cost a specimen its grade.
            tolerance = max(tolerance, 0.02 * max(at))
        hours = 0.9 * float(np.quantile([np.ptp(s.times) for s in graded], 0.1, method="higher"))
        frames = int(0.9 * np.quantile(graded.lengths, 0.1, method="higher"))
        return cls(sorted(map(float, at)), tolerance, hours if graded.timed else None, frames)

    def positions(self, sequence: TimeLapse, timed: bool) -> Array | str:
        """The frames to use, or why there are none."""
        times = sequence.times
        if not self.at:
            moments = np.linspace(times[0], times[-1], _WHOLE_FRAMES)
            return self._shortfall(times, timed) or np.abs(times - moments[:, None]).argmin(1)
        if not timed:
            return "the recording has no times in hours; give --interval"
        gaps = np.abs(times - np.array(self.at)[:, None])
        for hour, gap in zip(self.at, gaps.min(1), strict=True):
            if gap > self.tolerance + 1e-9 and hour > times[-1]:
                return f"the recording ends too early: at {times[-1]:g} h, before {hour:g} h"
            if gap > self.tolerance + 1e-9:
                return f"no frame lies within {self.tolerance:.3g} h of {hour:g} h"
        return np.asarray(gaps.argmin(1))

    def _shortfall(self, times: Array, timed: bool) -> str:
        early = "the recording ends too early"
        if timed and self.shortest_hours is not None:
            if np.ptp(times) < self.shortest_hours:
                return f"{early}: {np.ptp(times):g} h, of {self.shortest_hours:.4g} needed"
        elif len(times) < self.shortest_frames:
            return f"{early}: {len(times)} frames, of {self.shortest_frames} needed"
        return ""

    def rows(self, dataset: Dataset) -> tuple[dict[int, Array], dict[int, str]]:
        """Store rows for the sequences that can be graded, and reasons for the others."""
        found = {i: self.positions(sequence, dataset.timed) for i, sequence in enumerate(dataset)}
        usable = {i: dataset.starts[i] + p for i, p in found.items() if not isinstance(p, str)}
        return usable, {i: reason for i, reason in found.items() if isinstance(reason, str)}


def grade_order(column: str, grades: Iterable[str], given: Sequence[str]) -> list[str]:
    """Best first: as given, or the lowest number, the earliest letter, or by everyday words."""
    names = natural(list(set(grades)))
    require(len(names) > 1, f"The column '{column}' needs 2 different grades or more.")
    require(
        len(names) <= _MOST_GRADES,
        f"'{column}' has {len(names)} grades; the limit is {_MOST_GRADES}.",
    )
    if not given and all(as_number(name) is not None for name in names):
        return sorted(names, key=lambda name: as_number(name) or 0)
    if not given and all(len(name) == 1 for name in names):
        return names
    order = [name.casefold() for name in given or _BEST_FIRST]
    unknown = [name for name in names if name.casefold() not in order]
    require(
        not unknown,
        f"Where do the grades {', '.join(unknown)} rank? List all, best first, in --grade-order.",
    )
    return sorted(names, key=lambda name: order.index(name.casefold()))
