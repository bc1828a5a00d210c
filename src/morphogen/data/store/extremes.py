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


def extremes(plane: Array) -> tuple[tuple[float, float], tuple[float, float]]:
    """The range that may set the intensity scale, and the one to clip to before resizing.

    Clipping stops a hot pixel from bleeding into its neighbours.
    """
    skip = min(max(_LEAST_OUTLIERS, int(plane.size * _OUTLIER_SHARE)), (plane.size - 1) // 2)
    row_highs = plane.max(1)
    row_lows = plane.min(1)
    high = _ranked(plane, row_highs, -1 - skip)
    low = _ranked(plane, row_lows, skip)
    saturated = np.iinfo(plane.dtype).max if plane.dtype.kind in "iu" else np.inf
    if row_highs.max() == saturated:
        rest = plane[plane < saturated]
        count = plane.size - len(rest)
        if count < _GLARE_SHARE * plane.size:
            below = float(np.partition(rest, -1 - skip)[-1 - skip])
            if below * _GLARE_FACTOR < saturated:
                high = below if high == saturated else high
                return (low, high), (low, high if count <= _LARGEST_FAULT else saturated)
    # A small cell has as few pixels as the faults have, but they lie together.
    margin = _STANDS_OUT * (high - low)
    if row_highs.max() > high + margin:
        high = max(high, _object_level(plane[_near(row_highs > high + margin)], high + margin))
    if row_lows.min() < low - margin:
        darkest = -plane[_near(row_lows < low - margin)].astype(np.float32)
        low = min(low, -_object_level(darkest, margin - low))
    return (low, high), (low, high)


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
