"""What the specimen in a frame looks like, apart from its background and the day's light."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from morphogen.nets.trunk import WIDTHS, Trunk, resized, three_channels

GRID = 32  # The side at which the specimen is outlined and its colours are read.
_WAVES = 48

# The parts of an appearance, in order.
SHAPE = slice(0, sum(WIDTHS[:4]))
COLOUR = slice(SHAPE.stop, SHAPE.stop + 2 * _WAVES)
BACKGROUND = slice(COLOUR.stop, COLOUR.stop + 3)
FEATURES = BACKGROUND.stop

_BLACK_LEVEL = 0.05  # Added before dividing, so that a black background divides safely.
_FAINTEST_CONTRAST = 0.02  # Anything fainter is noise, and is not amplified further.
_CENTRE_RADIUS = 0.4  # Of the side. Neighbours that reach into the frame lie beyond it.
_WAVE_SCALES = (2.0, 8.0, 8.0)  # Hue changes by less than brightness does, so it is read finer.


def background_of(images: Tensor) -> Tensor:
    """The median colour of the border. (N, C, H, W) -> (N, C, 1, 1)."""
    sides = [images[..., :2, :], images[..., -2:, :], images[..., :2], images[..., -2:]]
    border = torch.cat([side.flatten(2) for side in sides], 2)
    return border.median(2).values[..., None, None]


def _centre_window() -> Tensor:
    axis = (torch.arange(GRID) + 0.5) / GRID - 0.5
    radius = torch.hypot(axis[:, None], axis)
    return torch.exp(-((radius / _CENTRE_RADIUS) ** 4))


def _weighted_mean(maps: Tensor, weights: Tensor) -> Tensor:
    """(N, C, H, W) and (N, 1, H, W) -> (N, C)."""
    pixels = maps.movedim(1, -1).flatten(1, 2).float()
    shares = weights.flatten(2) / weights.sum((2, 3))[..., None]
    with torch.autocast(maps.device.type, enabled=False):
        return (shares @ pixels)[:, 0]


class Appearance(nn.Module):
    """Frozen ResNet features and a colour distribution, both pooled over the specimen alone.

    Each frame is first divided by its background colour, which undoes exposure and white balance.
    """

    centre: Tensor
    waves: Tensor

    def __init__(self, trunk: Trunk) -> None:
        super().__init__()
        self.trunk = trunk
        waves = np.random.RandomState(0).normal(size=(_WAVES, 3)) * _WAVE_SCALES
        self.register_buffer("waves", torch.from_numpy(waves).float())
        self.register_buffer("centre", _centre_window())

    def forward(self, images: Tensor) -> Tensor:
        """Images (N, C, H, W) in 0..1 -> (N, FEATURES + GRID²): an appearance, then a thumbnail."""
        if images.shape[1] == 2:
            images = three_channels(images)
        images = images + _BLACK_LEVEL
        small = resized(images, GRID)
        background = background_of(small)
        relative = images / background
        small = small / background
        specimen = self._specimen(relative)
        parts = [
            self._shape(relative, specimen),
            self._colour(small, specimen),
            three_channels(background).flatten(1).log(),
            (small.mean(1) * self.centre).flatten(1),
        ]
        return torch.cat(parts, 1)

    def _specimen(self, relative: Tensor) -> Tensor:
        """0 on the background, rising to 1 at three quarters of the specimen's usual contrast."""
        contrast = resized((relative - 1).abs().mean(1, keepdim=True), GRID)
        usual = _weighted_mean(contrast, contrast * self.centre + 1e-9)[..., None, None]
        return (2 * contrast / usual.clamp(min=_FAINTEST_CONTRAST) - 0.5).clamp(0, 1)

    def _weights(self, specimen: Tensor) -> Tensor:
        """Where nothing stands out, the centre as a whole is the specimen."""
        return (specimen + 1e-4) * self.centre

    def _shape(self, relative: Tensor, specimen: Tensor) -> Tensor:
        spread, mean = torch.std_mean(relative, (1, 2, 3), keepdim=True)
        like_a_photo = 0.45 + 0.25 * (relative - mean) / spread.clamp(min=_FAINTEST_CONTRAST)
        weights = self._weights(specimen)
        levels = self.trunk(like_a_photo)
        return torch.cat([_weighted_mean(x, resized(weights, x.shape[-1])) for x in levels], 1)

    def _colour(self, small: Tensor, specimen: Tensor) -> Tensor:
        """Random Fourier features of the pixels' colours: a smooth histogram in few numbers."""
        red, green, blue = small.expand(-1, 3, -1, -1).log().unbind(1)
        axes = torch.stack([(red + green + blue) / 3, red - green, green - blue], -1)
        with torch.autocast(small.device.type, enabled=False):
            phases = (axes @ self.waves.T).movedim(-1, 1)
        inside = self._weights(-F.max_pool2d(-specimen, 3, 1, 1))  # The rim is part background.
        return torch.cat([_weighted_mean(wave, inside) for wave in (phases.cos(), phases.sin())], 1)
