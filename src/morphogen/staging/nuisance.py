"""How a frame's appearance moves when only its light, place or orientation changes."""

import time
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from morphogen.nets.appearance import FEATURES
from morphogen.staging.features import FeatureCache
from morphogen.training.budget import Budget
from morphogen.training.frames import ORIENTATIONS, draw_offsets, oriented, shifted

_BATCH = 32
ENOUGH_STEPS = 16  # About as many varied frames as an appearance has features.
_MOST_SEQUENCES = 64
_SHARE_OF_BUDGET = 0.5  # The rest is for fitting and scoring.


def _relit(images: Tensor, rng: np.random.Generator) -> Tensor:
    def noise(channels: int, spread: float) -> Tensor:
        return images.new_tensor(rng.normal(0, spread, (len(images), channels, 1, 1)))

    channels = images.shape[1]
    gamma = noise(1, 0.1).exp()
    gain = (noise(1, 0.06) + noise(channels, 0.02)).exp()
    haze = noise(1, 0.015) + noise(channels, 0.005)
    return (images**gamma * gain + haze).clamp(0, 1)


@torch.no_grad()
def measure_nuisance(
    cache: FeatureCache,
    indices: Sequence[int],
    symmetry: str = "mirror",
    budget: Budget | None = None,
    seed: int = 0,
) -> Tensor:
    """(N, FEATURES): the moves of varied frames of these sequences, a batch for each step."""
    rng = np.random.default_rng(seed)
    runtime = cache.runtime
    sampled = rng.permutation(indices)[:_MOST_SEQUENCES].tolist()
    rows = cache.dataset.subset(sampled).rows
    unvaried = torch.cat([cache[index].appearance for index in sampled])
    moves = []
    steps = budget.steps if budget and budget.steps else ENOUGH_STEPS
    for _ in range(min(steps, ENOUGH_STEPS)):
        chosen = rng.integers(len(rows), size=_BATCH)
        images = _relit(cache.rescaled(runtime.images(cache.dataset.take(rows[chosen]))), rng)
        turns = rng.integers(ORIENTATIONS[symmetry], size=_BATCH)
        offsets = draw_offsets(rng, _BATCH, cache.dataset.size)
        images = shifted(oriented(images, runtime.tensor(turns)), runtime.tensor(offsets))
        with runtime.autocast():
            varied = cache.appearance(images)[:, :FEATURES].cpu()
        moves.append(varied - unvaried[chosen])
        if budget and is_late(budget):
            break
    return torch.cat(moves)


def is_late(budget: Budget) -> bool:
    """Whether the time for optional work is spent."""
    deadline = budget.started + 60 * budget.minutes * _SHARE_OF_BUDGET
    return not budget.steps and time.monotonic() > deadline
