"""Distances between two clouds of feature vectors, (N, D) each."""

import torch
from torch import Tensor


def _root_factor(centred: Tensor) -> Tensor:
    """F with F.T @ F equal to the covariance, and as few rows as possible."""
    scaled = centred / (len(centred) - 1) ** 0.5
    if len(scaled) <= scaled.shape[1]:
        return scaled
    values, vectors = torch.linalg.eigh(scaled.T @ scaled)
    return (vectors * values.clamp(min=0).sqrt()).T


def frechet(a: Tensor, b: Tensor) -> float:
    """Fréchet distance of two fitted Gaussians; by eigenvalues, so real at any sample size."""
    a, b = a.detach().cpu().double(), b.detach().cpu().double()
    ours, theirs = _root_factor(a - a.mean(0)), _root_factor(b - b.mean(0))
    cross = ours @ theirs.T
    gram = cross @ cross.T if len(ours) < len(theirs) else cross.T @ cross
    overlap = torch.linalg.eigvalsh(gram).clamp(min=0).sqrt().sum()
    spread = ours.square().sum() + theirs.square().sum() - 2 * overlap
    return max(0.0, float((a.mean(0) - b.mean(0)).square().sum() + spread))
