"""What every format gives: an array that is read piece by piece, and what its file says of it."""

import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import IO, Any

import numpy as np

from morphogen.data.timelapse import Array

Index = tuple[int, ...]
Coordinates = tuple[int, int, int]  # Time point, focal plane, channel.

MICROMETRES_PER_UNIT = {
    **dict.fromkeys(("nm", "nanometer"), 1e-3),
    **dict.fromkeys(("µm", "μm", "um", "\\u00B5m", "micron", "microns", "micrometer"), 1.0),
    **dict.fromkeys(("mm", "millimeter"), 1e3),
    **dict.fromkeys(("cm", "centimeter"), 1e4),
    **dict.fromkeys(("m", "meter"), 1e6),
}
MOST_SAMPLES = 4  # Red, green, blue and alpha.


class Blocks:
    """An array whose first `outer` axes choose a block, which is read only when it is asked for."""

    def __init__(self, shape: Index, outer: int, read: Callable[[Index], Array]) -> None:
        self.shape = shape
        self.outer = outer
        self.read = read

    def __getitem__(self, key: tuple[Any, ...]) -> Array:
        chosen = key[: self.outer]
        if all(isinstance(index, int) for index in chosen):
            return self.read(chosen)[key[self.outer :]]
        return self._whole[key]

    @cached_property
    def _whole(self) -> Array:
        """Only where --axes makes one picture cross all blocks."""
        blocks = [self.read(index) for index in np.ndindex(self.shape[: self.outer])]
        return np.stack(blocks).reshape(self.shape)


def raw_blocks(file: IO[bytes], offset: int, shape: Index, dtype: np.dtype) -> Blocks:
    """An uncompressed array in an open file. Unlike a memory map, it keeps nothing resident."""
    inner = 3 if len(shape) > 2 and shape[-1] <= MOST_SAMPLES else 2
    outer = len(shape) - inner
    block_bytes = math.prod(shape[outer:]) * dtype.itemsize

    def read(index: Index) -> Array:
        file.seek(offset + flat_index(index, shape) * block_bytes)
        return np.frombuffer(file.read(block_bytes), dtype).reshape(shape[outer:])

    return Blocks(shape, outer, read)


def flat_index(index: Index, shape: Index) -> int:
    flat = 0
    for position, length in zip(index, shape, strict=False):
        flat = flat * length + position
    return flat


def no_hours(plane: int) -> Array | None:
    return None


@dataclass
class Series:
    """One position's pictures in a file.

    Axes are T (time), Z (planes), C (channels), Y, X and S (colour). Any other is unknown.
    """

    array: Blocks | Array
    axes: str
    name: str = ""  # Where a file holds several.
    named: str = ""  # The axes that metadata positively names, and that so cannot be time.
    is_movie: bool = False  # Its axes are certain, and its frames are best read in order.
    hours: Callable[[int], Array | None] = no_hours  # Of each time point, given the focal plane.
    interval: float | None = None  # In hours.
    micrometres: float | None = None
    # For a recording that may lie in several files: which one holds each picture that exists.
    files: Mapping[Coordinates, str] = field(default_factory=dict)
    missing_files: Collection[str] = ()


def require_image(shape: Index, dtype: np.dtype) -> None:
    if dtype.kind not in "buif" or len(shape) < 2 or 0 in shape:
        raise ValueError(f"an array of {dtype} with shape {shape} is not an image")


def split_positions(series: Series, axis: str) -> list[Series]:
    """A series for each position along `axis`."""
    if axis not in series.axes:
        return [series]
    at = series.axes.index(axis)
    shape = series.array.shape
    outer = len(series.axes.rstrip("YXS")) - 1

    def one(position: int) -> Series:
        def read(index: Index) -> Array:
            picture = [slice(None)] * (len(shape) - outer - 1)
            key: tuple[Any, ...] = (*index[:at], position, *index[at:], *picture)
            return series.array[key]

        return replace(
            series,
            array=Blocks((*shape[:at], *shape[at + 1 :]), outer, read),
            axes=series.axes.replace(axis, ""),
            name="/".join(filter(None, [series.name, str(position + 1)])),
        )

    return [one(position) for position in range(shape[at])]
