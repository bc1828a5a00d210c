"""How far the whole field has moved and turned, by cross-correlation of its fine detail."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from morphogen.cropping.images import blurred, halved, peak, sampled_quantile, vertex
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
_LARGEST_TURN = 6.0  # Degrees, as when a dish is put back by hand.
_TURN_SEARCH_SIDE = 128
_TURN_GAIN = 1.05  # A turn is believed if it raises the correlation by this factor.


class Match(NamedTuple):
    shift: Array  # (x, y)
    height: float
    convincing: bool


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

    def match(self, fine: Array) -> Match:
        product = cv2.mulSpectrums(cv2.dft(fine), self._spectrum, 0, conjB=True)
        correlation = cv2.idft(product, flags=cv2.DFT_REAL_OUTPUT)
        place, height = peak(correlation)
        chance = cv2.norm(correlation) / np.sqrt(correlation.size)
        period = np.array(correlation.shape[::-1])
        shift = (place + period / 2) % period - period / 2
        return Match(shift, height, height > _CONVINCING * chance)


def _matrix(motion: Array, shape: Sequence[int]) -> Array:
    """A motion is (x, y, degrees): a turn about the image's middle, and then a shift."""
    matrix = cv2.getRotationMatrix2D((shape[1] / 2, shape[0] / 2), float(motion[2]), 1)
    matrix[:, 2] += motion[:2]
    return matrix


def carried(places: Array, motion: Array, shape: Sequence[int]) -> Array:
    matrix = _matrix(motion, shape)
    return np.asarray(places @ matrix[:, :2].T + matrix[:, 2])


def carried_back(places: Array, motion: Array, shape: Sequence[int]) -> Array:
    matrix = _matrix(motion, shape)
    return np.asarray((places - matrix[:, 2]) @ matrix[:, :2])


def _warped(fine: Array, matrix: Array) -> Array:
    return cv2.warpAffine(fine, matrix, fine.shape[::-1], flags=cv2.INTER_CUBIC)


def measure_drift(images: Sequence[Array]) -> Array:
    """Each grey image's motion from the last, in which specimens are easiest to see.

    An image with nothing to go by is taken to lie as the next one does.
    """
    shape = images[-1].shape
    motions = np.zeros((len(images), 3))
    mean = detail(images[-1])
    for index in reversed(range(len(images) - 1)):
        fine = detail(images[index])
        motion = _motion(mean, fine, shape)
        motions[index] = motions[index + 1] if motion is None else motion
        steadied = _warped(fine, cv2.invertAffineTransform(_matrix(motions[index], shape)))
        mean = cv2.addWeighted(mean, 1 - _RENEWAL, steadied, _RENEWAL, 0)
    return motions


def _motion(reference: Array, fine: Array, shape: Sequence[int]) -> Array | None:
    straight = Reference(reference).match(fine)
    degrees = _turn(reference, fine)
    if degrees:
        turned = _warped(reference, _matrix(np.array([0, 0, degrees]), shape))
        match = Reference(turned).match(fine)
        if match.convincing and match.height > _TURN_GAIN * straight.height:
            return np.append(match.shift, degrees)
    return np.append(straight.shift, 0) if straight.convincing else None


def _turn(reference: Array, fine: Array) -> float:
    """The angle that matches best: tried widely on small copies, and refined on larger ones."""
    step = np.degrees(2 / max(fine.shape))  # It moves the border by a pixel.
    if max(fine.shape) > _TURN_SEARCH_SIDE:
        around = _turn(halved(reference), halved(fine))
        if not around and max(fine.shape) > 4 * _TURN_SEARCH_SIDE:
            return 0.0
        steps = 1
    else:
        around = 0.0
        step *= 2
        steps = int(np.ceil(_LARGEST_TURN / step))
    angles = around + step * np.arange(-steps, steps + 1)
    target = Reference(fine)
    turns = (_matrix(np.array([0, 0, angle]), fine.shape) for angle in angles)
    heights = [target.match(_warped(reference, turn)).height for turn in turns]
    best = int(np.clip(np.argmax(heights), 1, len(angles) - 2))
    degrees = angles[best] + step * np.clip(vertex(*heights[best - 1 : best + 2]), -1, 1)
    return float(degrees) if abs(degrees) > step / 4 else 0.0
