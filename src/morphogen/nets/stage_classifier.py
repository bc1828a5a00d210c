"""The stage classifier: one network for the temporal discriminator, staging and grading."""

import torch
from torch import Tensor, nn

from morphogen.nets.normalisation import Standardise
from morphogen.nets.trunk import Trunk, pooled, resized

LARGEST_INPUT = 128


class StageHead(nn.Sequential):
    """Features (N, D) -> logits."""

    def __init__(self, features: int, classes: int) -> None:
        standardise = Standardise(features)
        super().__init__(standardise, nn.Linear(features, 128), nn.GELU(), nn.Linear(128, classes))

    def adapt_to(self, sample: Tensor) -> None:
        standardise = self[0]
        assert isinstance(standardise, Standardise)
        standardise.fit(sample)


class StageClassifier(nn.Module):
    def __init__(self, trunk: Trunk, classes: int) -> None:
        super().__init__()
        self.trunk, self.head = trunk, StageHead(sum(trunk.widths), classes)

    def levels(self, images: Tensor) -> list[Tensor]:
        levels: list[Tensor] = self.trunk(resized(images, min(images.shape[-1], LARGEST_INPUT)))
        return levels

    def features(self, images: Tensor) -> Tensor:
        return pooled(self.levels(images))

    def forward(self, images: Tensor) -> Tensor:
        """Images (N, C, H, W) in 0..1 -> logits (N, classes)."""
        logits: Tensor = self.head(self.features(images))
        return logits.float()


def expected_stage(logits: Tensor) -> Tensor:
    """The mean stage under the softmax: unlike the likeliest one, it has a gradient."""
    return (logits.float().softmax(-1) * torch.arange(logits.shape[-1], device=logits.device)).sum(
        -1
    )
