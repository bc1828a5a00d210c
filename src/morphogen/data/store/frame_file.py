"""Stream resized frames into one uint8 array on disk."""

import hashlib
import math
import os
from pathlib import Path

import numpy as np

from morphogen.data.options import MAX_FRAMES
from morphogen.data.timelapse import Array, Pixels
from morphogen.errors import require
from morphogen.storage import patiently

FRAMES = "frames.npy"
RESIZED = "resized.bin"  # The frames before their last conversion, where that changed them.
HEADER_BYTES = 128

_GREY_TOLERANCE = 3  # Video codecs tint grey by this many of 255 levels.


class FrameFile:
    """Channels and scale are known only after the last frame, so `finish` may convert them."""

    def __init__(self, folder: Path, size: int) -> None:
        self.path = folder / FRAMES
        self.size = size
        self.count = 0
        self.file = self.path.open("w+b")
        self.file.seek(HEADER_BYTES)
        self.blocks: list[tuple[tuple[int, ...], np.dtype]] = []
        self.tint = 0.0  # The most by which a pixel's channels differ.
        self.hash = hashlib.sha256()

    def close(self) -> None:
        self.file.close()

    def append(self, block: Array) -> None:
        """Add frames (N, size, size, C)."""
        is_settled = block.dtype == np.uint8 and self.tint > _GREY_TOLERANCE
        if block.shape[-1] > 1 and not is_settled:
            channels = [block[..., channel] for channel in range(block.shape[-1])]
            spread = np.maximum.reduce(channels) - np.minimum.reduce(channels)
            self.tint = max(self.tint, float(spread.max()))
        self.blocks.append((block.shape, block.dtype))
        self.hash.update(block.data)
        self.file.write(block.data)
        self.count += len(block)
        require(self.count <= MAX_FRAMES, f"The data has over {MAX_FRAMES:,} frames, the limit.")

    def is_coloured(self, span: float) -> bool:
        """`span` is the range of values from black to white."""
        return self.tint > _GREY_TOLERANCE * span / 255

    def needs_conversion(self, pixels: Pixels) -> bool:
        return any(
            shape[-1] != pixels.channels or dtype != np.uint8 for shape, dtype in self.blocks
        )

    def finish(self, pixels: Pixels) -> str:
        """Complete the file, and return the digest of its content."""
        if self.needs_conversion(pixels):
            self._convert(pixels)
        self.file.seek(0)
        shape = (self.count, self.size, self.size, pixels.channels)
        header = {"descr": "|u1", "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(self.file, header)
        assert self.file.tell() == HEADER_BYTES
        self.file.close()
        self.hash.update(repr((shape, list(pixels.low), list(pixels.high))).encode())
        return self.hash.hexdigest()

    def _convert(self, pixels: Pixels) -> None:
        self.file.close()
        patiently(os.replace, self.path, self.path.with_name(RESIZED))
        self.file = self.path.open("w+b")
        self.file.seek(HEADER_BYTES)
        with self.path.with_name(RESIZED).open("rb") as resized:
            resized.seek(HEADER_BYTES)
            for shape, dtype in self.blocks:
                content = resized.read(math.prod(shape) * dtype.itemsize)
                values = np.frombuffer(content, dtype).reshape(shape)[..., : pixels.channels]
                values = np.broadcast_to(values, (*shape[:3], pixels.channels))
                self.file.write(
                    (values if dtype == np.uint8 else pixels.to_bytes(values)).tobytes()
                )


def map_frames(folder: Path) -> Array:
    return np.asarray(np.load(folder / FRAMES, mmap_mode="r"))
