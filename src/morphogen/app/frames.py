"""The pictures that the page shows, and how much they change."""

from functools import lru_cache

import cv2
import numpy as np

from morphogen.data.recordings import Recordings, open_recordings
from morphogen.data.timelapse import Array, Dataset, as_rgb, evenly

_LOSSLESS_PIXELS = 320 * 320  # Larger frames would take too long to pack as PNG.
_JPEG_QUALITY = 95
_AUTO_PERCENTILES = (0.2, 99.8)
_SAMPLED_SIDE = 256  # Pixels along each side, which is plenty for percentiles.
_COARSE_SIDE = 24  # Averages the noise out, and keeps a cell's outline.

Picture = tuple[bytes, str]  # With its media type.


class Frames:
    """Levels are shares of the dataset's intensity scale, and may lie outside 0 to 1."""

    def __init__(self, dataset: Dataset) -> None:
        self.dataset = dataset
        self.recordings: Recordings | None = None
        self.change = lru_cache(64)(self._change)

    def open_source(self) -> None:
        """This takes seconds for a large experiment. Until then, the stored frames are shown."""
        self.recordings = open_recordings(self.dataset)

    def frame(self, sequence: int, index: int, black: float, white: float) -> Picture:
        """At the source's size. The levels are applied at its depth, so dim detail survives."""
        values = self._values(sequence, index)
        if values.dtype == np.uint8 and self.dataset.pixels.dtype == "uint8":
            table = _stretched(np.arange(256) / 255, black, white)
            return encoded(np.atleast_3d(cv2.LUT(np.ascontiguousarray(values), table)))
        return encoded(_stretched(self._shares(values), black, white))

    def levels(self, sequence: int, index: int) -> tuple[float, float]:
        """The black and white that suit one frame."""
        values = self._values(sequence, index)
        step = 1 + max(values.shape[:2]) // _SAMPLED_SIDE
        black, white = np.percentile(self._shares(values[::step, ::step]), _AUTO_PERCENTILES)
        return float(black), float(white)

    def filmstrip(self, sequence: int, count: int) -> Picture:
        """The frames in the middle of `count` equal parts, side by side."""
        length = len(self.dataset[sequence])
        middles = ((np.arange(count) + 0.5) * length / count).astype(int)
        frames = self.dataset.take(self.dataset.starts[sequence] + middles)
        return encoded(np.hstack(list(frames)))

    def thumbnail(self, sequence: int) -> Picture:
        middle = evenly(len(self.dataset[sequence]), 3)[1:2]
        return encoded(self.dataset.take(self.dataset.starts[sequence] + middle)[0])

    def _change(self, sequence: int) -> Array:
        """How much each frame differs from the one before. It needs no network, so no wait."""
        side = (_COARSE_SIDE, _COARSE_SIDE)
        frames = self.dataset[sequence].frames
        coarse = np.array([cv2.resize(f, side, interpolation=cv2.INTER_AREA) for f in frames], "f4")
        coarse = coarse.reshape(len(coarse), -1)
        coarse -= coarse.mean(1, keepdims=True)  # A lamp's flicker is no change of the specimen.
        steps = np.sqrt(np.square(np.diff(coarse, axis=0)).mean(1))
        return np.concatenate([[0], steps])

    def _values(self, sequence: int, index: int) -> Array:
        if self.recordings is None:
            return np.asarray(self.dataset[sequence].frames[index])
        return self.recordings[sequence].frame(index)

    def _shares(self, values: Array) -> Array:
        pixels = self.dataset.pixels
        if values.dtype == np.uint8:  # Stored frames are on that scale already.
            return np.asarray(values / np.float32(255))
        low, high = np.array([pixels.low, pixels.high], np.float32)
        return np.nan_to_num((values.astype(np.float32) - low) / (high - low))


def _stretched(shares: Array, black: float, white: float) -> Array:
    scaled = (shares - black) * (255 / max(white - black, 1e-6))
    return np.asarray(scaled.clip(0, 255) + 0.5, np.uint8)


def encoded(frame: Array) -> Picture:
    pixels = frame if frame.shape[-1] == 1 else cv2.cvtColor(as_rgb(frame), cv2.COLOR_RGB2BGR)
    if frame.shape[0] * frame.shape[1] <= _LOSSLESS_PIXELS:
        return cv2.imencode(".png", pixels)[1].tobytes(), "image/png"
    quality = [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY]
    return cv2.imencode(".jpg", pixels, quality)[1].tobytes(), "image/jpeg"
