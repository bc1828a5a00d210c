"""The networks of the `fast` recipe."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.parametrizations import spectral_norm

from morphogen.nets.normalisation import BatchNorm, Standardise

CONTENT, MOTION, KNOTS, CODE = 64, 16, 6, 256
MARKS, FLICKER = 6, 2  # Noise channels that stay with the specimen, and that change every frame.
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
        self.first, self.second = nn.Linear(CONTENT + MOTION + clock, CODE), nn.Linear(CODE, CODE)
        nn.init.kaiming_normal_(self.first.weight)
        nn.init.kaiming_normal_(self.second.weight)
        self.first.weight.data[:, -clock:] *= 2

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
        self.norm, self.style = BatchNorm(width, affine=False), nn.Linear(CODE, 2 * width)
        self.conv = nn.Conv2d(width + noisy * (MARKS + FLICKER), width, 3, padding=1)
        self.to_image = nn.Conv2d(width, channels, 1)
        nn.init.zeros_(self.style.bias)
        self.style.weight.data *= 0.3
        self.conv.weight.data[:, width:] *= 0.3

    def forward(self, x: Tensor, code: Tensor, noise: Tensor | None) -> Tensor:
        x = self.up(x)
        gain, shift = self.style(code).chunk(2, 1)
        gain = 1 + gain
        if self.training:
            x = self.norm(x)
        else:  # One pass over the frame instead of two.
            scale, offset = self.norm.as_affine()
            gain, shift = (gain * scale).to(x.dtype), (shift + gain * offset).to(x.dtype)
        # Row by row: the few channels of one pixel would not fill a vector register.
        side, rows = x.shape[-1], x.permute(0, 2, 3, 1).flatten(2)
        rows = torch.addcmul(shift.repeat(1, side)[:, None], rows, gain.repeat(1, side)[:, None])
        x = F.leaky_relu_(rows, SLOPE).unflatten(2, (side, -1)).permute(0, 3, 1, 2)
        if noise is not None:
            x = torch.cat([x, noise.to(x.dtype)], 1)
        return F.leaky_relu_(self.conv(x), SLOPE)


class Generator(nn.Module):
    """Each block doubles the side, from 4, and adds its own image to the one before."""

    mean: Tensor
    std: Tensor

    def __init__(self, widths: Sequence[int], channels: int, clock: int) -> None:
        super().__init__()
        self.temporal, self.seed = TemporalGenerator(clock), nn.Linear(CODE, 16 * widths[0])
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
        flicker, grain = noise[..., : -(self.size**2)], noise[..., -(self.size**2) :]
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
            image = detail if image is None else detail + _doubled(image)
        assert image is not None
        image = torch.addcmul(image, grain.reshape(-1, 1, self.size, self.size), self.grain)
        return torch.addcmul(self.mean, image, self.std)


def _on_both_axes(images: Tensor, along_one: Callable[[Tensor], Tensor]) -> Tensor:
    """A separable linear filter as two matrix products: several times as fast on few channels."""
    with torch.autocast(images.device.type, enabled=False):
        weights = along_one(torch.eye(images.shape[-1], device=images.device)[None])[0]
        return weights.T @ (images @ weights)


def _doubled(images: Tensor) -> Tensor:
    return _on_both_axes(images, lambda x: F.interpolate(x, scale_factor=2.0, mode="linear"))


def fine_detail(images: Tensor) -> Tensor:
    """What a 3x3 blur removes, in 4x4 tiles. A strided backbone is blind to part of it."""
    blurred = _on_both_axes(images, lambda x: F.avg_pool1d(F.pad(x, (1, 1), "replicate"), 3, 1))
    return F.pixel_unshuffle(images - blurred, 4).contiguous(memory_format=torch.channels_last)


class PatchHead(nn.Module):
    """A logit for each patch of a feature map, conditioned by projection."""

    def __init__(self, inputs: int, width: int, condition: int, kernel: int, stride: int) -> None:
        super().__init__()
        self.first = spectral_norm(nn.Conv2d(inputs, width, kernel, stride, kernel // 2))
        self.second = spectral_norm(nn.Conv2d(width, width, 3, padding=1))
        self.direction = nn.Linear(condition, width)
        # Without a sense of place, one pose would pass for all.
        self.place = nn.Parameter(0.5 * torch.randn(1, width, 8, 8))

    def forward(self, features: Tensor, condition: Tensor) -> Tensor:
        x = self.first(features)
        x = x + F.adaptive_avg_pool2d(self.place, x.shape[-1]).to(x.dtype)
        x = F.leaky_relu_(self.second(F.leaky_relu_(x, SLOPE)), SLOPE)
        logits: Tensor = (
            x.permute(0, 2, 3, 1).flatten(1, 2) @ (0.3 * self.direction(condition))[..., None]
        )
        return logits.float()


class Discriminators(nn.Module):
    """Heads on frozen features (after Sauer et al. 2021), on fine detail, and on whole clips."""

    def __init__(self, channels: int, condition: int, frames: int, width: int) -> None:
        super().__init__()
        shapes = [(64, 3, 2), (64, 3, 2), (128, 3, 1), (256, 1, 1), (16 * channels, 3, 2)]
        self.standardise = nn.ModuleList(Standardise(inputs) for inputs, _, _ in shapes)
        self.heads = nn.ModuleList(PatchHead(i, width, condition, k, s) for i, k, s in shapes)
        self.clip_head = PatchHead(128 * frames, width, condition * frames, 1, 1)

    def standardised(self, levels: Sequence[Tensor]) -> list[Tensor]:
        return [norm(level) for norm, level in zip(self.standardise, levels, strict=True)]

    def forward(self, features: Sequence[Tensor], condition: Tensor) -> list[Tensor]:
        """Standardised features of N * T frames, and their condition (N, T, D)."""
        logits = [
            head(x, condition.flatten(0, 1)) for head, x in zip(self.heads, features, strict=True)
        ]
        clips = features[2].unflatten(0, condition.shape[:2]).permute(0, 3, 4, 1, 2).flatten(3)
        return [*logits, self.clip_head(clips.permute(0, 3, 1, 2), condition.flatten(1))]
