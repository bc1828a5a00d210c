"""Light is shared by everything filmed at one moment, so it tells the time without any biology."""

import numpy as np
from scipy.ndimage import gaussian_filter

from morphogen.data.timelapse import Array

# In grey levels. A darker background says too little about the lamp to divide by.
_DARKEST_BACKGROUND = 16.0
_MOST_BACKGROUND_PIXELS = 400
_ROBUST_ROUNDS = 3


def _plane_terms(side: int) -> Array:
    """1, y and x of every pixel, (side * side, 3)."""
    y, x = np.meshgrid(*[np.linspace(-1, 1, side)] * 2, indexing="ij")
    return np.stack([np.ones_like(x), y, x], -1).reshape(-1, 3).astype(np.float32)


def contrast(frames: Array, background: Array) -> Array:
    """Frames (N, C, S, S) as departures from their own light: 0 is background, -1 is black.

    The light is a tilted plane in each channel, fitted to the pixels where `background` is true.
    """
    count, channels, side, _ = frames.shape
    pixels = frames.reshape(count, channels, -1)
    terms = _plane_terms(side)
    chosen = np.flatnonzero(background).tolist()
    chosen = chosen[:: 1 + len(chosen) // _MOST_BACKGROUND_PIXELS]
    light = _robust_planes(pixels[..., chosen], terms[chosen]) @ terms.T
    # A steep plane, as in a shaded well, must not blow up its dark side.
    floor = np.maximum(0.7 * light.mean(-1, keepdims=True), _DARKEST_BACKGROUND)
    relative = (pixels - light) / np.maximum(light, floor)
    return np.asarray(relative.reshape(frames.shape))


def _robust_planes(values: Array, terms: Array) -> Array:
    """Coefficients (N, C, 3) for values (N, C, P), with little weight on neighbours and dirt."""
    fitted = np.median(values, -1, keepdims=True)
    # A background on one side only leaves the tilt open, so level light is slightly preferred.
    prefer_level = np.diag([0, 0.01, 0.01]).astype(np.float32) * len(terms)
    for _ in range(_ROBUST_ROUNDS):
        misfit = np.abs(values - fitted).mean(1)
        usual = 3 * np.median(misfit, -1, keepdims=True) + 0.5
        weighted = terms.T / (1 + np.square(misfit / usual))[:, None]
        planes = np.linalg.solve(weighted @ terms + prefer_level, weighted @ values.mT).mT
        fitted = planes @ terms.T
    return np.asarray(planes)


def relit(frames: Array, rng: np.random.Generator) -> Array:
    """Frames (N, C, S, S), each as another lamp, exposure and focus might have shown it."""
    count, channels, side, _ = frames.shape
    _, y, x = _plane_terms(side).T.reshape(3, side, side)

    def spread(deviation: float, per_channel: bool = False) -> Array:
        return rng.normal(0, deviation, (count, channels if per_channel else 1, 1, 1))

    exposure = spread(0.2)
    cast = spread(0.05, per_channel=True)
    unevenness = spread(0.05) * x + spread(0.05) * y + spread(0.04) * (x**2 + y**2)
    stray_light = spread(12)
    gamma = np.exp(spread(0.1))
    softened = frames + spread(0.3) * (gaussian_filter(frames, 0.8, axes=(2, 3)) - frames)
    shown = 255 * (softened.clip(0, 255) / 255) ** gamma
    shown = shown * np.exp(exposure + cast + unevenness) + stray_light
    grain = spread(1.5) * rng.standard_normal(frames.shape, np.float32)
    return np.asarray((shown + grain).clip(0, 255), np.float32)


def misjudged(relative: Array, rng: np.random.Generator) -> Array:
    """Contrasts (N, C, S, S), as if a neighbour or a shadow had bent the fitted light."""
    side = relative.shape[-1]
    strength = np.sqrt(np.square(relative).mean((1, 2, 3)))
    planes = rng.normal(0, 0.3, (len(relative), 3)) * strength[:, None]
    error = (planes @ _plane_terms(side).T).reshape(-1, 1, side, side)
    return np.asarray(relative + error, np.float32)
