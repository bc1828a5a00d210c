"""Adversarial losses that the published recipes share."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor


def discriminator_loss(real_logits: Tensor, fake_logits: Tensor) -> Tensor:
    """Cross-entropy of real against generated (TD-GAN, Eq. 1)."""
    return F.softplus(-real_logits).mean() + F.softplus(fake_logits).mean()


def generator_loss(fake_logits: Tensor) -> Tensor:
    """The non-saturating form."""
    return F.softplus(-fake_logits).mean()


def squared_slopes(logits: Tensor, inputs: Sequence[Tensor]) -> Tensor:
    """For each sample, the squared length of its logit's gradient over all inputs."""
    slopes = torch.autograd.grad(logits.sum(), inputs, create_graph=True)
    return torch.stack([slope.float().square().flatten(1).sum(1) for slope in slopes]).sum(0)
