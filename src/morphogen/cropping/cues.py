"""The ways in which a specimen can stand out, each as a map at several scales."""

from dataclasses import dataclass
from enum import IntEnum

import cv2
import numpy as np

from morphogen.cropping.images import blurred, grey, halved, sampled_quantile, shrunk
from morphogen.data.timelapse import Array

SMALLEST_SIDE = 12  # Of a level; it holds the smallest blob that is searched for.
ROUGHNESS_SPREAD = 3.0  # Pixels by which roughness reaches beyond what is rough.
# For normal noise, the lowest quarter of absolute values ends at 0.32 standard deviations.
_QUIET_SHARE = 0.25
_QUIET_DEVIATIONS = 0.32
# Compressed and drawn pictures have flat areas without any noise.
_LEAST_NOISE = 0.003


class Cue(IntEnum):
    BRIGHT = 0
    DARK = 1
    ROUGH = 2
    TINTED = 3
    OUTLINED = 4


@dataclass(frozen=True, eq=False)
class Level:
    """A cue's map, `factor` times smaller than the image. Specimens are high in it."""

    values: Array
    factor: int
    noise: float


def cue_maps(image: Array, zoom: int) -> dict[Cue, Array]:
    """Maps, `zoom` times smaller than an image (H, W, C).

    OUTLINED has two channels: edges, by their doubled angle.
    """
    full = grey(image)
    # Square roots let a faint, whole specimen count for more than a glaring speck.
    roughness = np.sqrt(np.abs(blurred(full, 0.7) - blurred(full, 1.6)))
    image = shrunk(image, zoom).astype(np.float32, copy=False)
    brightness = grey(image)
    maps = {
        Cue.BRIGHT: brightness,
        Cue.DARK: -brightness,
        Cue.ROUGH: shrunk(blurred(roughness, 1.5), zoom),
        Cue.OUTLINED: _edges(blurred(brightness, 0.7)),
    }
    if image.shape[2] > 1:
        maps[Cue.TINTED] = _tint(image, brightness)
    return maps


def _edges(image: Array) -> Array:
    """With doubled angles, both sides of a line add up, and edges in all directions cancel."""
    across = cv2.Sobel(image, cv2.CV_32F, 1, 0)
    down = cv2.Sobel(image, cv2.CV_32F, 0, 1)
    steepness = cv2.magnitude(across, down) + np.float32(1e-12)
    weight = 1 / (steepness * np.sqrt(steepness))
    return cv2.merge([(across * across - down * down) * weight, 2 * across * down * weight])


def _tint(image: Array, brightness: Array) -> Array:
    """How far each pixel's colour is from the usual one, whatever its brightness."""
    squares = np.zeros_like(brightness)
    for channel in cv2.split(image):
        excess = channel - brightness
        squares += np.square(excess - sampled_quantile(excess, 0.5))
    return np.sqrt(squares)


def pyramid(values: Array, zoom: int) -> list[Level]:
    """A map at its own size, at half of it, and so on."""
    levels: list[Level] = []
    noise = np.inf
    least = _LEAST_NOISE * (sampled_quantile(values, 0.999) - sampled_quantile(values, 0.001))
    while min(values.shape[:2]) >= SMALLEST_SIDE:
        steps = np.abs(values[::2, 2::2] - values[::2, :-2:2]) / np.float32(np.sqrt(2))
        # Noise only falls from level to level. What rises is specimens crowding together.
        noise = min(noise, sampled_quantile(steps, _QUIET_SHARE) / _QUIET_DEVIATIONS)
        levels.append(Level(values, zoom * 2 ** len(levels), max(noise, least, 1e-12)))
        values = halved(values)
    return levels
