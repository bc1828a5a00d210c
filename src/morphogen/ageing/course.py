"""The usual course: the mean path of the reference's features, and the scatter around it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.interpolate import BSpline

from morphogen.data.timelapse import Array, evenly

POINTS = 129  # Along a course.
DIRECTIONS = 12  # Those in which the course moves most are used to tell the age.
_MOST_FRAMES = 64  # Of one sequence. More tell little more, and would outweigh the others.
_FEWEST_SPLINES = 4
_MOST_SPLINES = 16
_SMOOTHING = 0.03
# Changes of light count this many times their variance, so that no steady drift is worth reading.
_DISTRUST_OF_LIGHT = 1.5
# A few specimens understate the scatter. These are added to it, in units of each feature's
# own scatter, and of its whole variance.
_SHRINKAGE = 0.05
_FLOOR = 0.01


@dataclass(frozen=True)
class Track:
    """One specimen's features (T, D) and times (T,)."""

    features: Array
    times: Array

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, frames: slice | Array) -> "Track":
        return Track(self.features[frames], self.times[frames])

    def thinned(self, most: int) -> "Track":
        return self[evenly(len(self), min(len(self), most))]


@dataclass(frozen=True)
class Course:
    """A path through features, in units of the reference's scatter around it."""

    start: float
    end: float
    mean: Array  # (D,)
    whitening: Array  # (D, DIRECTIONS)
    path: Array  # (POINTS, DIRECTIONS), evenly spaced in age.
    looks: Array  # (POINTS, D): the features themselves at those ages, less the mean.
    spread: Array  # (D,): each feature's scatter around them.

    @property
    def span(self) -> float:
        return self.end - self.start

    @property
    def ages(self) -> Array:
        return np.linspace(self.start, self.end, POINTS)

    def place(self, features: Array) -> Array:
        """Features (T, D) in the path's coordinates, (T, DIRECTIONS)."""
        return np.asarray((features - self.mean) @ self.whitening)

    def points(self, ages: Array) -> Array:
        """The nearest row of `path` for each age. Ages outside the course get its ends."""
        position = (ages - self.start) * ((POINTS - 1) / self.span) + 0.5
        return np.asarray(position.clip(0, POINTS - 1), int)

    def at(self, ages: Array) -> Array:
        """Where a usual specimen is at these ages."""
        return np.asarray(self.path[self.points(ages)])

    def oddities(self, features: Array) -> Array:
        """How each frame differs from the age that it is most like, in every feature, (T, D)."""
        seen = (features - self.mean) / self.spread
        usual = self.looks / self.spread
        return np.asarray(seen - usual[squared_distances(seen, usual).argmin(1)])


def squared_distances(places: Array, path: Array) -> Array:
    """From each place (T, K) to each point (P, K) -> (T, P)."""
    cross = places @ path.T
    return np.maximum(0, np.square(places).sum(1)[:, None] + np.square(path).sum(1) - 2 * cross)


def fit_course(tracks: Sequence[Track], start: float, end: float, lighting: Array) -> Course:
    """The course of these tracks from `start` to `end`, taking their times for their ages.

    `lighting` is the features' covariance under changes of light, which the course learns to
    overlook as it overlooks the differences between specimens.
    """
    within = [t[(t.times >= start) & (t.times <= end)].thinned(_MOST_FRAMES) for t in tracks]
    frames = np.concatenate([track.features for track in within], dtype=float)
    times = np.concatenate([track.times for track in within])
    mean = frames.mean(0)
    scale = np.sqrt(frames.var(0) + np.diag(lighting)) + 1e-4
    frames = (frames - mean) / scale
    splines = int(np.clip(np.median([len(t) for t in within]), _FEWEST_SPLINES, _MOST_SPLINES))
    curve = _smooth_curve((times - start) / (end - start), frames, splines)
    residuals = frames - curve((times - start) / (end - start))
    scatter = residuals.T @ residuals / len(frames)
    scatter += _DISTRUST_OF_LIGHT * lighting / np.outer(scale, scale)
    scatter += np.diag(_SHRINKAGE * np.diag(scatter) + _FLOOR)
    whitening = np.linalg.inv(np.linalg.cholesky(scatter)).T
    path = curve(np.linspace(0, 1, POINTS))
    whitened = path @ whitening
    _, axes = np.linalg.eigh(-whitened.T @ whitened)  # Those of the widest movement come first.
    axes = axes[:, :DIRECTIONS]
    return Course(
        start,
        end,
        mean,
        whitening=whitening @ axes / scale[:, None],
        path=whitened @ axes,
        looks=path * scale,
        spread=np.sqrt(np.diag(scatter)) * scale,
    )


def _smooth_curve(x: Array, y: Array, splines: int) -> BSpline:
    """Penalised quadratic splines (Eilers and Marx, 1996) through y (N, D), for x in 0..1."""
    knots = np.arange(-2, splines + 1) / (splines - 2)
    design = BSpline(knots, np.eye(splines), 2)(x)
    bends = np.diff(np.eye(splines), 2, axis=0)
    penalty = _SMOOTHING * len(x) / splines * bends.T @ bends
    coefficients, *_ = np.linalg.lstsq(design.T @ design + penalty, design.T @ y)
    return BSpline(knots, coefficients, 2)
