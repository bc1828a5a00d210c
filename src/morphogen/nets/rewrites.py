"""Cheaper ways to compute exactly what the published layers compute."""

from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.grad import conv2d_weight


def upsampled_conv(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """Nearest 2x then a 3x3 convolution, as one 4x4 transposed one: 4/9 of the work."""
    taps = F.pad(weight.flip(2, 3), (1, 1, 1, 1))
    taps = taps[:, :, 1:] + taps[:, :, :-1]
    taps = (taps[..., 1:] + taps[..., :-1]).transpose(0, 1)
    return F.conv_transpose2d(x, taps.contiguous(memory_format=torch.channels_last), bias, 2, 1)


def add_upsampled(large: Tensor, small: Tensor) -> Tensor:
    """Add nearest 2x of `small`, thus computed at a quarter of the cost, in place."""
    with torch.autocast(small.device.type, enabled=False):  # It would go through float32.
        return large.add_(F.interpolate(small, scale_factor=2.0))


class RecurrentConv:
    """A padded 3x3 convolution used once a frame, whose weight gradient is taken once for all.

    `first` must pass through `begin` and lead to every later call, so that its backward comes last.
    """

    def __init__(self, weight: Tensor) -> None:
        self.weight = weight
        self.inputs: list[Tensor] = []
        self.gradients: dict[int, Tensor] = {}

    def begin(self, first: Tensor) -> Tensor:
        return _WeightGradient.apply(first, self.weight, self.inputs, self.gradients)

    def __call__(self, x: Tensor) -> Tensor:
        y = F.conv2d(x, self.weight.detach(), padding=1)
        if y.requires_grad:
            y.register_hook(partial(self.gradients.__setitem__, len(self.inputs)))
            self.inputs.append(x.detach())
        return y


class _WeightGradient(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, first: Tensor, weight: Tensor, *recorded: Any) -> Tensor:
        ctx.shape, ctx.recorded = weight.shape, recorded
        return first.clone()

    @staticmethod
    def backward(ctx: Any, *incoming: Tensor) -> tuple[Tensor | None, ...]:
        inputs, gradients = ctx.recorded
        if not gradients:
            return incoming[0], None, None, None
        x, dy = torch.cat([inputs[frame] for frame in gradients]), torch.cat([*gradients.values()])
        gradients.clear()
        return incoming[0], conv2d_weight(x, ctx.shape, dy, padding=1), None, None


def video_conv(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """A padded 3x3x3 convolution of clips (N, T, H, W, C), without the taps that meet padding.

    Neighbouring frames become channels of a 2D convolution. That also avoids PyTorch's bfloat16
    conv3d on the CPU, whose weight gradients are garbage for clips of two frames.
    """
    count, frames, side = x.shape[:3]
    if frames == 1:
        kernel = weight[:, :, 1]
    else:
        padded = F.pad(x, (0, 0, 0, 0, 0, 0, 1, 1))
        x = torch.cat([padded[:, :-2], x, padded[:, 2:]], -1)
        kernel = weight.transpose(1, 2).flatten(1, 2)
    if side == 1:
        return F.linear(x, kernel[:, :, 1, 1], bias)
    if x.shape[-1] == 1:  # With one channel, PyTorch would leave the faster channels-last layout.
        x, kernel = F.pad(x, (0, 1)), F.pad(kernel, (0, 0, 0, 0, 0, 1))
    kernel = kernel.contiguous(memory_format=torch.channels_last)
    y = F.conv2d(x.flatten(0, 1).permute(0, 3, 1, 2), kernel, bias, padding=1)
    return y.permute(0, 2, 3, 1).unflatten(0, (count, frames))


def video_pool(x: Tensor, in_time: bool) -> Tensor:
    """Halve clips (N, T, H, W, C). Odd lengths get zeros at both ends, but an axis of 1 stays."""
    count, frames, side = x.shape[:3]
    if side > 1:
        pooled = F.avg_pool2d(x.flatten(0, 1).permute(0, 3, 1, 2), 2)
        x = pooled.permute(0, 2, 3, 1).unflatten(0, (count, frames))
    if in_time and frames > 1:
        x = F.pad(x, (0, 0, 0, 0, 0, 0, frames % 2, 0))  # The zero at the end would go unused.
        x = x.unflatten(1, (-1, 2)).mean(2)
    return x
