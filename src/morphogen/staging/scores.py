"""TD-GAN's scores of a sequence of stages (Celard et al. 2024). Clips are (N, T)."""

import torch
from torch import Tensor

# Keeps gradients finite on a frozen clip, and is far below anything that is reported.
_TINY = 1e-18


def _centred(values: Tensor) -> Tensor:
    return values - values.mean(-1, keepdim=True)


def _frame_numbers(stages: Tensor) -> Tensor:
    return _centred(torch.arange(stages.shape[-1], device=stages.device, dtype=stages.dtype))


def ranks(stages: Tensor, softness: float = 0) -> Tensor:
    """Ranks up to a constant, ties averaged. Above 0, `softness` makes them differentiable."""
    gaps = stages[..., :, None] - stages[..., None, :]
    return ((gaps / softness).tanh() if softness else gaps.sign()).sum(-1) / 2


def spearman(stages: Tensor, softness: float = 0) -> Tensor:
    """Rank correlation of stage with frame (Eq. 8); 0 for a constant clip."""
    rank, frame = ranks(stages, softness), _frame_numbers(stages)
    spread = rank.square().sum(-1) * frame.square().sum()
    return (rank * frame).sum(-1) / (spread + _TINY).sqrt()


def slope_error(stages: Tensor) -> Tensor:
    """Standard error of the slope of stage over frame (Eq. 9)."""
    frame = _frame_numbers(stages)
    slope = (stages * frame).sum(-1, keepdim=True) / frame.square().sum()
    residual = (_centred(stages) - slope * frame).square().sum(-1)
    return (residual / (len(frame) - 2) / frame.square().sum() + _TINY).sqrt()


def ancova_f(stages: Tensor, real: Tensor) -> Tensor:
    """F of each clip against all real ones, with the frame as covariate (Eqs. 2 to 7).

    Both groups have the same frames, so their adjusted means differ as their plain means do.
    """
    frame, ours, theirs = _frame_numbers(stages), stages.shape[-1], real.numel()
    within = _centred(stages).square().sum(-1) + (real - real.mean()).square().sum()
    covariation = (stages * frame).sum(-1) + (real * frame).sum()
    residual = within - covariation.square() / ((len(real) + 1) * frame.square().sum())
    between = (stages.mean(-1) - real.mean()).square() * ours * theirs / (ours + theirs)
    return between / (residual / (ours + theirs - 3)).clamp(min=1e-12)


def das(stages: Tensor, softness: float = 0) -> Tensor:
    """Development assessment score: 1 for a steady rise, -1 for a steady fall."""
    return spearman(stages, softness) * (1 - slope_error(stages))


def tds(stages: Tensor, real: Tensor, softness: float = 0) -> Tensor:
    """Temporal Discriminator Score, as published (Eq. 10). Lower is better."""
    return (1 - das(stages, softness)) * ancova_f(stages, real)
