"""How far the whole field has moved, by cross-correlation of its fine detail."""

import functools
from collections.abc import Sequence

import cv2
import numpy as np

from morphogen.cropping.images import blurred, peak, sampled_quantile
from morphogen.data.timelapse import Array

# Detail lies between these scales, in pixels: above noise, and below uneven light.
_FINEST = 1.0
_COARSEST = 9
# Stronger detail is clipped, so that burnt-in text or glare cannot outvote the field.
_CLIPPED_ABOVE = 0.99
_FADE = 8  # Pixels over which the border fades, lest the frame's own edges match.
# The highest of a million chance correlations is 5 standard deviations.
_CONVINCING = 6.0
# The reference is a running mean, in which what lies still outlasts what grows or moves.
_RENEWAL = 0.3


def detail(image: Array) -> Array:
    """A grey image's fine detail in -1..1, padded to a size that transforms quickly."""
    smooth = blurred(image, _FINEST)
    fine = smooth - cv2.blur(smooth, (_COARSEST, _COARSEST))
    limit = sampled_quantile(np.abs(fine[::2, ::2]), _CLIPPED_ABOVE) or float(np.abs(fine).max())
    np.clip(fine, -limit, limit, out=fine)
    height, width = image.shape
    padded = np.zeros((cv2.getOptimalDFTSize(height), cv2.getOptimalDFTSize(width)), np.float32)
    cv2.multiply(fine, _fading(height, width), padded[:height, :width], 1 / (limit or 1))
    return padded


@functools.lru_cache(4)
def _fading(height: int, width: int) -> Array:
    def ramp(length: int) -> Array:
        steps = np.arange(length)
        return np.clip(np.minimum(steps, steps[::-1]) / _FADE, 0, 1)

    return np.outer(ramp(height), ramp(width)).astype(np.float32)


class Reference:
    """Detail that other frames are measured against."""

    def __init__(self, fine: Array) -> None:
        self._spectrum = cv2.dft(fine)

    def shift_of(self, fine: Array) -> Array | None:
        """How far (x, y) the content has moved; None if the two have nothing in common."""
        product = cv2.mulSpectrums(cv2.dft(fine), self._spectrum, 0, conjB=True)
        correlation = cv2.idft(product, flags=cv2.DFT_REAL_OUTPUT)
        place, height = peak(correlation)
        chance = cv2.norm(correlation) / np.sqrt(correlation.size)
        if height <= _CONVINCING * chance:
            return None
        period = np.array(correlation.shape[::-1])
        return np.asarray((place + period / 2) % period - period / 2)


def moved(image: Array, shift: Array, border: int = cv2.BORDER_CONSTANT) -> Array:
    matrix = np.array([[1, 0, shift[0]], [0, 1, shift[1]]], float)
    size = (image.shape[1], image.shape[0])
    return cv2.warpAffine(image, matrix, size, borderMode=border).reshape(image.shape)


def measure_drift(images: Sequence[Array]) -> Array:
    """Each grey image's shift (x, y) from the last, where specimens are easiest to see.

    An image with nothing to go by gets NaN.
    """
    shifts = np.zeros((len(images), 2))
    mean = detail(images[-1])
    known = shifts[-1]
    for index in reversed(range(len(images) - 1)):
        fine = detail(images[index])
        shift = Reference(mean).shift_of(fine)
        shifts[index] = np.nan if shift is None else shift
        known = known if shift is None else shift
        mean = cv2.addWeighted(mean, 1 - _RENEWAL, moved(fine, -known), _RENEWAL, 0)
    return shifts
