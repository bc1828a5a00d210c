"""Linear filters on square images, as two matrix products. That is faster on few channels."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor


def _on_both_axes(images: Tensor, along_one: Callable[[Tensor], Tensor]) -> Tensor:
    with torch.autocast(images.device.type, enabled=False):
        weights = along_one(torch.eye(images.shape[-1], device=images.device)[None])[0]
        return weights.T @ (images @ weights)


def enlarged(images: Tensor, side: int) -> Tensor:
    """(..., H, W) -> (..., side, side), bilinearly."""
    return _on_both_axes(images, lambda rows: F.interpolate(rows, side, mode="linear"))


def shrunk(images: Tensor, side: int) -> Tensor:
    """(..., H, W) -> (..., side, side), by the means of squares."""
    return _on_both_axes(images, lambda rows: F.avg_pool1d(rows, images.shape[-1] // side))


def blurred(images: Tensor) -> Tensor:
    """The mean of each pixel's 3x3 neighbourhood."""
    return _on_both_axes(images, lambda rows: F.avg_pool1d(F.pad(rows, (1, 1), "replicate"), 3, 1))
