"""How a painted frame differs from the real one whose sketch it was given."""

from collections.abc import Iterable, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from morphogen.nets.filters import blurred, shrunk

_REGIONS = 4
_COLOUR_REGIONS = 16
_TEXTURE_TILE = 4
_HEADROOM = 4 / 255
_QUIET = 0.5 / 255  # Detail under half a grey level is rounding.


def as_saved(images: Tensor) -> Tensor:
    """Clipped and rounded to 8 bits like real frames.

    The gradient passes through the rounding, but not the clipping. There it would keep pushing
    pixels that cannot answer, of which a dark channel has many.
    """
    clipped = images.clamp(0, 1)
    return clipped + ((clipped * 255).round() / 255 - clipped).detach()


def pixel_gap(painted: Tensor, real: Tensor) -> Tensor:
    """Their difference. Beyond black is right where the real pixel is black, and so for white."""
    saturated_alike = ((real <= 0) & (painted < 0)) | ((real >= 1) & (painted > 1))
    return torch.where(saturated_alike, 0, painted - real)


def overshoot(painted: Tensor) -> Tensor:
    """How far pixels lie beyond black or white. A little is needed to make them exactly that."""
    return (painted - painted.clamp(-_HEADROOM, 1 + _HEADROOM)).square().mean()


def total(terms: Iterable[Tensor]) -> Tensor:
    return torch.stack([term.mean().float() for term in terms]).sum()


def unlikeness(painted: Sequence[Tensor], real: Sequence[Tensor], gap: Tensor) -> Tensor:
    """In features and in pixels, over regions: place by place, a blur would score best."""
    gaps = (ours - theirs for ours, theirs in zip(painted, real, strict=True))
    in_features = total(F.adaptive_avg_pool2d(one, _REGIONS).square() for one in gaps)
    in_pixels = shrunk(gap, _COLOUR_REGIONS).abs().mean()
    return in_features / len(painted) + in_pixels


def contrast_gap(painted: Sequence[Tensor], real: Sequence[Tensor]) -> Tensor:
    """In how much each feature varies across a frame, which means over regions do not show."""
    pairs = zip(painted, real, strict=True)
    return total((_spread(ours) - _spread(theirs)).square() for ours, theirs in pairs) / len(real)


def _spread(features: Tensor) -> Tensor:
    places = features.movedim(1, -1).flatten(1, 2).float()
    return ((places - places.mean(1, keepdim=True)).square().mean(1) + 1e-4).sqrt()


def texture(images: Tensor) -> Tensor:
    """The logarithm of how strong several kinds of fine detail are, region by region.

    On that scale, a camera's faint grain weighs as much as a specimen's strong marks.
    """
    fine = images - blurred(images)
    brightness = images.mean(1, keepdim=True)
    fine_brightness = fine.mean(1, keepdim=True)
    soft = brightness - fine_brightness
    bands = [
        fine_brightness,
        fine_brightness - blurred(fine_brightness),
        soft - blurred(soft),
        F.pad(brightness.diff(dim=2).diff(dim=3), (1, 0, 1, 0)),  # What a chequerboard has.
    ]
    if images.shape[1] > 1:
        bands.append(fine.diff(dim=1))  # In colour.
    power = shrunk(torch.cat(bands, 1).square(), images.shape[-1] // _TEXTURE_TILE)
    return shrunk((power + _QUIET**2).log(), _REGIONS) / 2
