"""One specimen on a course: the evidence from which its fate is judged."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import median_filter

from morphogen.ageing.alignment import FEWEST_FRAMES, Line, fit_line
from morphogen.ageing.course import Course, Track
from morphogen.data.timelapse import Array

# An expected change can be missed only if it is this large, in units of the reference's scatter,
# and this share of the whole course's.
_CLEAR_CHANGE = 0.9
_CLEAR_SHARE = 0.1


@dataclass(frozen=True)
class Fit:
    """A specimen on a course that was learnt without it."""

    course: Course
    track: Track
    line: Line
    distances: Array  # Of each frame from the nearest point of the course.
    break_frame: int  # The first after the largest lasting change in how it differs from that.

    @classmethod
    def of(cls, course: Course, track: Track) -> "Fit":
        # One flash or blurred frame is no departure.
        oddities = median_filter(course.oddities(track.features), (3, 1), mode="mirror")
        distances = np.sqrt(np.square(oddities).mean(1))
        return cls(course, track, fit_line(course, track), distances, _change_point(oddities))

    def changes(self, line: Line, frames: slice | Array = slice(None)) -> tuple[Array, Array]:
        """Over some frames: how the specimen changed, and how one on `line` would have."""
        part = self.track[frames]
        seen = self.course.place(part.features)
        expected = self.course.at(line(part.times))
        return seen - seen.mean(0), expected - expected.mean(0)

    @property
    def agreement(self) -> float:
        """The correlation of the specimen's changes with the course's, along its own line."""
        seen, expected = self.changes(self.line)
        return float((seen * expected).sum() / (size_of(seen) * size_of(expected) * len(seen)))

    def progress(self, line: Line, frames: slice | Array) -> float:
        """The share of the change expected on `line` that it made. NaN if little is expected."""
        if len(self.track[frames]) < FEWEST_FRAMES:
            return np.nan
        seen, expected = self.changes(line, frames)
        if not self.is_clear(expected):
            return np.nan
        return float((seen * expected).sum() / np.square(expected).sum())

    def is_clear(self, change: Array) -> bool:
        whole = self.course.at(self.course.ages)
        return size_of(change) > max(_CLEAR_CHANGE, _CLEAR_SHARE * size_of(whole - whole.mean(0)))

    def line_before(self, frame: int, otherwise: Line) -> Line:
        return fit_line(self.course, self.track[:frame]) if frame >= FEWEST_FRAMES else otherwise


def size_of(change: Array) -> float:
    """The root of the mean squared length of rows."""
    return float(np.sqrt(np.square(change).sum(1).mean()) + 1e-9)


def _change_point(rows: Array) -> int:
    """The split of rows (T, D) into an earlier and a later mean that explains the most."""
    sums = (rows - rows.mean(0)).cumsum(0)[:-1]
    earlier = np.arange(1, len(rows))
    return 1 + int((np.square(sums).sum(1) / (earlier * earlier[::-1])).argmax())
