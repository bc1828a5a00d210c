"""What makes a specimen itself, read from its pixels: colour, outline, marks and fate."""

from functools import cache

import torch
import torch.nn.functional as F
from torch import Tensor

# Traits are read at one size, so that a mark means the same share of any frame.
_SIDE = 64
# Widths of the centre, in half sides: one for a small specimen, one for a frame-filling one.
_CENTRE_WIDTHS = (0.12, 0.35)
# Below this contrast with the surround, a hue is mostly camera noise, so it counts for less.
_FAINT_COLOUR = 0.06
# The same for edges and marks. Without it, an empty frame's noise would be scaled up into both.
_FAINT_EDGES = 0.002
_FAINT_MARKS = 0.015
# Shade follows growth, and would hide a change of hue. In grey frames it is all there is.
_SHADE_WEIGHT = 0.1
# Edges are about a fifth as strong as the contrast that makes them.
_EDGE_WEIGHT = 5


def read_traits(clips: Tensor) -> dict[str, Tensor]:
    """uint8 clips (N, T, 3, H, W) -> for each trait, a vector for each frame: (N, T, D)."""
    whole = clips.flatten(0, 1) / 255
    frames = F.interpolate(whole, _SIDE, mode="bilinear", antialias=True)
    grey = frames.mean(1, keepdim=True)
    smooth = _blurred(grey, 3)
    edges = torch.hypot(*torch.gradient(smooth, dim=(2, 3)))
    # Taking the surround away leaves the specimen, under any level of light.
    specimen = frames - _weighted_mean(frames, _surround())[..., None, None]
    traits = {
        "colour": _colour(specimen),
        "outline": _outline(edges),
        "marks": _marks(smooth - _blurred(grey, 9)),
        "fate": _fate(specimen, edges),
        "thumbnail": F.avg_pool2d(grey, 4),
        "detail": _detail(whole),
    }
    return {name: x.flatten(1).unflatten(0, clips.shape[:2]) for name, x in traits.items()}


def _blurred(images: Tensor, width: int) -> Tensor:
    """A box blur, one axis at a time."""
    reach = width // 2
    rows = F.avg_pool2d(images, (width, 1), 1, (reach, 0), count_include_pad=False)
    return F.avg_pool2d(rows, (1, width), 1, (0, reach), count_include_pad=False)


@cache
def _radius() -> Tensor:
    axis = torch.linspace(-1, 1, _SIDE)
    return torch.hypot(axis[:, None], axis)


def _surround() -> Tensor:
    return (_radius() > 1).float()


def _weighted_mean(images: Tensor, weights: Tensor) -> Tensor:
    return images.flatten(2) @ (weights / weights.sum()).flatten().to(images.device)


def _colour(specimen: Tensor) -> Tensor:
    """The centre's colour, or in grey frames its shade. Its hue counts more than its strength."""
    windows = (torch.exp(-0.5 * (_radius() / width) ** 2) for width in _CENTRE_WIDTHS)
    colours = torch.stack([_weighted_mean(specimen, window) for window in windows], 1)
    colours = colours / (colours.norm(dim=2, keepdim=True) + _FAINT_COLOUR)
    shade = colours.mean(2, keepdim=True)
    return colours - (1 - _SHADE_WEIGHT) * shade


def _outline(edges: Tensor) -> Tensor:
    """Where the edges lie, coarsely, however strongly they are lit."""
    coarse = F.avg_pool2d(_blurred(edges, 5), 4).flatten(1)
    spread, mean = torch.std_mean(coarse, 1, keepdim=True)
    return (coarse - mean) / (spread + _FAINT_EDGES)


def _marks(pattern: Tensor) -> Tensor:
    """The fine pattern at even strength, or a specimen's sharp rim would drown what lies in it."""
    pattern = pattern[..., ::2, ::2]
    strength = _blurred(pattern.square(), 5).sqrt()
    return pattern / (strength + _FAINT_MARKS)


def _fate(specimen: Tensor, edges: Tensor) -> Tensor:
    """How much there is to see. It tells what grows from what stalls, dies or never came."""
    contrast = F.avg_pool2d(specimen, 4).square().mean((1, 2, 3)).sqrt()
    return torch.stack([contrast, _EDGE_WEIGHT * edges.mean((1, 2, 3))], 1)


def _detail(frames: Tensor) -> Tensor:
    """The strength of the finest pattern, at the frames' own size."""
    grey = frames.mean(1, keepdim=True)
    return (grey - _blurred(grey, 3)).flatten(1).std(1, keepdim=True)
