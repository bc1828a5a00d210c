"""Bring a frame of any shape and depth to the working size."""

from dataclasses import dataclass

import numpy as np
from PIL import Image

from morphogen.data.timelapse import Array
from morphogen.errors import require

# Per channel, this share of a frame's pixels (and at least 3) may be hot or dead.
_OUTLIER_SHARE = 1e-4


@dataclass(slots=True)
class Frame:
    values: Array  # (size, size, C): uint8, or float32 in the source's units
    dtype: str
    side: int  # The longer side before resizing.
    range: Array | None = None  # (2, C), without outliers; only for what is not 8-bit


def fit(source: Array | Image.Image, size: int, channels: tuple[int, ...], name: str) -> Frame:
    """Scale the longer side to `size` with antialiasing, and pad the shorter one."""
    if isinstance(source, Image.Image) and not channels:
        small = _shrunk(source, size)
        values = np.frombuffer(small.tobytes(), np.uint8).reshape(small.height, small.width, -1)
        return Frame(_squared(values, size), "uint8", max(source.size))
    array = np.atleast_3d(np.asarray(source))
    if channels:
        count = array.shape[-1]
        require(
            all(0 <= channel < count for channel in channels),
            f"{name} has {count} channels, so --channel takes 0 to {count - 1}.",
        )
        array = array[..., list(channels)]
    if array.dtype == bool:
        array = array * np.uint8(255)
    dtype, extent = array.dtype.name, None
    if array.dtype != np.uint8:
        array, extent = _without_outliers(array.astype(np.float32))
    planes = [_shrunk(Image.fromarray(array[..., c]), size) for c in range(array.shape[-1])]
    values = np.stack([np.asarray(plane) for plane in planes], -1)
    return Frame(_squared(values, size), dtype, max(array.shape[:2]), extent)


def _without_outliers(array: Array) -> tuple[Array, Array]:
    if not (finite := np.isfinite(array)).all():
        if not finite.any():
            raise ValueError("a frame holds no finite value")
        array = np.where(finite, array, array[finite].min())
    flat = array.reshape(-1, array.shape[-1])
    skip = min(max(3, int(len(flat) * _OUTLIER_SHARE)), (len(flat) - 1) // 2)
    extent = np.partition(flat, (skip, -1 - skip), axis=0)[[skip, -1 - skip]]
    # Clipping first stops a hot pixel from bleeding into its neighbours.
    return array.clip(extent[0], extent[1]), extent


def _shrunk(image: Image.Image, size: int) -> Image.Image:
    width, height = (max(1, round(side * size / max(image.size))) for side in image.size)
    return image.resize((width, height), Image.Resampling.BICUBIC)


def _squared(values: Array, size: int) -> Array:
    height, width, channels = values.shape
    if height == width:
        return values
    border = np.concatenate([values[0], values[-1], values[:, 0], values[:, -1]])
    square = np.full((size, size, channels), np.median(border, 0), values.dtype)
    top, left = (size - height) // 2, (size - width) // 2
    square[top : top + height, left : left + width] = values
    return square
