"""The darkest and brightest values of a deep frame, without hot, dead and saturated pixels."""

import numpy as np

from morphogen.data.timelapse import Array

_OUTLIER_SHARE = 1e-4  # Per channel, this share of a frame's pixels may be hot or dead.
_LEAST_OUTLIERS = 3
_OBJECT_SIDE = 3  # Faults of a sensor are smaller than this square.
_STANDS_OUT = 0.25  # Beyond the rest of the frame, as a share of the rest's range.
_GLARE_SHARE = 5e-3  # Fewer saturated pixels than this are glare or faults,
_GLARE_FACTOR = 4  # if they are this many times as bright as all else.
_LARGEST_FAULT = 32  # In pixels.


def without_outliers(plane: Array) -> tuple[Array, float, float]:
    """The plane as float32, and the lowest and highest value that may set the intensity scale.

    It is clipped to those, which stops a hot pixel from bleeding into its neighbours.
    """
    skip = min(max(_LEAST_OUTLIERS, int(plane.size * _OUTLIER_SHARE)), (plane.size - 1) // 2)
    row_highs = plane.max(1)
    row_lows = plane.min(1)
    high = _ranked(plane, row_highs, -1 - skip)
    low = _ranked(plane, row_lows, skip)
    values = plane.astype(np.float32)
    glare = _glare(plane, skip) if _is_saturated(row_highs) else None
    if glare is not None:
        plane = np.where(glare, plane.dtype.type(low), plane)
        if high == row_highs.max():
            high = _ranked(plane, plane.max(1), -1 - skip)
        row_highs = plane.max(1)
    # A small cell has as few pixels as the faults have, but they lie together.
    margin = _STANDS_OUT * (high - low)
    if row_highs.max() > high + margin:
        high = max(high, _object_level(plane[_near(row_highs > high + margin)], high + margin))
    if row_lows.min() < low - margin:
        darkest = -values[_near(row_lows < low - margin)]
        low = min(low, -_object_level(darkest, margin - low))
    np.clip(values, np.float32(low), np.float32(high), out=values)
    if glare is not None and glare.sum() > _LARGEST_FAULT:  # It sets no scale, but it must show.
        values[glare] = np.iinfo(plane.dtype).max
    return values, low, high


def _is_saturated(values: Array) -> bool:
    return values.dtype.kind in "iu" and values.max() == np.iinfo(values.dtype).max


def _glare(plane: Array, skip: int) -> Array | None:
    """The saturated pixels, if they are few and far brighter than all else."""
    is_saturated = plane == plane.max()
    if is_saturated.mean() >= _GLARE_SHARE:
        return None
    rest = np.partition(plane[~is_saturated], -1 - skip)[-1 - skip]
    return is_saturated if float(rest) * _GLARE_FACTOR < plane.max() else None


def _ranked(plane: Array, row_extremes: Array, rank: int) -> float:
    """The value at `rank` in the sorted plane. Rows' extremes rule out most pixels cheaply."""
    values = plane.ravel()
    if abs(rank) < len(row_extremes):
        bound = np.partition(row_extremes, rank)[rank]
        values = plane[row_extremes >= bound if rank < 0 else row_extremes <= bound]
        values = values[values >= bound if rank < 0 else values <= bound]
    return float(np.partition(values, rank)[rank])


def _near(rows: Array) -> Array:
    """These rows and their neighbours, so that rows which lie apart do not come to touch."""
    return np.convolve(rows, np.ones(3))[1:-1] > 0


def _object_level(rows: Array, least: float) -> float:
    """The highest level that a whole small square reaches, if that is above `least`."""
    if min(rows.shape) < _OBJECT_SIDE:
        return -np.inf
    for _ in range(_OBJECT_SIDE - 1):
        rows = np.minimum(rows[1:], rows[:-1])
        rows = np.minimum(rows[:, 1:], rows[:, :-1])
    level = float(rows.max())
    return level if level > least else -np.inf
