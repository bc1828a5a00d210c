"""OME-TIFF stacks that are filled frame by frame, a few hundred of them side by side."""

import math
import uuid
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from morphogen.data.recordings import Recording
from morphogen.data.timelapse import Array

_CLASSIC_TIFF_BYTES = 2**32 - 2**27  # Beyond this, with room for the tags, it takes a BigTIFF.


def stored_type(dtype: np.dtype) -> np.dtype:
    """The source's type, or the nearest that OME has."""
    if dtype.kind == "b":
        return np.dtype(np.uint8)
    if dtype == np.float16:
        return np.dtype(np.float32)
    return np.dtype(np.float64 if dtype.itemsize == 8 else dtype.newbyteorder("="))


class Stack:
    """One specimen's frames. The file is open only while it is written to."""

    def __init__(
        self, path: Path, recording: Recording, frames: Array, side: int, scale: float
    ) -> None:
        """Lay out a file for these `frames` of a recording, with pixels `scale` times as wide."""
        self.path = path
        self._recording = recording
        self._side = side
        self._scale = scale
        self._dtype = stored_type(recording.dtype)
        self._channels = recording.shape[2]
        self._planar = self._channels != 3 or recording.fluorescence
        self._lay_out(frames)

    def _lay_out(self, frames: Array) -> None:
        self.frames = frames
        self._written = 0
        metadata: dict[str, Any] = {"axes": "TCYX" if self._planar else "TYXS"}
        metadata["UUID"] = str(uuid.uuid4())  # The default would hold this machine's address.
        if self._recording.timed and len(frames) > 1:
            seconds = self._recording.times[frames] * 3600
            planes = seconds.repeat(self._channels if self._planar else 1).tolist()
            metadata["TimeIncrement"] = float(np.diff(seconds).mean())
            metadata["Plane"] = {"DeltaT": planes}
        if self._recording.micrometres:
            metadata["PhysicalSizeX"] = self._recording.micrometres * self._scale
            metadata["PhysicalSizeY"] = self._recording.micrometres * self._scale
        shape = self._shape(len(frames))
        placed = tifffile.imwrite(
            self.path,
            shape=shape,
            dtype=self._dtype,
            ome=True,
            bigtiff=math.prod(shape) * self._dtype.itemsize > _CLASSIC_TIFF_BYTES,
            photometric="minisblack" if self._planar else "rgb",
            metadata=metadata,
            returnoffset=True,
        )
        assert placed is not None
        self._start = self._end = placed[0]

    def _shape(self, length: int) -> tuple[int, ...]:
        square = (self._side, self._side)
        return (length, self._channels, *square) if self._planar else (length, *square, 3)

    def append(self, windows: list[Array]) -> None:
        """Write the next frames, each (H, W, C)."""
        with self.path.open("r+b") as file:
            file.seek(self._end)
            for window in windows:
                ordered = window.transpose(2, 0, 1) if self._planar else window
                file.write(np.ascontiguousarray(ordered, self._dtype).data)
            self._end = file.tell()
        self._written += len(windows)

    def shorten(self, frames: Array) -> None:
        """Make the file one of only those `frames` that were written, as others were damaged."""
        former = self.path.rename(self.path.with_name(f".{self.path.name}"))
        start = self._start
        count = self._written
        self._lay_out(frames)
        with former.open("rb") as source, self.path.open("r+b") as target:
            source.seek(start)
            target.seek(self._start)
            for _ in range(count):
                target.write(source.read(self._side**2 * self._channels * self._dtype.itemsize))
        former.unlink()


def read_stack(path: Path) -> Array:
    """(T, H, W, C)"""
    with tifffile.TiffFile(path) as tiff:
        series = tiff.series[0]
        frames = series.asarray()
        side = tiff.pages.first.imagewidth
        if "S" in series.axes:
            return frames.reshape(-1, side, side, 3)
        channels = dict(zip(series.axes, series.shape, strict=True)).get("C", 1)
        return frames.reshape(-1, channels, side, side).transpose(0, 2, 3, 1)
