"""How the sketches of the real sequences went on in time, and new tracks between those."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from morphogen.data.timelapse import Array, evenly

_MOST_KNOTS = 64
_FEWEST_KNOTS = 8
_KNOTS_IN_ALL = 20_000  # Each passes through the ResNet before training starts.
_COMPARED_AT = np.linspace(0, 1, 12)  # The progress at which two tracks are compared.
_USUAL_AT = np.linspace(0, 1, 41)
_NEIGHBOURS = 5
_TYPICAL_FROM = 64  # Rows, to tell how far apart neighbours typically are.
_FAR = 1.5  # Times that typical gap. A neighbour beyond it is another kind of specimen.


def knot_frames(lengths: Array) -> Array:
    """(N, K): which frames each track keeps, counted through all sequences.

    A sequence with fewer than K repeats its last.
    """
    affordable = np.clip(_KNOTS_IN_ALL // len(lengths), _FEWEST_KNOTS, _MOST_KNOTS)
    knots = min(affordable, lengths.max())
    positions = [
        evenly(length, knots) if length > knots else np.arange(knots).clip(max=length - 1)
        for length in lengths
    ]
    firsts = np.cumsum(lengths) - lengths
    return np.asarray(firsts[:, None] + np.stack(positions))


def interpolated(knots: Array, values: Array, at: Array) -> Array:
    """Rows of `values` (N, K, D), at rising `knots` (N, K), read off at `at` (T,): (N, T, D).

    Beyond its first and last knots a row stays as it is there.
    """
    after = (knots[:, None, :] <= at[None, :, None]).sum(2).clip(1, knots.shape[1] - 1)
    rows = np.arange(len(knots))[:, None]
    before = after - 1
    length = knots[rows, after] - knots[rows, before]
    share = np.divide(at - knots[rows, before], length, out=np.ones(length.shape), where=length > 0)
    share = share.clip(0, 1)[..., None].astype(values.dtype)
    return np.asarray(values[rows, before] * (1 - share) + values[rows, after] * share)


@dataclass(frozen=True)
class Tracks:
    """Some frames of each real sequence: see `knot_frames`."""

    times: Array  # (N, K)
    progress: Array  # (N, K), never falling.
    sketches: Array  # (N, K, D)

    def __len__(self) -> int:
        return len(self.times)

    def between(self, row: int, allowed: Array, choice: float, weight: float, at: Array) -> Array:
        """Sketches (T, D) of a new specimen, between a real one and one of its nearest.

        Both are read at the same progress and not at the same time. So two stages are never
        mixed, and any timeline can be asked for.

        Args:
            row: The real sequence.
            allowed: Which rows may be the other.
            choice: From 0 to 1: which of the nearest is the other.
            weight: The other's share.
            at: The progress of each frame.
        """
        gaps = np.where(allowed, self._gaps_from(row), np.inf)
        near = [other for other in np.argsort(gaps)[:_NEIGHBOURS] if gaps[other] < np.inf]
        other = row
        if near:
            other = near[int(choice * len(near))]
            # No specimen is half dead, or between red and green.
            weight /= max(1, gaps[other] / (_FAR * self._typical_gap)) ** 2
        pair = [row, other]
        ours, theirs = interpolated(self.progress[pair], self._departures[pair], at)
        kind = interpolated(self.progress[[row, *near]], self._departures[[row, *near]], at).mean(0)
        # A plain blend is nearer to the mean of its kind than real specimens are.
        own = (ours + weight * (theirs - ours) - kind) / np.hypot(weight, 1 - weight)
        return np.asarray(self._usual(at) + kind + own, np.float32)

    def _usual(self, progress: Array) -> Array:
        return interpolated(_USUAL_AT[None], self._usual_track[None], progress)[0]

    @cached_property
    def _usual_track(self) -> Array:
        """The mean sketch at each progress, among the sequences that came so far."""
        early = self.progress[:, :1] - _USUAL_AT
        late = _USUAL_AT - self.progress[:, -1:]
        missed_by = np.maximum(early, late).clip(0)
        nearest = missed_by <= missed_by.min(0) + _USUAL_AT[1]
        sketches = interpolated(self.progress, self.sketches, _USUAL_AT)
        return np.asarray(sketches.mean(0, where=nearest[..., None]))

    @cached_property
    def _departures(self) -> Array:
        """What sets each sequence apart. It carries over to stages that it never reached."""
        return self.sketches - self._usual(self.progress.ravel()).reshape(self.sketches.shape)

    @cached_property
    def _summaries(self) -> Array:
        return interpolated(self.progress, self._departures, _COMPARED_AT).reshape(len(self), -1)

    def _gaps_from(self, row: int) -> Array:
        gaps = np.linalg.norm(self._summaries - self._summaries[row], axis=1)
        gaps[row] = np.inf
        return np.asarray(gaps)

    @cached_property
    def _typical_gap(self) -> float:
        rows = evenly(len(self), min(len(self), _TYPICAL_FROM))
        nearest = np.array([np.sort(self._gaps_from(row))[:_NEIGHBOURS] for row in rows])
        return max(float(np.median(nearest[np.isfinite(nearest)])), 1e-6)
