"""The stage classifier: one network for the temporal discriminator, staging and grading."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from morphogen.nets.normalisation import Standardise
from morphogen.nets.trunk import Trunk, pooled, resized, three_channels

LARGEST_INPUT = 128
_QUANTILES = 32
COLOUR_FEATURES = 5 * _QUANTILES


def colour_profile(images: Tensor, side: int = 32) -> Tensor:
    """Quantiles of each channel and of their differences, which ImageNet features blur over."""
    values = three_channels(F.adaptive_avg_pool2d(images.float(), side)).flatten(2)
    ordered = torch.cat([values, values.diff(dim=1)], 1).sort(2).values
    stride = side**2 // _QUANTILES
    return ordered[..., stride // 2 :: stride].flatten(1)


class StageHead(nn.Module):
    """Features (N, D) -> logits."""

    def __init__(self, features: int, classes: int) -> None:
        super().__init__()
        self.standardise = Standardise(features)
        self.hidden, self.out = nn.Linear(features, 128), nn.Linear(128, classes)

    def forward(self, features: Tensor) -> Tensor:
        return self.out(F.gelu(self.hidden(self.standardise(features)))).float()


class StageClassifier(nn.Module):
    def __init__(self, trunk: Trunk, classes: int, colour: bool = False) -> None:
        super().__init__()
        self.trunk, self.colour = trunk, colour
        self.head = StageHead(sum(trunk.widths) + colour * COLOUR_FEATURES, classes)

    def levels(self, images: Tensor) -> list[Tensor]:
        return self.trunk(resized(images, min(images.shape[-1], LARGEST_INPUT)))

    def features(self, images: Tensor) -> Tensor:
        features = pooled(self.levels(images))
        return torch.cat([features, colour_profile(images)], 1) if self.colour else features

    def forward(self, images: Tensor) -> Tensor:
        """Images (N, C, H, W) in 0..1 -> logits (N, classes)."""
        return self.head(self.features(images))


def expected_stage(logits: Tensor) -> Tensor:
    """The mean stage under the softmax: unlike the likeliest one, it has a gradient."""
    stages = torch.arange(logits.shape[-1], device=logits.device)
    return (logits.float().softmax(-1) * stages).sum(-1)
