"""The discriminators of the `fast` recipe: small heads on frozen features (Sauer et al. 2021)."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.parametrizations import spectral_norm

from morphogen.nets.fast import SLOPE
from morphogen.nets.filters import blurred
from morphogen.nets.normalisation import Standardise

_WIDTH = 64
_PLACES = 8
_TILE = 4
_FAINTEST = 0.3 / 255  # Under this, detail is only rounding.


class FineDetail(nn.Module):
    """What a 3x3 blur removes, in tiles. A strided backbone is blind to part of it."""

    typical: Tensor

    def __init__(self, noise: float) -> None:
        super().__init__()
        self.noise = noise
        self.register_buffer("typical", torch.ones(()))

    def fit(self, images: Tensor) -> None:
        self.typical.copy_((images - blurred(images)).abs().median().clamp(min=_FAINTEST))

    def forward(self, images: Tensor) -> Tensor:
        # Compressed, so that the grain of a dark background counts beside a bright edge.
        detail = (images - blurred(images)) / self.typical
        detail = detail * (1 + detail.abs()).rsqrt()
        # One scale for all channels, and noise on top. Otherwise the head wins for good on some
        # faint trace, such as rounding in an empty channel, that the generator cannot imitate.
        detail = detail + self.noise * torch.randn_like(detail)
        return F.pixel_unshuffle(detail, _TILE).contiguous(memory_format=torch.channels_last)


class _PatchHead(nn.Module):
    """A logit for each patch of a feature map, conditioned by projection."""

    def __init__(self, inputs: int, condition: int, kernel: int, stride: int) -> None:
        super().__init__()
        self.first = spectral_norm(nn.Conv2d(inputs, _WIDTH, kernel, stride, kernel // 2))
        self.second = spectral_norm(nn.Conv2d(_WIDTH, _WIDTH, 3, padding=1))
        self.direction = nn.Linear(condition, _WIDTH)
        # Without a sense of place, one pose would pass for all.
        self.place = nn.Parameter(0.5 * torch.randn(1, _WIDTH, _PLACES, _PLACES))

    def forward(self, features: Tensor, condition: Tensor) -> Tensor:
        x = self.first(features)
        x = x + F.adaptive_avg_pool2d(self.place, x.shape[-1]).to(x.dtype)
        x = F.leaky_relu_(self.second(F.leaky_relu_(x, SLOPE)), SLOPE)
        direction = 0.3 * self.direction(condition)
        logits: Tensor = x.movedim(1, -1).flatten(1, 2) @ direction[..., None]
        return logits.float()


class Discriminators(nn.Module):
    """Heads on four levels of a ResNet-18, on fine detail, and on pairs of a specimen's frames."""

    def __init__(self, channels: int, clock: int, detail_noise: float) -> None:
        super().__init__()
        widths = [64, 64, 128, 256, _TILE**2 * channels]
        kernels = [3, 3, 3, 1, 3]
        strides = [2, 2, 1, 1, 2]
        self.fine_detail = FineDetail(detail_noise)
        self.standardise = nn.ModuleList(map(Standardise, widths[:-1]))
        self.heads = nn.ModuleList(
            _PatchHead(width, clock, kernel, stride)
            for width, kernel, stride in zip(widths, kernels, strides, strict=True)
        )
        self.to_traits = spectral_norm(nn.Conv2d(widths[0] + widths[2], _WIDTH, 1))
        self.pair_head = _PatchHead(3 * _WIDTH, 2 * clock, 1, 1)

    def fit(self, images: Tensor, levels: Sequence[Tensor]) -> None:
        """Measure the features of real `images`, whose ResNet `levels` are given."""
        self.fine_detail.fit(images)
        for norm, level in zip(self.standardise, levels, strict=True):
            assert isinstance(norm, Standardise)
            norm.fit(level)

    def features(self, images: Tensor, levels: Sequence[Tensor]) -> list[Tensor]:
        standardised = [norm(level) for norm, level in zip(self.standardise, levels, strict=True)]
        return [*standardised, self.fine_detail(images).to(levels[0].dtype)]

    def on_frames(self, features: Sequence[Tensor], clock: Tensor) -> list[Tensor]:
        return [head(x, clock) for head, x in zip(self.heads, features, strict=True)]

    def traits(self, features: Sequence[Tensor]) -> Tensor:
        """What `on_pairs` compares: colour from the first level, and form from the third."""
        form = features[2]
        colour = F.avg_pool2d(features[0], 2)
        return self.to_traits(torch.cat([form, colour], 1))

    def on_pairs(self, earlier: Tensor, later: Tensor, clocks: Tensor) -> Tensor:
        """Whether two frames' `traits` are those of one real specimen at those times."""
        return self.pair_head(torch.cat([earlier, later, earlier * later], 1), clocks)
