"""A frame as about 150 numbers for the specimen's colour, size, shape and texture.

None of them changes when the specimen turns or is mirrored, so a few specimens are enough to learn
from, however they lie.
"""

from collections.abc import Iterator

import numpy as np
from scipy.ndimage import gaussian_filter1d

from morphogen.ageing.region import SIDE
from morphogen.data.timelapse import Array

_FAINTEST = 0.06  # A contrast below this is as likely the background's own unevenness.
_OUTLINE = 0.2  # The specimen ends where its squared contrast falls to this share.
_SCALES = (0.7, 1.5, 3.0)  # Of the texture filters, in pixels.
_RINGS = np.linspace(0, 0.75, 4, dtype=np.float32)  # Radii, where the view's edge is at 1.
_SHADES = np.linspace(-1.4, 1.4, 8, dtype=np.float32)  # In units of the specimen's contrast.
_HARMONICS = 3  # Lopsided, elongated and three-cornered.
_AXIS = np.linspace(-1, 1, SIDE, dtype=np.float32)
_PLACES = (_AXIS + 1j * _AXIS[:, None]).ravel()  # Complex, so that a turn is a product.
# Filtering by matrix products is several times quicker than by convolution at this size.
_FILTERS = [
    [
        gaussian_filter1d(np.eye(SIDE, dtype=np.float32), scale, 0, order) * scale**order
        for order in range(3)
    ]
    for scale in _SCALES
]


def describe(relative: Array, weights: Array) -> Array:
    """Contrasts (N, C, SIDE, SIDE), and where the specimens lie -> features (N, D)."""
    count, channels = relative.shape[:2]
    pixels = relative.reshape(count, channels, -1)
    weights = weights.ravel()
    energy = np.square(pixels).mean(1)
    # The squared contrast of the specimen's own pixels, however few they are.
    typical = (np.square(energy) @ weights) / (energy @ weights + 1e-6)
    unit = (typical + _FAINTEST**2)[:, None]
    presence = weights * np.square(energy) / (np.square(energy) + np.square(_OUTLINE * unit))
    # Shapes are measured at one contrast, so that haze and exposure leave them alone.
    shade = relative.mean(1) / np.sqrt(unit)[..., None]
    offsets = _offsets_from_centre(presence, weights)
    radii = np.abs(offsets)
    outward = offsets / (radii + 1e-6)
    rings = _rings(radii) * weights
    slopes = [_slopes(shade, *filters[:2]) for filters in _FILTERS]
    edges = [np.square(slope.real) + np.square(slope.imag) for slope in slopes]
    maps = np.stack([presence, *edges, *_bends(shade), *_facings(slopes[:2], outward)], 1)
    parts = [
        _colours(pixels, presence),
        _shades(shade.reshape(count, -1), weights),
        np.sqrt(maps @ weights / weights.sum()),
        np.sqrt(maps @ rings.mT),
        shade.reshape(count, 1, -1) @ rings.mT,
        np.arcsinh(pixels @ rings.mT),
        np.sqrt(np.arcsinh(energy[:, None] @ rings.mT)),
        _asymmetries(maps[:, :3], outward, rings[:, 1:]),
    ]
    return np.concatenate([part.reshape(count, -1) for part in parts], 1)


def _colours(pixels: Array, presence: Array) -> Array:
    """The mean and spread of the specimen's brightness, and of each channel's lead on the next."""
    brightness = np.log(np.maximum(1 + pixels, 0.05))
    hues = brightness - np.roll(brightness, 1, 1) if pixels.shape[1] > 1 else brightness[:, :0]
    values = np.concatenate([brightness, hues], 1)
    a_few_pixels = 5  # So that an empty frame has no colour, rather than that of its noise.
    shares = (presence / (presence.sum(1, keepdims=True) + a_few_pixels))[..., None]
    mean = values @ shares
    return np.concatenate([mean, np.sqrt(np.square(values - mean) @ shares)], 1)


def _shades(shade: Array, weights: Array) -> Array:
    """The root of the area that is brighter than each bright shade, or darker than each dark."""
    areas = [np.clip(2 * (shade / level - 0.75), 0, 1) @ weights for level in _SHADES]
    return np.sqrt(np.stack(areas, 1) / weights.sum() + 1e-3)


def _slopes(shade: Array, smooth: Array, slope: Array) -> Array:
    gradient = smooth @ shade @ slope.T + 1j * (slope @ shade @ smooth.T)
    return np.asarray(gradient.reshape(len(shade), -1))


def _bends(shade: Array) -> Iterator[Array]:
    """At each scale, the strength of dark lines, dark spots, bright lines and bright spots."""
    for smooth, slope, bend in _FILTERS:
        across = smooth @ shade @ bend.T
        down = bend @ shade @ smooth.T
        twist = slope @ shade @ slope.T
        mean = (across + down) / 2
        gap = np.sqrt(np.square(across - mean) + np.square(twist))
        for curvature in (mean + gap, mean - gap, gap - mean, -mean - gap):  # Of the Hessian.
            yield np.square(np.maximum(curvature, 0)).reshape(len(shade), -1)


def _facings(slopes: list[Array], outward: Array) -> Iterator[Array]:
    """The strength of edges that brighten outwards, that darken outwards, and that are spokes."""
    for slope in slopes:
        turned = slope * outward.conj()
        yield np.square(np.maximum(turned.real, 0))
        yield np.square(np.minimum(turned.real, 0))
        yield np.square(turned.imag)


def _offsets_from_centre(presence: Array, weights: Array) -> Array:
    mass = presence + 0.002 * weights  # An empty frame is centred on the region.
    return np.asarray(_PLACES - (mass @ _PLACES / mass.sum(1))[:, None])


def _rings(radii: Array) -> Array:
    """Overlapping rings (N, rings, pixels), each of total weight 1."""
    rings = np.maximum(0, 1 - np.abs(radii[:, None] - _RINGS[:, None]) / _RINGS[1])
    return np.asarray(rings / rings.sum(-1, keepdims=True))


def _asymmetries(maps: Array, outward: Array, rings: Array) -> Array:
    """How unevenly each map lies around each ring."""
    wave = np.ones_like(outward)
    strengths = []
    for _ in range(_HARMONICS):
        wave = wave * outward
        cosine = (maps * wave.real[:, None]) @ rings.mT
        sine = (maps * wave.imag[:, None]) @ rings.mT
        strengths.append(np.sqrt(np.hypot(cosine, sine)))
    return np.stack(strengths, 1)
