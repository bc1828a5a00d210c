"""Noise for each frame, as random windows of one pool: drawing it anew would cost a fifth more."""

import numpy as np
import torch
from torch import Tensor, nn

from morphogen.data.timelapse import Array

_POOL = 2**20


class NoisePool(nn.Module):
    values: Tensor

    def __init__(self, window: int) -> None:
        super().__init__()
        self.window = window
        values = np.random.default_rng(0).standard_normal(_POOL, np.float32)
        self.register_buffer("values", torch.from_numpy(values), persistent=False)

    def draw(self, rng: np.random.Generator, frames: int) -> Array:
        return rng.integers(_POOL - self.window, size=frames)

    def forward(self, starts: Tensor) -> Tensor:
        return self.values.unfold(0, self.window, 1)[starts]
