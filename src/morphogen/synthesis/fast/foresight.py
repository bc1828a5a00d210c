"""How the sketch of a real specimen may go on, judging by the training sequences most like it.

A kernel ridge regression gives the likeliest change. Each sample adds the error that the
regression makes on one similar training sequence, its donor, when that one is left out. So the
samples differ as much as such forecasts really err, and each is coherent in time.
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from morphogen.data.timelapse import Array, evenly
from morphogen.synthesis.fast.tracks import Tracks, interpolated

_POOL = 256  # The regression takes this many of the nearest sequences; its cost is cubic in them.
_DONORS = 12
_COMPARED_FRAMES = 8
_NEAR_FRAMES = 2  # On each side of a gap: where the specimen is, and how fast it is going.
_RIDGES = (0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30)
_PROGRESS_KNOTS = 128
_STAGE_WEIGHT = 3.0  # A known stage says more about later stages than a sketch does.


class Seen(NamedTuple):
    """The real frames of one specimen."""

    times: Array
    sketches: Array


def telling_frames(count: int, following: Array) -> Array:
    """Of `count` real frames, an overview and those around the gaps before the `following` ones."""
    near = np.unique(following)[:, None] + np.arange(-_NEAR_FRAMES, _NEAR_FRAMES)
    return np.union1d(near.clip(0, count - 1), evenly(count, min(count, _COMPARED_FRAMES)))


def plausible(known: Array, wanted: Array, query: Array, donors: Array) -> Array:
    """Draws (donors, ...) of `wanted` for the `query`, from rows of examples.

    Args:
        known: (N, features) of the examples.
        wanted: (N, ...) of the examples.
        query: (features,).
        donors: The examples whose errors the draws get.
    """
    if len(known) < 2:
        return wanted[donors]
    points = np.vstack([known, query]) - known.mean(0, dtype=float)
    points /= np.sqrt(np.square(points[:-1]).sum(1).mean()) or 1
    kernel = 1 + points @ points.T + np.exp(-cdist(points, points, "sqeuclidean"))
    values, vectors = np.linalg.eigh(kernel[:-1, :-1])
    mean = wanted.mean(0)
    turned = vectors.T @ (wanted - mean).reshape(len(wanted), -1)

    def fitted(ridge: float) -> tuple[Array, Array]:
        shrunk = vectors / (values + ridge)
        weights = shrunk @ turned
        errors_left_out = weights / (shrunk * vectors).sum(1, keepdims=True)
        return weights, errors_left_out

    weights, errors = min(map(fitted, _RIDGES), key=lambda fit: np.square(fit[1]).mean())
    draws = kernel[-1, :-1] @ weights + errors[donors]
    return np.asarray(mean + draws.reshape(len(donors), *mean.shape))


class Foresight:
    """`samples` possible courses of one real specimen."""

    def __init__(self, tracks: Tracks, seen: Seen, samples: int, rng: np.random.Generator) -> None:
        self.seen = seen
        count = len(seen.times)
        self.overview = evenly(count, min(count, _COMPARED_FRAMES))
        known, query = self._features(tracks, self.overview)
        rows = np.argsort(np.linalg.norm(known - query, axis=1), kind="stable")[:_POOL]
        self.tracks = Tracks(tracks.times[rows], tracks.progress[rows], tracks.sketches[rows])
        nearest = min(len(rows), max(_DONORS, samples))
        self.donors = np.resize(rng.permutation(nearest), samples)
        self.donor_rows = rows[self.donors]

    def _features(self, tracks: Tracks, frames: Array) -> tuple[Array, Array]:
        """Of the tracks and of this specimen, at the times of some of its frames."""
        known = interpolated(tracks.times, tracks.sketches, self.seen.times[frames])
        return known.reshape(len(tracks), -1), self.seen.sketches[frames].ravel()

    def sketches(self, times: Array) -> Array:
        """(samples, T, D) at rising times."""
        following = np.searchsorted(self.seen.times, times)
        stretches = [self._stretch(times[following == one], one) for one in np.unique(following)]
        return np.concatenate(stretches, 1).astype(np.float32)

    def _stretch(self, times: Array, following: int) -> Array:
        """The same for times that all lie just before the seen frame `following`."""
        frames = telling_frames(len(self.seen.times), np.array([following]))
        known, query = self._features(self.tracks, frames)
        everyone = np.vstack([known, query]).reshape(len(known) + 1, len(frames), -1)
        knots = np.broadcast_to(self.seen.times[frames], everyone.shape[:2])
        # What is learnt is the change from the frames around, so a new kind stays as it is.
        unchanged = interpolated(knots, everyone, times)
        changes = interpolated(self.tracks.times, self.tracks.sketches, times) - unchanged[:-1]
        return np.asarray(unchanged[-1] + plausible(known, changes, query, self.donors))

    def progress(
        self, span: tuple[float, float], labelled: tuple[float, float] | None
    ) -> tuple[Array, Array]:
        """Times across the `span`, and each sample's progress at them, which never falls.

        `labelled` is a time at which the specimen's progress is known, and that progress.
        """
        grid = np.linspace(*span, _PROGRESS_KNOTS)
        known, query = self._features(self.tracks, self.overview)
        real = self.tracks.progress[..., None]
        if labelled:
            time, ours = labelled
            theirs = interpolated(self.tracks.times, real, np.array([time]))[:, 0]
            scale = _STAGE_WEIGHT * np.linalg.norm(known.std(0))
            known = np.hstack([known, scale * theirs])
            query = np.append(query, scale * ours)
        wanted = interpolated(self.tracks.times, real, grid)[..., 0]
        draws = plausible(known, wanted, query, self.donors)
        return grid, np.maximum.accumulate(draws.clip(0, 1), 1)
