"""Fit a stage head on frozen features, in about a second."""

from collections.abc import Callable

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from morphogen.data.timelapse import Array, Dataset
from morphogen.nets.stage_classifier import StageHead
from morphogen.training.device import Runtime


@torch.no_grad()
def features_of(
    extract: Callable[[Tensor], Tensor], dataset: Dataset, rows: Array, runtime: Runtime
) -> Tensor:
    """`extract` over the given rows of the store, in batches that fit the processor's cache."""
    batch = max(4, 2**18 // dataset.size**2) * (8 if runtime.is_cuda else 1)
    with runtime.autocast():
        parts = np.array_split(rows, -(-len(rows) // batch))
        return torch.cat([extract(runtime.images(dataset.take(part))).float() for part in parts])


@torch.enable_grad()
def fit_head(
    head: StageHead,
    features: Tensor,
    labels: Tensor,
    seed: int,
    steps: int = 300,
    noise: float = 0.5,
) -> None:
    """Noise on the features keeps it smooth, which a loss that flows through it needs."""
    head.standardise.fit(features)
    head.requires_grad_(True)
    optimizer = torch.optim.AdamW(head.parameters(), 2e-3, weight_decay=0.1)
    random = torch.Generator().manual_seed(seed)
    spread = features.std(0, correction=0)
    for step in range(steps):
        optimizer.param_groups[0]["lr"] = 2e-3 * (1 - step / steps)
        chosen = torch.randint(len(features), (128,), generator=random).to(features.device)
        jitter = torch.randn(128, features.shape[1], generator=random).to(features.device)
        F.cross_entropy(head(features[chosen] + noise * spread * jitter), labels[chosen]).backward()
        optimizer.step()
        optimizer.zero_grad()
    head.requires_grad_(False)
