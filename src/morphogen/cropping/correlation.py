"""The shift between two images, by cross-correlation of their detail."""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from morphogen.cropping.images import blurred, peak, pictured, sampled_quantile
from morphogen.data.timelapse import Array

# Fine detail lies between the first two scales, in pixels, and coarse detail between the last
# two. Below them is noise, and above them uneven light.
_FINEST = 1.0
_MIDDLE = 9
_COARSEST = 41
# Stronger detail is clipped, so that burnt-in text or glare cannot outvote the field.
_CLIPPED_ABOVE = 0.99
# Of the independent shifts that a frame allows, the best by chance is about 4.5 deviations high.
_CONVINCING = 5.2
_EVENED_ABOVE = 8  # Times the usual power at a wavelength. Lines and grids have far more.
_LITTLE_GROWTH = 16  # Pixels around a peak that are looked at for its centre.
_PEAK_REACH = 4  # The same, for a sharp one.
_CENTRING_ROUNDS = 4
# A sharp peak has fallen to this share at all of these offsets.
_SHARP = 0.6
_AROUND = np.array([[3, 0], [-3, 0], [0, 3], [0, -3], [2, 2], [2, -2], [-2, 2], [-2, -2]])


class Match(NamedTuple):
    shift: Array  # (x, y)
    convincing: bool


def fine_detail(image: Array) -> Array:
    """Of a grey image, in -1..1, and padded to a size that transforms quickly."""
    part = pictured(image)
    return _band(blurred(image[part], _FINEST), _MIDDLE, part, image.shape)


def coarse_detail(image: Array) -> Array:
    """It still matches where specimens have grown so much that their outlines do not."""
    part = pictured(image)
    return _band(cv2.blur(image[part], (_MIDDLE, _MIDDLE)), _COARSEST, part, image.shape)


def _band(smooth: Array, widest: int, part: tuple[slice, slice], shape: Sequence[int]) -> Array:
    band: Array = smooth - cv2.blur(smooth, (widest, widest))
    limit = sampled_quantile(np.abs(band[::2, ::2]), _CLIPPED_ABOVE) or float(np.abs(band).max())
    np.clip(band, -limit, limit, out=band)
    # The border fades, or the frame's own edges would match.
    over = min(widest, min(band.shape) // 2)
    ramp: Array = np.arange(over, dtype=np.float32) / over
    for edge in (band, band[::-1], band.T, band.T[::-1]):
        edge[:over] *= ramp[:, None]
    padded = np.zeros([cv2.getOptimalDFTSize(side) for side in shape], np.float32)
    np.multiply(band, 1 / (limit or 1), out=padded[part])
    return padded


def without(detail: Array, centres: Array, radii: Array) -> Array:
    """With specimens blanked out that move by themselves, and so say nothing of the field."""
    if not len(centres):
        return detail
    shown = np.ones_like(detail)
    for centre, radius in zip(centres.round().astype(int).tolist(), radii, strict=True):
        cv2.circle(shown, centre, round(1.3 * radius) + _MIDDLE, 0, -1)
    return np.asarray(detail * cv2.blur(shown, (_MIDDLE, _MIDDLE)))


def evened(detail: Array) -> Array:
    """With less weight on straight rims and grids, which match at many shifts."""
    spectrum: Array = cv2.dft(detail, flags=cv2.DFT_COMPLEX_OUTPUT)
    power = np.square(spectrum[..., 0]) + np.square(spectrum[..., 1])
    rings = _rings(detail.shape)
    logarithms = np.log(power + 1e-12).ravel()
    usual = np.exp(np.bincount(rings.ravel(), logarithms) / np.bincount(rings.ravel()).clip(1))
    limit = _EVENED_ABOVE * usual.astype(np.float32)[rings]
    spectrum *= (limit / np.maximum(power, limit))[..., None]
    return cv2.idft(spectrum, flags=cv2.DFT_REAL_OUTPUT | cv2.DFT_SCALE)


@functools.lru_cache(2)
def _rings(shape: tuple[int, ...]) -> Array:
    """Numbers that the frequencies of one wavelength share."""
    frequencies = np.hypot(np.fft.fftfreq(shape[0])[:, None], np.fft.fftfreq(shape[1]))
    return np.asarray(frequencies * min(shape) / 2).astype(int)


class Reference:
    """Detail that other frames' detail is measured against."""

    def __init__(self, detail: Array) -> None:
        self._spectrum = cv2.dft(detail)

    def correlation(self, detail: Array) -> Array:
        product = cv2.mulSpectrums(cv2.dft(detail), self._spectrum, 0, conjB=True)
        return cv2.idft(product, flags=cv2.DFT_REAL_OUTPUT)


def highest(correlation: Array) -> Match:
    place, height = peak(correlation)
    period = np.array(correlation.shape[::-1])
    shift = (place + period / 2) % period - period / 2
    return Match(shift, height > _CONVINCING * _deviation(correlation))


def standardised(correlation: Array) -> Array:
    return correlation / (_deviation(correlation) or 1)


def _deviation(correlation: Array) -> float:
    return cv2.norm(correlation) / math.sqrt(correlation.size)


def centred(correlation: Array, shift: Array) -> Array:
    """The correlation's centre of symmetry near a shift.

    What stays the same gives a peak there. What grows gives a ring around it, whose highest
    point is off by the growth. What lies around a sharp peak is chance, such as cells that match
    their neighbours, and must not pull it away.
    """
    if is_sharp(correlation, shift):
        return _centre_of_mass(correlation, shift)
    return symmetry(correlation, shift, _LITTLE_GROWTH)[0]


def _centre_of_mass(correlation: Array, shift: Array) -> Array:
    """Of a sharp peak. The taper moves with the estimate, so whole pixels are not favoured."""
    offsets = np.arange(-_PEAK_REACH, _PEAK_REACH + 1)
    middle = shift.round().astype(int)
    rows = correlation.take(middle[1] + offsets, 0, mode="wrap")
    near = np.square(rows.take(middle[0] + offsets, 1, mode="wrap").clip(0))
    fraction = shift - middle
    for _ in range(_CENTRING_ROUNDS):
        distances = (offsets - fraction[:, None]) / _PEAK_REACH
        across, down = np.cos(np.pi / 2 * distances.clip(-1, 1))
        mass = near * np.outer(down, across)
        fraction = np.array([mass.sum(0), mass.sum(1)]) @ offsets / mass.sum()
    return np.asarray(middle + fraction)


def symmetry(correlation: Array, shift: Array, reach: int) -> tuple[Array, float]:
    """The centre of symmetry of the values within reach of a shift, and its strength."""
    offsets = np.arange(-reach, reach + 1)
    taper = np.sqrt(np.cos(np.pi / 2 * offsets / (reach + 1)), dtype=np.float32)
    strength = 0.0
    for _ in range(_CENTRING_ROUNDS):
        middle = shift.round().astype(int)
        rows = correlation.take(middle[1] + offsets, 0, mode="wrap")
        near = rows.take(middle[0] + offsets, 1, mode="wrap") * np.outer(taper, taper)
        # Its convolution with itself peaks at twice the centre.
        doubled = cv2.filter2D(near, -1, near[::-1, ::-1], borderType=cv2.BORDER_CONSTANT)
        if not doubled.any():
            break
        place, strength = peak(doubled)
        shift = middle + (place - reach) / 2
        if np.abs(shift - middle).max() < 0.75:
            break
    return shift, strength


def is_sharp(correlation: Array, shift: Array) -> bool:
    """Whether a peak is a point, as still detail gives, and neither broad nor part of a ring."""
    x, y = (shift.round().astype(int) + np.vstack([(0, 0), _AROUND])).T
    top, *around = correlation[y % correlation.shape[0], x % correlation.shape[1]]
    return bool(top > 0 and max(around) < _SHARP * top)
