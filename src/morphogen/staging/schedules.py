"""Where in a recording onsets are expected, before any picture is looked at.

The expectation is a mixture of schedules, and the pictures choose among them: those of the
labelled specimens, their median at every pace from much faster to much slower, and one that expects
nothing. A schedule is in shares of its recording, so hours play no part.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from morphogen.data.timelapse import Array, evenly

_BEFORE = -1.0  # Shares far outside the recording.
_NEVER = 2.0
# The median schedule is stretched by each pace, and also met part of the way through.
_LATE_STARTS = torch.tensor([0.15, 0.3, 0.45, 0.6])
_PACES = torch.cat([torch.logspace(-1.25, 2, 12, base=2), 1 / (1 - _LATE_STARTS)])
_STARTS = torch.cat([torch.zeros(12), _LATE_STARTS])
_PACE_SPREAD = 0.08  # About the gap between two of those, in the middle of a recording.
_OWN_SPREAD = 0.08
_ODD_SHARE = 0.05  # Of onsets that keep to no schedule.

_WEIGHT_OF_PACES = 0.12
_WEIGHT_OF_NOTHING = 0.02
_WEIGHT_OF_OTHER_LENGTHS = 0.02
# Recordings this close in their number of frames are alike: with one specimen, and with hundreds.
_WIDEST_TOLERANCE = 0.25
_NARROWEST_TOLERANCE = 0.06

# Time and memory grow with frames times schedules.
_FRAME_BUDGET = 4400
_FEWEST = 8


def shares_of(times: Array) -> Array:
    return np.asarray((times - times[0]) / (np.ptp(times) or 1))


def schedule_of(ranges: Array, times: Array) -> Array:
    """The middle of each onset's range of first frames, as a share of the recording."""
    shares = shares_of(times)
    lowest, highest = ranges.T
    middle = (shares[(lowest - 1).clip(0)] + shares[highest.clip(0, len(times) - 1)]) / 2
    return np.select([highest == len(times), lowest == 0], [_NEVER, _BEFORE], middle)


def chosen_for_schedules(lengths: Sequence[int], most: int) -> Array:
    """Which labelled sequences to keep the schedules of."""
    affordable = np.clip(_FRAME_BUDGET // np.median(lengths), _FEWEST, most)
    return evenly(len(lengths), min(len(lengths), int(affordable)))


class Schedules(nn.Module):
    """For each specimen: its onsets' `shares`, its number of frames, and its `progress_of`."""

    shares: Tensor
    lengths: Tensor
    progress: Tensor

    def __init__(self, shares: Tensor, lengths: Tensor, progress: Tensor) -> None:
        super().__init__()
        self.register_buffer("shares", shares.float())
        self.register_buffer("lengths", lengths.float())
        self.register_buffer("progress", progress.float())

    def chances(self, shares: Array) -> Tensor:
        """(schedules, onsets, T + 1): the chance that an onset's first frame has each index."""
        count, onsets = self.shares.shape
        edges = torch.from_numpy(shares).float()
        inside = (self.shares > _BEFORE) & (self.shares < _NEVER)
        median = torch.where(inside, self.shares, torch.nan).nanquantile(0.5, dim=0)
        median = torch.where(median.isnan(), self.shares.median(0).values, median)
        centres = torch.cat([self.shares, _PACES[:, None] * (median - _STARTS[:, None])])
        own_spread = _OWN_SPREAD * count ** (
            -1 / 6
        )  # A kernel's width, narrower with more specimens.
        spreads = torch.cat([torch.full((count,), own_spread), _PACE_SPREAD * _PACES])
        begun = torch.special.ndtr((edges - centres[..., None]) / spreads[:, None, None])
        ends = torch.ones(len(centres), onsets, 1)
        scheduled = begun.diff(prepend=0 * ends, append=ends).clamp(min=0)
        outside = torch.tensor([1 / onsets])
        anywhere = torch.cat([outside, edges.diff() / float(np.ptp(shares) or 1), outside]).expand(
            1, onsets, -1
        )
        return torch.cat([scheduled + _ODD_SHARE * anywhere, anywhere])

    @property
    def size(self) -> int:
        """The number of `chances` for each frame."""
        count, onsets = self.shares.shape
        return (count + len(_PACES) + 1) * onsets

    def weights(self, length: float) -> Tensor:
        """(schedules,): how much each is expected of a recording with this many frames."""
        own = self._likeness(length)
        paces = torch.full_like(_PACES, _WEIGHT_OF_PACES / len(_PACES))
        return torch.cat([own, paces, torch.tensor([_WEIGHT_OF_NOTHING])])

    def usual_lengths(self) -> list[float]:
        quartiles = self.lengths.quantile(torch.tensor([0.25, 0.5, 0.75]), interpolation="nearest")
        return list(quartiles.unique().tolist())

    def usual_progress(self, length: float) -> Array:
        """The mean progress of labelled recordings with about this many frames."""
        likeness = self._likeness(length)
        return (likeness @ self.progress / likeness.sum()).numpy()

    def _likeness(self, length: float) -> Tensor:
        tolerance = max(_WIDEST_TOLERANCE * len(self.lengths) ** -0.25, _NARROWEST_TOLERANCE)
        likeness = torch.exp(-((self.lengths / length).log() / tolerance).square() / 2)
        return (likeness + _WEIGHT_OF_OTHER_LENGTHS) / len(likeness)
