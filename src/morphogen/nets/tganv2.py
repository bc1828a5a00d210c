"""TGANv2 (Saito et al. 2020), with the sizes that TD-GAN gives it."""

from collections.abc import Sequence
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from morphogen.nets.normalisation import BatchNorm
from morphogen.nets.rewrites import (
    RecurrentConv,
    add_upsampled,
    upsampled_conv,
    video_conv,
    video_pool,
)

NOISE = 256
LEVELS = 4
GENERATOR_WIDTHS = (256, 128, 64, 32, 32)
DISCRIMINATOR_WIDTHS = (32, 32, 64, 128, 256)


def _xavier(main: Sequence[nn.Conv2d | nn.Conv3d], skip: nn.Conv2d | nn.Conv3d) -> None:
    for layer in main:
        nn.init.xavier_uniform_(layer.weight, 2**0.5)
    nn.init.xavier_uniform_(skip.weight)


class ConvLSTM(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.input = nn.Conv2d(width, 4 * width, 3, padding=1)
        self.state = nn.Conv2d(width, 4 * width, 3, padding=1, bias=False)

    def forward(self, first: Tensor, frames: int) -> Tensor:
        """(N, C, H, W) -> (N, T, C, H, W). After frame 0 the input is zero, and so only a bias."""
        gates, cell, states = self.input(first), None, list[Tensor]()
        # The weight is cast once, not for every frame.
        recur = RecurrentConv(self.state.weight.to(gates.dtype))
        assert self.input.bias is not None
        bias = self.input.bias.to(gates.dtype)[:, None, None]
        gates = recur.begin(gates)
        for frame in range(frames):
            if frame:
                gates = recur(states[-1]) + bias
            write, forget, read, candidate = gates.chunk(4, 1)
            added = write.sigmoid() * candidate.tanh()
            cell = added.float() if cell is None else torch.addcmul(added, forget.sigmoid(), cell)
            states.append(read.sigmoid() * cell.tanh().to(gates.dtype))
        return torch.stack([state.movedim(1, -1) for state in states], 1).movedim(-1, 2)


class UpBlock(nn.Module):
    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.first_norm, self.first = BatchNorm(inputs), nn.Conv2d(inputs, width, 3, padding=1)
        self.second_norm, self.second = BatchNorm(width), nn.Conv2d(width, width, 3, padding=1)
        self.skip = nn.Conv2d(inputs, width, 1)
        _xavier([self.first, self.second], self.skip)

    def forward(self, x: Tensor) -> Tensor:
        main = upsampled_conv(F.relu_(self.first_norm(x)), self.first.weight, self.first.bias)
        return add_upsampled(self.second(F.relu_(self.second_norm(main))), self.skip(x))


class Generator(nn.Module):
    def __init__(self, size: int, channels: int) -> None:
        super().__init__()
        self.side, widths = size // 2**LEVELS, GENERATOR_WIDTHS
        self.seed, self.lstm = nn.Linear(NOISE, widths[0] * self.side**2), ConvLSTM(widths[0])
        self.blocks = nn.ModuleList(UpBlock(*pair) for pair in pairwise(widths))
        self.heads = nn.ModuleList(
            nn.Sequential(
                BatchNorm(w), nn.ReLU(True), nn.Conv2d(w, channels, 3, padding=1), nn.Tanh()
            )
            for w in widths[1:]
        )

    def states(self, noise: Tensor, frames: int) -> Tensor:
        first = self.seed(noise).view(len(noise), -1, self.side, self.side)
        return self.lstm(first.contiguous(memory_format=torch.channels_last), frames)

    def pyramid(self, states: Tensor, kept: Sequence[Tensor]) -> list[Tensor]:
        """A clip (N, T, C, H, W) in -1..1 for each level. `kept` frames go on to the next."""
        x, clips = states, []
        for level, (block, head) in enumerate(zip(self.blocks, self.heads, strict=True)):
            if level:
                x = x.movedim(2, -1).index_select(1, kept[level - 1]).movedim(-1, 2)
            frames = block(x.flatten(0, 1))
            clips.append(head(frames).unflatten(0, x.shape[:2]))
            x = frames.unflatten(0, x.shape[:2])
        return clips

    def render(self, states: Tensor) -> Tensor:
        """Frames (N, C, H, W) at the full size."""
        for block in self.blocks:
            states = block(states)
        return self.heads[-1](states)


class DownBlock(nn.Module):
    def __init__(self, inputs: int, width: int, leading: bool) -> None:
        super().__init__()
        middle, self.leading = width if leading else inputs, leading
        self.first = nn.Conv3d(inputs, middle, 3, padding=1)
        self.second = nn.Conv3d(middle, width, 3, padding=1)
        self.skip = nn.Conv3d(inputs, width, 1)
        _xavier([self.first, self.second], self.skip)

    def forward(self, x: Tensor) -> Tensor:
        assert self.second.bias is not None
        assert self.skip.bias is not None
        main = video_conv(x if self.leading else x.relu(), self.first.weight, self.first.bias)
        # The skip's bias joins before pooling, where zero padding thins it as it would have.
        main = video_conv(main.relu(), self.second.weight, self.second.bias + self.skip.bias)
        skip = F.linear(video_pool(x, not self.leading), self.skip.weight.flatten(1))
        return video_pool(main, not self.leading) + skip


class Discriminator(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        pairs = enumerate(pairwise((channels, *DISCRIMINATOR_WIDTHS)))
        self.blocks = nn.Sequential(*(DownBlock(*pair, leading=i == 0) for i, pair in pairs))
        self.out = nn.Linear(DISCRIMINATOR_WIDTHS[-1], 1)

    def forward(self, clips: Tensor) -> Tensor:
        return self.out(self.blocks(clips.movedim(2, -1)).sum((1, 2, 3)))[:, 0].float()


class Discriminators(nn.Module):
    """One for each level, with their logits summed (TD-GAN, Eq. 13)."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.levels = nn.ModuleList(Discriminator(channels) for _ in range(LEVELS))

    def forward(self, pyramid: Sequence[Tensor]) -> Tensor:
        pairs = zip(self.levels, pyramid, strict=True)
        return torch.stack([level(clips) for level, clips in pairs]).sum(0)


def real_pyramid(clips: Tensor, kept: Sequence[Tensor]) -> list[Tensor]:
    """Real clips, thinned and pooled like the generator's levels (TD-GAN, Eq. 11)."""
    levels = []
    for level in range(LEVELS):
        clips = clips.index_select(1, kept[level - 1]) if level else clips
        pooled = F.avg_pool2d(clips.flatten(0, 1), 2 ** (LEVELS - 1 - level))
        levels.append(pooled.unflatten(0, clips.shape[:2]))
    return levels
