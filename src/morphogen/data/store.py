"""Stream resized frames into one uint8 array on disk, on one intensity scale."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

import numpy as np

from morphogen.data.options import MAX_FRAMES
from morphogen.data.resizing import Frame
from morphogen.data.timelapse import Array, Pixels
from morphogen.errors import MorphogenError, require

_BLOCK = 64
_GREY_TOLERANCE = 3  # Video codecs tint grey by this much.
_HEADER_BYTES = 128


class FrameStore:
    """Channels and scale are known only after the last frame, so `finish` may convert them."""

    def __init__(self, path: Path, size: int) -> None:
        self.path, self.size, self.count = path, size, 0
        self.file = path.open("w+b")
        self.file.seek(_HEADER_BYTES)
        self.blocks: list[tuple[tuple[int, ...], np.dtype]] = []
        self.ranges: list[Array] = []
        self.depths: dict[str, str] = {}  # An example file for each.
        self.channels: dict[int, str] = {}
        self.coloured = False
        self.hash = hashlib.sha256()

    def append(self, frames: Sequence[Frame], name: str) -> None:
        for start in range(0, len(frames), _BLOCK):
            block = frames[start : start + _BLOCK]
            widest = max((frame.values for frame in block), key=np.size)
            values = np.empty((len(block), *widest.shape), widest.dtype)
            for row, frame in zip(values, block, strict=True):
                row[:] = frame.values
            tolerance = _GREY_TOLERANCE if values.dtype == np.uint8 else 0
            if not self.coloured and values.shape[-1] > 1:
                self.coloured = bool(np.ptp(values, axis=-1).max() > tolerance)
            self.ranges += [frame.range for frame in block if frame.range is not None]
            self.blocks.append((values.shape, values.dtype))
            self.channels.setdefault(values.shape[-1], name)
            self.hash.update(values.data)
            self.file.write(values.data)
        self.count += len(frames)
        require(self.count <= MAX_FRAMES, f"The data has over {MAX_FRAMES:,} frames, the limit.")

    def note_depth(self, dtype: str, name: str) -> None:
        self.depths.setdefault("float32" if dtype.startswith("float") else dtype, name)
        if len(self.depths) > 1:
            found = " and ".join(f"{file} is {depth}" for depth, file in self.depths.items())
            raise MorphogenError(f"{found}, so they share no intensity scale. Convert one.")

    def finish(self, fluorescence: bool, scale: Pixels | None) -> Pixels:
        """Complete the file. `scale` is a model's, where frames must match what it learnt on."""
        require(
            len(self.channels) == 1 or 2 not in self.channels,
            " and ".join(f"{file} has {n} channels" for n, file in self.channels.items())
            + ". Choose the same ones in all with --channel.",
        )
        channels = max(self.channels) if self.coloured or fluorescence else 1
        pixels = self._scale(channels, fluorescence, scale)
        if self.ranges or set(self.channels) != {channels}:
            self._convert(pixels)
        self.file.seek(0)
        shape = (self.count, self.size, self.size, channels)
        header = {"descr": "|u1", "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(self.file, header)
        assert self.file.tell() == _HEADER_BYTES
        self.hash.update(repr((shape, list(pixels.low), list(pixels.high))).encode())
        return pixels

    def _scale(self, channels: int, fluorescence: bool, given: Pixels | None) -> Pixels:
        dtype = next(iter(self.depths))
        if not self.ranges:
            return Pixels(channels, fluorescence=fluorescence)
        if given and given.dtype == dtype and len(given.low) in (1, channels):
            return Pixels(channels, dtype, given.low, given.high, fluorescence)
        ranges = np.stack(np.broadcast_arrays(*self.ranges))
        # A rare flash or blackout does not set the scale; a steady brightening does.
        low = np.quantile(ranges[:, 0], 0.005, axis=0, method="lower")
        high = np.quantile(ranges[:, 1], 0.995, axis=0, method="higher")
        if not fluorescence:  # Scaling red, green and blue apart would change the colours.
            low, high = low.min(keepdims=True), high.max(keepdims=True)
        flat = high <= low
        margin = np.where(flat, np.maximum(np.abs(low), 1e-6), 0)
        return Pixels(
            channels, dtype, (low - margin).tolist(), (high + margin).tolist(), fluorescence
        )

    def _convert(self, pixels: Pixels) -> None:
        converted = self.path.with_suffix(".converted")
        with converted.open("wb") as target:
            target.seek(_HEADER_BYTES)
            self.file.seek(_HEADER_BYTES)
            for shape, dtype in self.blocks:
                values = _read(self.file, shape, dtype)[..., : pixels.channels]
                values = np.broadcast_to(values, (*shape[:3], pixels.channels))
                target.write((pixels.to_bytes(values) if self.ranges else values).tobytes())
        self.file.close()
        converted.replace(self.path)
        self.file = self.path.open("r+b")

    def close(self) -> None:
        self.file.close()


def _read(file: BinaryIO, shape: tuple[int, ...], dtype: np.dtype) -> Array:
    return np.frombuffer(file.read(int(np.prod(shape)) * dtype.itemsize), dtype).reshape(shape)
