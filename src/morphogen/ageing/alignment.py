"""Lay one specimen's frames on the usual course: its pace, and the age of each frame."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.special import softmax

from morphogen.ageing.course import DIRECTIONS, Course, Track, squared_distances
from morphogen.data.timelapse import Array

FEWEST_FRAMES = 3  # Any two frames lie on some line.
_MOST_FRAMES = 40
_INDEPENDENT_FRAMES = 8  # Neighbouring frames err alike, so a sequence counts as no more.
# The search is over the age of the first frame and the ages that the sequence covers, both in
# spans of the course. So it is the same search whatever the sequence's clock says.
_FIRST_AGES = np.linspace(-0.8, 0.95, 36)
_LOG_COVERS = np.linspace(-3, 1.6, 47)
_NEARBY_FIRST_AGES = np.linspace(-0.12, 0.12, 17)
_NEARBY_LOG_COVERS = np.linspace(-0.3, 0.3, 21)
_REFINEMENTS = 3
# Where the frames leave it open, little delay and the reference's tempo are preferred.
_USUAL_DELAY = 0.1  # In spans.
_USUAL_LOG_TEMPO = 2.0
_OWN_LOOK = 0.7  # This much of a specimen's steady offset from the course is not taken for age.
_WANDER = 0.1  # In spans: how far a frame's age usually is from its specimen's line.


@dataclass(frozen=True)
class Line:
    """Age as a straight function of time, through `age` at `time`."""

    tempo: float
    time: float
    age: float

    def __call__(self, times: Array) -> Array:
        return self.age + self.tempo * (times - self.time)

    def delay(self, start: float) -> float:
        """How much later than the reference the specimen has the age `start`."""
        return self.time + (start - self.age) / self.tempo - start


def fit_line(course: Course, track: Track) -> Line:
    """The tempo and delay that best lay a track of FEWEST_FRAMES or more on the course."""
    track = track.thinned(_MOST_FRAMES)
    places = course.place(track.features)
    search = _Search(course, track.times)
    firsts, covers = np.meshgrid(_FIRST_AGES, _LOG_COVERS)
    costs = search.costs(_misfits(course, places), firsts, covers)
    first = firsts.flat[costs.argmin()]
    cover = covers.flat[costs.argmin()]
    for _ in range(_REFINEMENTS):
        own = _without_own_look(course, places, search.line(first, cover)(track.times))
        firsts, covers = np.meshgrid(first + _NEARBY_FIRST_AGES, cover + _NEARBY_LOG_COVERS)
        belief = softmax(-search.costs(_misfits(course, own), firsts, covers) / 2)
        first = (belief * firsts).sum()
        cover = (belief * covers).sum()
    return search.line(first, cover)


def fit_halt(course: Course, track: Track) -> float:
    """If the specimen kept to a line and then stood still, the time at which it stopped."""
    track = track.thinned(_MOST_FRAMES)
    misfits = _misfits(course, course.place(track.features))
    search = _Search(course, track.times)
    firsts, covers = np.meshgrid(_FIRST_AGES, _LOG_COVERS)
    points = search.points(firsts, covers)
    frames = np.arange(len(track))
    until = misfits[frames, points].cumsum(-1)
    after = (misfits.sum(0) - misfits.cumsum(0))[frames, points]
    costs = search.weight * (until + after) + search.prior(firsts, covers)[..., None]
    return float(track.times[costs.min((0, 1)).argmin()])


def frame_ages(course: Course, track: Track, line: Line) -> Array:
    """Each frame's age from its own look, near the line, and never falling.

    Where the course shows no change, and beyond its ends, the ages follow the line.
    """
    expected = line(track.times)
    places = course.place(track.features)
    if len(track) >= FEWEST_FRAMES:
        places = _without_own_look(course, places, expected)
    misfits = _misfits(course, places)
    steps = course.span * _WANDER * np.linspace(-3, 3, 61)
    candidates = expected[:, None] + steps
    costs = np.take_along_axis(misfits, course.points(candidates), 1)
    # No frame can show that it is further outside the course than its line says.
    candidates = candidates.clip(
        np.minimum(expected, course.start)[:, None], np.maximum(expected, course.end)[:, None]
    )
    belief = softmax(-(costs + np.square(steps / (course.span * _WANDER))) / 2, axis=1)
    ages = isotonic_regression((belief * candidates).sum(1)).x
    return np.asarray(ages.clip(min(course.start, track.times[0])))  # A late starter just waits.


def _without_own_look(course: Course, places: Array, ages: Array) -> Array:
    return np.asarray(places - _OWN_LOOK * np.median(places - course.at(ages), 0))


def _misfits(course: Course, places: Array) -> Array:
    """Each frame against each age, (T, POINTS). The logarithm limits the pull of odd frames."""
    squares = squared_distances(places, course.path)
    usual = max(DIRECTIONS, float(np.median(squares.min(1))))
    return DIRECTIONS * np.log1p(squares / usual)


class _Search:
    """Candidate lines for one sequence, each a first age and the logarithm of the ages covered."""

    def __init__(self, course: Course, times: Array) -> None:
        self.course = course
        self.first_time = float(times[0])
        self.duration = float(times[-1] - times[0])
        self.progress = (times - times[0]) / self.duration
        self.weight = min(1, _INDEPENDENT_FRAMES / len(times))

    def line(self, first: float, cover: float) -> Line:
        tempo = np.exp(cover) * self.course.span / self.duration
        age = self.course.start + first * self.course.span
        return Line(float(tempo), self.first_time, float(age))

    def points(self, firsts: Array, covers: Array) -> Array:
        spans = firsts[..., None] + np.exp(covers)[..., None] * self.progress
        return self.course.points(self.course.start + self.course.span * spans)

    def prior(self, firsts: Array, covers: Array) -> Array:
        log_tempos = covers + np.log(self.course.span / self.duration)
        late_start = (self.first_time - self.course.start) / self.course.span
        lag = firsts - np.exp(log_tempos) * late_start
        # Heavy tails let a long delay through when the frames show one.
        delay_cost = 2 * np.log1p(np.square(lag / _USUAL_DELAY))
        return np.asarray(delay_cost + np.square(log_tempos / _USUAL_LOG_TEMPO))

    def costs(self, misfits: Array, firsts: Array, covers: Array) -> Array:
        along = misfits[np.arange(len(misfits)), self.points(firsts, covers)]
        return np.asarray(self.weight * along.sum(-1) + self.prior(firsts, covers))
