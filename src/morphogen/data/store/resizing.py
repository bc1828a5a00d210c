"""Bring a picture of any shape and depth to the working size."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from PIL import Image

from morphogen.data.formats.reader import Picture
from morphogen.data.store.extremes import without_outliers
from morphogen.data.timelapse import Array


class Traits(NamedTuple):
    """What is known of a frame's source, apart from its values."""

    dtype: str
    side: int  # The longer one, before resizing.
    fluorescence: bool
    micrometres: float | None
    lows: tuple[float, ...] = ()  # For each channel, without outliers. None for 8 bits.
    highs: tuple[float, ...] = ()
    had_nan: bool = False


@dataclass(slots=True)
class Frame:
    values: Array  # (size, size, C): uint8, or float32 in the source's units.
    traits: Traits


def fit(picture: Picture, size: int) -> Frame:
    """Scale the longer side to `size` with antialiasing, and pad the shorter one."""
    values = picture.values
    if values.dtype == bool:
        values = values * np.uint8(255)
    side = max(values.shape[:2])
    if values.dtype == np.uint8:
        traits = Traits("uint8", side, picture.fluorescence, picture.micrometres)
        return Frame(_squared(_shrunk_bytes(values, size), size), traits)
    traits = Traits(values.dtype.name, side, picture.fluorescence, picture.micrometres)
    had_nan = False
    if values.dtype.kind == "f":
        values, had_nan = _finite(values.astype(np.float32, copy=False))
    planes = []
    ranges = []
    for channel in range(values.shape[-1]):
        plane, low, high = without_outliers(np.ascontiguousarray(values[..., channel]))
        ranges.append((low, high))
        planes.append(np.asarray(_shrunk(Image.fromarray(plane), size)))
    lows, highs = zip(*ranges, strict=True)
    traits = traits._replace(lows=lows, highs=highs, had_nan=had_nan)
    return Frame(_squared(np.stack(planes, -1), size), traits)


def _finite(values: Array) -> tuple[Array, bool]:
    """Pixels without a value become as dark as the darkest."""
    is_finite = np.isfinite(values)
    if is_finite.all():
        return values, False
    if not is_finite.any():
        raise ValueError("all its pixels are NaN")
    return np.where(is_finite, values, values[is_finite].min()), True


def _shrunk_bytes(values: Array, size: int) -> Array:
    height, width, channels = values.shape
    if max(height, width) == size:
        return values
    if channels == 2:
        return np.concatenate([_shrunk_bytes(values[..., [c]], size) for c in range(2)], -1)
    mode = "L" if channels == 1 else "RGB"
    content = np.ascontiguousarray(values)
    small = _shrunk(Image.frombuffer(mode, (width, height), content, "raw", mode, 0, 1), size)
    return np.frombuffer(small.tobytes(), np.uint8).reshape(small.height, small.width, channels)


def _shrunk(image: Image.Image, size: int) -> Image.Image:
    width, height = (max(1, round(side * size / max(image.size))) for side in image.size)
    return image.resize((width, height), Image.Resampling.BICUBIC)


def _squared(values: Array, size: int) -> Array:
    height, width, channels = values.shape
    if height == width:
        return values
    border = np.concatenate([values[0], values[-1], values[:, 0], values[:, -1]])
    square = np.full((size, size, channels), np.median(border, 0), values.dtype)
    top = (size - height) // 2
    left = (size - width) // 2
    square[top : top + height, left : left + width] = values
    return square
