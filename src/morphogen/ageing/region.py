"""Where in the frame the specimens are: the place that changes more than its light does."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import ndimage
from scipy.signal import fftconvolve

from morphogen.ageing.lighting import contrast
from morphogen.data.parallel import in_parallel
from morphogen.data.timelapse import Array, Dataset

SIDE = 48  # Of the view that is measured, and of the maps of change. Lengths are in their pixels.
_SAMPLED_FRAMES = 10
_THIN = 5  # Narrower changes are mostly a trembling rim or a printed clock.
# Neighbours and printed clocks lie at the frame's edge, so change there counts for less,
# and never for more than the change further in.
_EDGE = 8
_INWARD = np.pad(np.ones(SIDE - 2 * _EDGE), _EDGE, "linear_ramp", end_values=0.2)
_ALIGNMENTS = 3
_BETTER_PLACE = 1.2  # A sequence's view moves if it then holds this many times the change,
_FAINT = 0.3  # and at least this share of what most hold. An empty well stays where it is.
_ACTIVE = 0.45  # Of the way from the quietest pixels' change to the liveliest's.
_RIVAL = 0.5  # A second patch counts from this share of the largest one's area.
_REACH = 0.22  # Of the patch's radius: specimens reach beyond where most of them lie.
_MARGIN = 1.2  # The view is this much wider than the specimens, to include some background.
_LEAST_BACKGROUND = 0.12  # Of the view. Where specimens fill it, its quietest pixels stand in.


@dataclass(frozen=True)
class Region:
    """A square view of each sequence, with the specimen's part of it and the background's."""

    corners: Array  # (sequences, 2): each view's top and left.
    width: float
    weights: Array  # (SIDE, SIDE), from 0 outside the specimen to 1 inside.
    background: Array  # (SIDE, SIDE), true or false.

    def view(self, frames: Array, sequence: int) -> Array:
        """One sequence's frames, uint8 (N, size, size, C) -> float32 (N, C, SIDE, SIDE)."""
        return _cut(_channels_first(frames), self.corners[sequence], self.width)


def find_region(dataset: Dataset) -> Region:
    """The part of the frames in which the specimens develop. It uses no times or conditions."""
    maps = np.stack(list(in_parallel(partial(_activity, dataset), range(len(dataset)))))
    shifts = np.zeros((len(maps), 2))
    totals = maps.max((1, 2))
    lively = totals >= _FAINT * np.quantile(totals, 0.75)
    activity = maps[lively].mean(0)
    for _ in range(_ALIGNMENTS):
        shifts = _best_shifts(maps, activity)
        aligned = [_cut(one, shift, SIDE) for one, shift in zip(maps, shifts, strict=True)]
        activity = np.median(np.stack(aligned)[lively], 0)
    inside = _active_patch(activity)
    spans = ndimage.find_objects(inside.astype(int))[0]
    width = min(SIDE, _MARGIN * max(span.stop - span.start for span in spans))
    corner = np.clip([(span.start + span.stop - width) / 2 for span in spans], 0, SIDE - width)
    cover = _cut(inside, corner, width)
    background = ~ndimage.binary_dilation(cover > 0.5, iterations=2)
    if background.mean() < _LEAST_BACKGROUND:
        seen = _cut(activity, corner, width)
        background = seen <= np.quantile(seen, _LEAST_BACKGROUND)
    return Region(corner + shifts, width, ndimage.gaussian_filter(cover, 1.0), background)


def _activity(dataset: Dataset, sequence: int) -> Array:
    """How much each pixel changes within a sequence, once the light is divided out."""
    frames = dataset.take(dataset.spread_rows(sequence, _SAMPLED_FRAMES))
    whole = _cut(_channels_first(frames), np.zeros(2), SIDE)
    border = np.pad(np.zeros((SIDE - _EDGE,) * 2, bool), _EDGE // 2, constant_values=True)
    change = contrast(whole, border).std(0).mean(0)
    broad = ndimage.grey_opening(change, _THIN, mode="constant") + 0.05 * change
    broad = np.minimum(broad, broad[_EDGE:-_EDGE, _EDGE:-_EDGE].max())
    # The root keeps a stark change, such as a death, from outweighing the rest.
    activity = ndimage.gaussian_filter(np.sqrt(broad), SIDE / 24)
    return np.asarray((activity - np.quantile(activity, 0.1)) * np.outer(_INWARD, _INWARD))


def _best_shifts(maps: Array, usual: Array) -> Array:
    """For each map, how far its specimen lies from the place where `usual` has it."""
    shape = np.maximum(0, usual - _ACTIVE / 2 * usual.max())[::-1, ::-1]
    middle = SIDE - 1
    best = np.zeros(len(maps))
    unmoved = np.zeros(len(maps))
    shifts = np.zeros((len(maps), 2))
    for index, one in enumerate(maps):
        match = fftconvolve(one, shape)
        best[index] = match.max()
        unmoved[index] = match[middle, middle]
        shifts[index] = np.subtract(np.unravel_index(match.argmax(), match.shape), middle)
    moves = (best > _BETTER_PLACE * unmoved) & (best > _FAINT * np.quantile(best, 0.75))
    return np.asarray(shifts * moves[:, None])


def _active_patch(activity: Array) -> Array:
    quiet, lively = np.quantile(activity, [0.1, 0.995])
    patches, _ = ndimage.label(activity >= quiet + _ACTIVE * (lively - quiet))
    areas = np.bincount(patches.ravel())[1:]
    large = 1 + np.flatnonzero(areas >= _RIVAL * areas.max())
    core = ndimage.binary_fill_holes(np.isin(patches, large))
    radius = np.sqrt(core.sum() / np.pi)
    return np.asarray(ndimage.distance_transform_edt(~core) <= _REACH * radius)


def _channels_first(frames: Array) -> Array:
    return np.ascontiguousarray(frames.transpose(0, 3, 1, 2), np.float32)


def _cut(images: Array, corner: Array, width: float) -> Array:
    """A square of images (..., size, size), scaled to SIDE. Edges repeat where it overhangs."""
    rows, columns = (_resampler(start, width, images.shape[-1]) for start in corner)
    return np.asarray(rows @ images @ columns.T, np.float32)


def _resampler(start: float, width: float, size: int) -> Array:
    """The matrix (SIDE, size) that cuts and scales one axis without aliasing."""
    step = width * size / SIDE**2
    centres = (start * size / SIDE + step * (np.arange(SIDE) + 0.5) - 0.5).clip(0, size - 1)
    tent = np.maximum(0, 1 - np.abs(np.arange(size) - centres[:, None]) / max(1, step))
    return np.asarray(tent / tent.sum(1, keepdims=True), np.float32)
