"""Normalisation whose statistics are measured on purpose, never as a side effect of training."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class BatchNorm(nn.Module):
    """Batch statistics in training; in evaluation, those that `calibrate` measured.

    Averaged weights need statistics of their own anyway, and this way a bad batch leaves no trace.
    """

    mean: Tensor
    variance: Tensor

    def __init__(self, channels: int, affine: bool = True) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(channels)) if affine else None
        self.bias = nn.Parameter(torch.zeros(channels)) if affine else None
        self.register_buffer("mean", torch.zeros(channels))
        self.register_buffer("variance", torch.ones(channels))
        self.batches_seen: int | None = None

    def forward(self, x: Tensor) -> Tensor:
        if self.training and self.batches_seen is None:
            return F.batch_norm(x, None, None, self.weight, self.bias, True)
        if self.batches_seen is not None:
            self.batches_seen += 1
        share = 1 / (self.batches_seen or 1)
        return F.batch_norm(
            x, self.mean, self.variance, self.weight, self.bias, self.training, share
        )

    def as_affine(self) -> tuple[Tensor, Tensor]:
        """The scale and shift that it applies in evaluation."""
        scale = (self.variance + 1e-5).rsqrt() * (1 if self.weight is None else self.weight)
        return scale, (0 if self.bias is None else self.bias) - self.mean * scale


@torch.no_grad()
def calibrate(network: nn.Module, run_batch: Callable[[], object], batches: int) -> None:
    norms = [module for module in network.modules() if isinstance(module, BatchNorm)]
    network.train()
    for norm in norms:
        norm.batches_seen = 0
    for _ in range(batches if norms else 0):
        run_batch()
    for norm in norms:
        norm.batches_seen = None
    network.eval()


class Standardise(nn.Module):
    """Zero mean and about unit deviation for each feature on axis 1, as measured by `fit`."""

    scale: Tensor
    shift: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.register_buffer("scale", torch.ones(channels))
        self.register_buffer("shift", torch.zeros(channels))

    @torch.no_grad()
    def fit(self, sample: Tensor) -> None:
        std, mean = torch.std_mean(sample.float().transpose(0, 1).flatten(1), 1, correction=0)
        # The floor keeps features that are nearly silent on real frames from dominating.
        self.scale.copy_(1 / (std + 0.1 * std.mean() + 1e-4))
        self.shift.copy_(-mean * self.scale)

    def forward(self, x: Tensor) -> Tensor:
        shape = (-1, *[1] * (x.ndim - 2))
        return torch.addcmul(
            self.shift.to(x.dtype).view(shape), x, self.scale.to(x.dtype).view(shape)
        )
