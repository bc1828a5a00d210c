"""How each unlabelled specimen departs from the usual course: dying, stalling or racing ahead.

Left to the content code, a draw between a living and a dying specimen dies and then revives.
On the clock, a fate is drawn whole, and as often as it occurs.
"""

import numpy as np
import torch
from torch import Tensor

from morphogen.data.timelapse import Array, Dataset, evenly

_KNOTS = np.linspace(0, 1, 16)


def fates_of(dataset: Dataset) -> Array:
    """(sequences, knots, 2): the change in brightness and in contrast, less the usual change."""
    changes = []
    for start, sequence in zip(dataset.starts, dataset, strict=True):
        picks = evenly(len(sequence), min(len(sequence), len(_KNOTS)))
        frames = dataset.take(start + picks).reshape(len(picks), -1) / np.float32(255)
        times = sequence.times[picks]
        moments = times[0] + _KNOTS * (times[-1] - times[0])
        curves = [np.interp(moments, times, v - v[0]) for v in (frames.mean(1), frames.std(1))]
        changes.append(np.stack(curves, 1))
    departures = np.array(changes) - np.median(changes, 0)
    # One scale for both, so that the flicker of a steady brightness is not blown up.
    return np.asarray(departures / max(departures.std(), 1 / 255))


def fate_at(fate: Array, shares: Array) -> Array:
    """One fate (knots, D) at these shares of its duration: (T, D)."""
    weights = 1 - np.abs(shares.clip(0, 1)[:, None] - _KNOTS) * (len(_KNOTS) - 1)
    return np.asarray(weights.clip(0) @ fate)


def fate_gap(clips: Tensor, wanted: Tensor) -> Tensor:
    """How differently brightness and contrast change within clips (N, T, C, H, W)."""
    ours, theirs = (torch.stack(torch.std_mean(x.flatten(2), 2)) for x in (clips, wanted))
    gaps = ours - theirs
    return (gaps - gaps.mean(-1, keepdim=True)).abs().sum(0).mean()


def no_fates(count: int) -> Array:
    return np.empty((count, len(_KNOTS), 0))
