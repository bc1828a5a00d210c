"""A sketch is a frame told in a few numbers, its layout and its look.

The layout is the principal components of its thumbnail: colour, size, place and lighting. The look
is those of its mean ResNet features: whether it is smooth, mottled or cracked, and not where.

Given the sketch of a real frame, the generator can be told exactly what it got wrong, which is far
steadier than adversarial feedback alone and leaves no specimen out. And how sketches go on in time
is a small statistical problem.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from morphogen.nets.fast import SKETCH_SIDE
from morphogen.nets.trunk import WIDTHS, Trunk, pooled, resized

TRUNK_DEPTH = 3
_FEATURES = sum(WIDTHS[: TRUNK_DEPTH + 1])
_LARGEST_INPUT = 128
_SMALLEST_DEVIATION = 1 / 255  # Blank or very few frames have axes without any.
_LOOK_WEIGHT = 0.7  # Of the layout's, in distances between sketches.


def levels_of(trunk: Trunk, images: Tensor) -> list[Tensor]:
    return trunk(resized(images, min(images.shape[-1], _LARGEST_INPUT)))


def described(trunk: Trunk, images: Tensor) -> Tensor:
    """What sketches are made from: each image's thumbnail, and then its mean features."""
    thumbnails = F.adaptive_avg_pool2d(images, SKETCH_SIDE).flatten(1)
    return torch.cat([thumbnails, pooled(levels_of(trunk, images))], 1)


class _Components(nn.Module):
    """Principal components. They stay in float32, where one grey level can be told."""

    mean: Tensor
    unit: Tensor
    axes: Tensor
    deviations: Tensor

    def __init__(self, inputs: int, length: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(inputs))
        self.register_buffer("unit", torch.ones(inputs))
        self.register_buffer("axes", torch.zeros(inputs, length))
        self.register_buffer("deviations", torch.ones(length))

    def fit(self, sample: Tensor) -> None:
        variances, axes = torch.linalg.eigh((sample / self.unit).cpu().double().T.cov())
        length = len(self.deviations)
        self.mean.copy_(sample.mean(0))
        self.axes.copy_(axes.flip(1)[:, :length])
        self.deviations.copy_(variances.flip(0)[:length].clamp(min=_SMALLEST_DEVIATION**2).sqrt())

    def forward(self, values: Tensor) -> Tensor:
        with torch.autocast(values.device.type, enabled=False):
            return (values - self.mean) / self.unit @ self.axes

    def inverse(self, components: Tensor) -> Tensor:
        with torch.autocast(components.device.type, enabled=False):
            return components @ self.axes.T * self.unit + self.mean

    def half_whitened(self, components: Tensor) -> Tensor:
        """The first has a deviation of 1. Weak ones are heard, and do not drown the strong."""
        return components / (self.deviations * self.deviations[:1]).sqrt()


class Sketcher(nn.Module):
    """From `described` frames to sketches, and from sketches to the generator's inputs."""

    def __init__(self, channels: int, layout_length: int, look_length: int) -> None:
        super().__init__()
        self.channels = channels
        self.lengths = [layout_length, look_length]
        self.layout = _Components(channels * SKETCH_SIDE**2, layout_length)
        self.look = _Components(_FEATURES, look_length)

    def fit(self, descriptions: Tensor) -> None:
        thumbnails, features = descriptions.tensor_split([-_FEATURES], 1)
        self.layout.fit(thumbnails)
        std = features.std(0)
        # The floor keeps features that are nearly silent from dominating.
        unit = std + 0.1 * std.mean() + 1e-4
        wanted_size = _LOOK_WEIGHT * self.layout.deviations.norm()
        self.look.unit.copy_(unit * _FEATURES**0.5 / wanted_size)
        self.look.fit(features)

    def forward(self, descriptions: Tensor) -> Tensor:
        thumbnails, features = descriptions.tensor_split([-_FEATURES], 1)
        return torch.cat([self.layout(thumbnails), self.look(features)], 1)

    def layout_of(self, images: Tensor) -> Tensor:
        """(..., C, H, W) -> (..., layout length)."""
        thumbnails = F.adaptive_avg_pool2d(images.flatten(0, -4), SKETCH_SIDE)
        return self.layout(thumbnails.reshape(*images.shape[:-3], -1))

    def pictures(self, layouts: Tensor) -> Tensor:
        """(..., layout length) -> (..., C, side, side) in about 0..1."""
        shape = (self.channels, SKETCH_SIDE, SKETCH_SIDE)
        return self.layout.inverse(layouts).unflatten(-1, shape)

    def told(self, pictures: Tensor, looks: Tensor) -> Tensor:
        """The numbers that the generator is told. The pictures may have been turned."""
        layouts = self.layout.half_whitened(self.layout(pictures.flatten(-3)))
        return torch.cat([layouts, self.look.half_whitened(looks)], -1)
