"""The generator of `fast` runs of format version 1. It only generates; nothing trains it."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from morphogen.nets.filters import enlarged
from morphogen.nets.normalisation import BatchNorm

CONTENT = 64
MOTION = 16
KNOTS = 6
CODE = 256
MARKS = 6  # Noise channels that stay with the specimen.
FLICKER = 2  # Those that change every frame.
NOISY_SIDES = (8, 16, 32)
SLOPE = 0.2


class Latent(NamedTuple):
    """What makes one specimen differ from another. It is the same on all of its frames."""

    content: Tensor  # (N, CONTENT)
    motion: Tensor  # (N, KNOTS, MOTION)
    marks: Tensor  # (N, sum of side² over NOISY_SIDES, MARKS)

    @staticmethod
    def shapes() -> list[tuple[int, ...]]:
        return [(CONTENT,), (KNOTS, MOTION), (sum(side**2 for side in NOISY_SIDES), MARKS)]


class TemporalGenerator(nn.Module):
    """Content, smooth motion noise and the clock (time in -1..1 first) -> each frame's code."""

    def __init__(self, clock: int) -> None:
        super().__init__()
        self.first = nn.Linear(CONTENT + MOTION + clock, CODE)
        self.second = nn.Linear(CODE, CODE)

    def forward(self, latent: Latent, clock: Tensor) -> Tensor:
        times = (clock[..., 0] + 1) / 2
        knots = torch.arange(KNOTS, device=times.device)
        blend = (1 - (times.clamp(0, 1)[..., None] * (KNOTS - 1) - knots).abs()).relu()
        motion = F.normalize(blend, dim=-1) @ latent.motion  # Unit variance between knots too.
        content = latent.content[:, None].expand(-1, times.shape[1], -1)
        inputs = torch.cat([content, motion.float(), clock], -1).flatten(0, 1)
        return F.leaky_relu(self.second(F.leaky_relu(self.first(inputs), SLOPE)), SLOPE)


class UpBlock(nn.Module):
    def __init__(self, inputs: int, width: int, channels: int, noisy: bool) -> None:
        super().__init__()
        self.up = nn.ConvTranspose2d(inputs, width, 4, 2, 1, bias=False)
        self.norm = BatchNorm(width, affine=False)
        self.style = nn.Linear(CODE, 2 * width)
        self.conv = nn.Conv2d(width + noisy * (MARKS + FLICKER), width, 3, padding=1)
        self.to_image = nn.Conv2d(width, channels, 1)

    def forward(self, x: Tensor, code: Tensor, noise: Tensor | None) -> Tensor:
        gain, shift = self.style(code)[..., None, None].chunk(2, 1)
        x = F.leaky_relu_(torch.addcmul(shift, self.norm(self.up(x)), 1 + gain), SLOPE)
        if noise is not None:
            x = torch.cat([x, noise.to(x.dtype)], 1)
        return F.leaky_relu_(self.conv(x), SLOPE)


class Generator(nn.Module):
    """Each block doubles the side, from 4, and adds its own image to the one before."""

    mean: Tensor
    std: Tensor

    def __init__(self, widths: Sequence[int], channels: int, clock: int) -> None:
        super().__init__()
        self.temporal = TemporalGenerator(clock)
        self.seed = nn.Linear(CODE, 16 * widths[0])
        self.blocks = nn.ModuleList(
            UpBlock(inputs, width, channels, 8 << level in NOISY_SIDES)
            for level, (inputs, width) in enumerate(pairwise(widths))
        )
        self.grain = nn.Parameter(torch.full((1,), 0.01))
        self.register_buffer("mean", torch.zeros(channels, 1, 1))
        self.register_buffer("std", torch.ones(channels, 1, 1))
        self.size = 4 << len(self.blocks)

    def frame_noise_size(self) -> int:
        return Latent.shapes()[2][0] * FLICKER + self.size**2

    def forward(self, latent: Latent, clock: Tensor, noise: Tensor) -> Tensor:
        """clock (N, T, D) and noise (N, T, frame_noise_size) -> (N * T, C, H, W)."""
        code = self.temporal(latent, clock)
        x = F.leaky_relu(self.seed(code), SLOPE).view(len(code), 4, 4, -1).permute(0, 3, 1, 2)
        flicker = noise[..., : -(self.size**2)]
        grain = noise[..., -(self.size**2) :]
        marks = latent.marks.to(x.dtype)[:, None].expand(-1, clock.shape[1], -1, -1)
        spots = torch.cat([marks, flicker.to(x.dtype).unflatten(-1, (-1, FLICKER))], -1)
        parts = spots.flatten(0, 1).split([side**2 for side in NOISY_SIDES], 1)
        maps = {
            side: part.unflatten(1, (side, side)).permute(0, 3, 1, 2)
            for side, part in zip(NOISY_SIDES, parts, strict=True)
        }
        image = None
        for block in self.blocks:
            assert isinstance(block, UpBlock)
            x = block(x, code, maps.get(2 * x.shape[-1]))
            detail = block.to_image(x).to(torch.float32, memory_format=torch.contiguous_format)
            image = detail if image is None else detail + enlarged(image, x.shape[-1])
        assert image is not None
        image = torch.addcmul(image, grain.reshape(-1, 1, self.size, self.size), self.grain)
        return torch.addcmul(self.mean, image, self.std)
