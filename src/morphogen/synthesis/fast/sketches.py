"""A sketch is a frame told in a few numbers: the principal components of its thumbnail.

They hold what is coarse: colour, size, place, lighting. Given the sketch of a real frame, the
generator can be told exactly what it got wrong, which is far steadier than adversarial feedback
alone and leaves no specimen out. And how sketches go on in time is a small statistical problem.
"""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from morphogen.data.timelapse import Array, Dataset, evenly
from morphogen.nets.fast import SKETCH_SIDE

_MOST_FITTED = 8192  # Frames. More would not move the first few dozen components.
_PIXELS_AT_ONCE = 2**21


def _thumbnails(frames: Array) -> Tensor:
    """uint8 (N, H, W, C) -> (N, C * side²) in 0..1."""
    images = torch.from_numpy(np.array(frames)).movedim(-1, 1) / 255
    return F.adaptive_avg_pool2d(images, SKETCH_SIDE).flatten(1)


def _blocks(dataset: Dataset, rows: Array) -> list[Array]:
    return np.array_split(rows, 1 + len(rows) * dataset.size**2 // _PIXELS_AT_ONCE)


class Sketcher(nn.Module):
    """From frames to sketches, and from sketches to the small pictures that they stand for."""

    mean: Tensor
    axes: Tensor
    deviations: Tensor

    def __init__(self, channels: int, length: int) -> None:
        super().__init__()
        self.channels = channels
        pixels = channels * SKETCH_SIDE**2
        self.register_buffer("mean", torch.zeros(pixels))
        self.register_buffer("axes", torch.zeros(pixels, length))
        self.register_buffer("deviations", torch.ones(length))

    def fit(self, dataset: Dataset) -> None:
        rows = dataset.rows[evenly(len(dataset.rows), min(len(dataset.rows), _MOST_FITTED))]
        small = torch.cat([_thumbnails(dataset.take(block)) for block in _blocks(dataset, rows)])
        variances, axes = torch.linalg.eigh(small.T.cov().double())
        length = len(self.deviations)
        self.mean.copy_(small.mean(0))
        self.axes.copy_(axes.flip(1)[:, :length])
        # Blank or very few frames have axes without any variance.
        self.deviations.copy_(variances.flip(0)[:length].clamp(min=1 / 255**2).sqrt())

    def of_frames(self, frames: Array) -> Array:
        """uint8 (N, H, W, C) -> (N, length)."""
        return ((_thumbnails(frames) - self.mean.cpu()) @ self.axes.cpu()).numpy()

    def of_dataset(self, dataset: Dataset) -> Array:
        """A row for every frame, sequence after sequence."""
        blocks = _blocks(dataset, dataset.rows)
        return np.concatenate([self.of_frames(dataset.take(block)) for block in blocks])

    def pictures(self, sketches: Tensor) -> Tensor:
        """(..., length) -> (..., C, side, side) in about 0..1."""
        with torch.autocast(sketches.device.type, enabled=False):
            flat = sketches @ self.axes.T + self.mean
        return flat.unflatten(-1, (self.channels, SKETCH_SIDE, SKETCH_SIDE))

    def told(self, pictures: Tensor) -> Tensor:
        """Those pictures as numbers again, of which the first has a deviation of about 1."""
        with torch.autocast(pictures.device.type, enabled=False):
            sketches = (pictures.flatten(-3) - self.mean) @ self.axes
        # Half whitened: weak components are heard, and do not drown the strong ones.
        return sketches / (self.deviations * self.deviations[0]).sqrt()
