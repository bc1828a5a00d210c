"""The generator of the `fast` recipe. It paints a frame from its sketch.

For a new specimen, what the sketch leaves open comes from noise that lasts through the sequence.
For a real one it comes from two of its frames, the references.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from morphogen.nets.filters import enlarged

SKETCH_SIDE = 16
SLOPE = 0.2
CONTENT = 32
REFERENCES = 2
_CODE = 256
_SEED_SIDE = 4
_RELATION = 6  # Numbers that place a frame among its references.
_LARGEST_NORMALISED = 16  # Normalising larger maps would take a tenth of a step.
_CARRIED = 0.9  # The share of the references' detail that an untrained network keeps.
_FLOW_UNIT = 1 / 16  # Of half the side.
_GRAIN = 0.01


class _Noise(NamedTuple):
    marks: int  # Channels that stay with the specimen.
    flicker: int  # Channels that change every frame.


_NOISE_AT = {8: _Noise(6, 2), 16: _Noise(6, 2), 32: _Noise(6, 2), 64: _Noise(1, 3)}
_MARK_SIZES = [side**2 * noise.marks for side, noise in _NOISE_AT.items()]
_FLICKER_SIZES = [side**2 * noise.flicker for side, noise in _NOISE_AT.items()]
IDENTITY = CONTENT + sum(_MARK_SIZES)


class Wanted(NamedTuple):
    """T frames of each of N specimens."""

    identity: Tensor  # (N, IDENTITY): noise that makes one specimen differ from another.
    flicker: Tensor  # (N, T, flicker_size): noise of each frame.
    told: Tensor  # (N, T, D): the clock, and the sketch as numbers.
    sketches: Tensor  # (N, T, C, 16, 16)


class References(NamedTuple):
    """Real frames of the last R of those specimens. One pair may serve for all R."""

    frames: Tensor  # (R or 1, 2, C, H, W): the nearest in time, and another.
    sketches: Tensor  # (R or 1, 2, C, 16, 16)
    ahead: Tensor  # (R, T, 2): how long after each a wanted frame is, as a share of the span.


def _activated(x: Tensor) -> Tensor:
    return F.leaky_relu(x, SLOPE)


def _channels_last(images: Tensor) -> Tensor:
    return images.contiguous(memory_format=torch.channels_last)


class _UpBlock(nn.Module):
    def __init__(self, inputs: int, width: int, side: int, outputs: int) -> None:
        super().__init__()
        noise = sum(_NOISE_AT.get(side, ()))
        self.normalises = side <= _LARGEST_NORMALISED
        self.up = nn.ConvTranspose2d(inputs, width, 4, 2, 1, bias=False)
        self.style = nn.Linear(_CODE, 2 * width + noise)
        if noise:
            self.noise_mix = nn.Parameter(0.3 * torch.randn(noise, width) / noise**0.5)
        self.conv = nn.Conv2d(width, width, 3, padding=1)
        self.to_layers = nn.Conv2d(width, outputs, 1)
        # At first the signal keeps its size, and style and output have little say.
        nn.init.normal_(self.up.weight, 0, (2 / (4 * inputs)) ** 0.5)
        nn.init.kaiming_normal_(self.conv.weight, SLOPE)
        self.conv.weight.data *= 0.7
        self.style.weight.data *= 0.3
        self.style.bias.data.zero_()
        self.to_layers.weight.data *= 0.1
        nn.init.zeros_(self.to_layers.get_parameter("bias"))

    def forward(self, x: Tensor, code: Tensor, hint: Tensor | None, noise: Tensor | None) -> Tensor:
        """`noise` is (frames, pixels, channels). The code says how much of each is used."""
        x = self.up(x)
        side = x.shape[-1]
        if hint is not None:
            x = x + hint
        pixels = x.movedim(1, -1).flatten(1, 2)
        if self.normalises:
            # Each by itself: with batch statistics, a colour would depend on the other frames.
            pixels = pixels * (pixels.square().mean(2, keepdim=True) + 1e-4).rsqrt().to(x.dtype)
        width = pixels.shape[2]
        gain, shift, loudness = self.style(code)[:, None].tensor_split([width, 2 * width], 2)
        pixels = torch.addcmul(shift, pixels, 1 + gain)
        if noise is not None:
            pixels = torch.baddbmm(pixels, noise, (1 + loudness.mT) * self.noise_mix)
        x = F.leaky_relu_(pixels, SLOPE).unflatten(1, (side, side)).movedim(-1, 1)
        return F.leaky_relu_(self.conv(x), SLOPE)


class Generator(nn.Module):
    """Each block doubles the side, from 4, and adds its own layers to those before.

    The layers are a picture, which is added to the sketch; a gate for each reference, which says
    how much of that frame's detail shows through; and a flow, which moves that detail.
    """

    mean: Tensor
    std: Tensor
    detail_std: Tensor  # Of what sketches leave out.

    def __init__(self, widths: Sequence[int], channels: int, told: int) -> None:
        super().__init__()
        self.channels = channels
        self.sides = [2 * _SEED_SIDE << level for level in range(len(widths) - 1)]
        self.size = self.sides[-1]
        self.flicker_size = sum(_FLICKER_SIZES) + self.size**2
        self.first = nn.Linear(CONTENT + told + _RELATION, _CODE)
        self.second = nn.Linear(_CODE, _CODE)
        self.seed = nn.Linear(_CODE, _SEED_SIDE**2 * widths[0])
        self.blocks = nn.ModuleList(
            _UpBlock(inputs, width, side, channels + REFERENCES + 2)
            for side, (inputs, width) in zip(self.sides, pairwise(widths), strict=True)
        )
        self.sketch_at_8 = nn.Conv2d(2 * channels, widths[1], 4, 2, 1)
        self.sketch_at_16 = nn.Conv2d(2 * channels, widths[2], 3, padding=1)
        # From half the size down. The finest detail passes through the gates.
        self.encoder = nn.ModuleList([nn.Conv2d(REFERENCES * channels, widths[-2], 4, 2, 1)])
        for inputs, width in pairwise(widths[-2:0:-1]):
            self.encoder.append(nn.Conv2d(inputs, width, 3, 2, 1))
        for layer in (self.first, self.second, self.seed, *self.encoder):
            nn.init.kaiming_normal_(layer.get_parameter("weight"), SLOPE)
        self.first.weight.data[:, :CONTENT] *= 0.5
        self.grain = nn.Parameter(torch.full((channels, 1, 1), _GRAIN))
        self.register_buffer("mean", torch.zeros(channels, 1, 1))
        self.register_buffer("std", torch.ones(channels, 1, 1))
        self.register_buffer("detail_std", torch.ones(()))

    def forward(self, wanted: Wanted, references: References | None = None) -> Tensor:
        """Clips (N, T, C, H, W) in about 0..1."""
        count, frames = wanted.told.shape[:2]
        relation = wanted.told.new_zeros(count, frames, _RELATION)
        change = torch.zeros_like(wanted.sketches)
        hints: dict[int, Tensor] = {}
        if references:
            referring = slice(count - len(references.ahead), None)
            shares = _shares(references.ahead)
            relation[referring] = _relation(references.ahead, shares)
            shares = shares[..., None, None, None]
            unchanged = (references.sketches[:, None] * shares).sum(2)
            change[referring] = wanted.sketches[referring] - unchanged
            details = references.frames - enlarged(references.sketches, self.size)
            hints = self._encoded(references, details, count, frames)
        shown = torch.cat([(wanted.sketches - self.mean) / self.std, change / self.std], 2)
        shown = _channels_last(shown.flatten(0, 1))
        hints[8] = self.sketch_at_8(shown) + hints.get(8, 0)
        hints[16] = self.sketch_at_16(shown) + hints.get(16, 0)

        layers = self._layers(wanted, relation, hints).unflatten(0, (count, frames))
        picture, gates, flow = layers.split([self.channels, REFERENCES, 2], 2)
        grain = wanted.flicker[..., -(self.size**2) :].unflatten(-1, (1, self.size, self.size))
        clips = enlarged(wanted.sketches, self.size) + self.std * (picture + self.grain * grain)
        if references:
            gates = gates[referring, :, :, None] + _CARRIED * shares
            clips[referring] += (_moved(details, flow[referring]) * gates).sum(2)
        return clips

    def _encoded(
        self, references: References, details: Tensor, count: int, frames: int
    ) -> dict[int, Tensor]:
        """The references' features for every wanted frame, by side. 0 where there are none."""
        # Mostly the details, as the sketches tell the rest.
        x = 0.7 * details / self.detail_std + 0.3 * (references.frames - self.mean) / self.std
        x = _channels_last(x.flatten(1, 2))
        referring = len(references.ahead)
        hints = {}
        for layer in self.encoder:
            x = layer(x)
            pixels = x.movedim(1, -1)[:, None].expand(referring, frames, -1, -1, -1)
            pixels = torch.cat([pixels.new_zeros(count - referring, *pixels.shape[1:]), pixels])
            hints[x.shape[-1]] = pixels.flatten(0, 1).movedim(-1, 1)
            x = _activated(x)
        return hints

    def _layers(self, wanted: Wanted, relation: Tensor, hints: dict[int, Tensor]) -> Tensor:
        identity = wanted.identity[:, None].expand(-1, wanted.told.shape[1], -1)
        content, *marks = identity.split([CONTENT, *_MARK_SIZES], -1)
        *flickers, _ = wanted.flicker.split([*_FLICKER_SIZES, self.size**2], -1)
        noises = {}
        for side, mark, flicker in zip(_NOISE_AT, marks, flickers, strict=True):
            maps = [noise.unflatten(-1, (side**2, -1)) for noise in (mark, flicker)]
            noises[side] = torch.cat(maps, -1).flatten(0, 1)
        inputs = torch.cat([content, wanted.told, relation], -1).flatten(0, 1)
        code = _activated(self.second(_activated(self.first(inputs))))
        x = _activated(self.seed(code)).unflatten(1, (_SEED_SIDE, _SEED_SIDE, -1)).movedim(-1, 1)
        layers = None
        for side, block in zip(self.sides, self.blocks, strict=True):
            assert isinstance(block, _UpBlock)
            x = block(x, code, hints.get(side), noises.get(side))
            own = block.to_layers(x).to(torch.float32, memory_format=torch.contiguous_format)
            layers = own if layers is None else own + enlarged(layers, side)
        assert layers is not None
        return layers


def _moved(details: Tensor, flow: Tensor) -> Tensor:
    """Details (R or 1, 2, C, H, W) along each flow (R, T, 2, H, W): (R, T, 2, C, H, W)."""
    details = details[:, None].expand(*flow.shape[:2], -1, -1, -1, -1)
    axis = torch.linspace(-1, 1, flow.shape[-1], device=flow.device)
    in_place = torch.stack(torch.meshgrid(axis, axis, indexing="xy"), -1)
    grid = in_place + _FLOW_UNIT * flow.flatten(0, 1).movedim(1, -1)
    stacked = details.flatten(0, 1).flatten(1, 2)
    moved = F.grid_sample(stacked, grid, padding_mode="border", align_corners=True)
    return moved.view(details.shape)


def _lies_between(ahead: Tensor) -> Tensor:
    return ahead[..., 0] * ahead[..., 1] < 0


def _shares(ahead: Tensor) -> Tensor:
    """How much each reference counts: by nearness between them, and else only the first."""
    distances = ahead.abs()
    second = _lies_between(ahead) * distances[..., 0] / (distances.sum(-1) + 1e-6)
    return torch.stack([1 - second, second], -1)


def _relation(ahead: Tensor, shares: Tensor) -> Tensor:
    first, second = ahead.clamp(-1, 1).unbind(-1)
    parts = [
        torch.ones_like(first),  # That there are references at all.
        _lies_between(ahead).to(first.dtype),
        2 * shares[..., 1],
        2 * first.sign() * first.abs().sqrt(),  # Tells short steps apart.
        2 * first,
        2 * second,
    ]
    return torch.stack(parts, -1)
