"""What spots look like: whether they change, are hollow, or resemble one another."""

import numpy as np

from morphogen.cropping.keys import Keys
from morphogen.data.timelapse import Array

_STEPS = np.linspace(-1.15, 1.15, 15)
_SQUARE = _STEPS + 1j * _STEPS[:, None]
_DISC = _SQUARE[np.abs(_SQUARE) <= _STEPS[-1]]
PATCH_SIZE = len(_DISC)
_SLOPES = np.linalg.qr(np.column_stack([np.ones(len(_DISC)), _DISC.real, _DISC.imag]))[0]

_DISTANCES = np.abs(_DISC[:, None] - _DISC) / (_STEPS[1] - _STEPS[0])
_SMOOTHING = np.exp(-0.5 * np.square(_DISTANCES))  # Noise and slight shifts are no change.
_SMOOTHING /= _SMOOTHING.sum(0)

_RADII = np.linspace(0.1, 1.5, 15)
_RINGS = _RADII[:, None] * np.exp(2j * np.pi * np.arange(24) / 24)
_CORE = _RADII < 0.6
_SURROUND = _RADII > 1.25
_HOLLOW = 0.25  # A bubble's core differs from its surround by less than this share of its rim.


def patches(keys: Keys, key: int, centres: Array, radii: Array) -> Array:
    """Unit vectors whose products are correlations, whatever the light's strength and slope."""
    values = keys.around(key, centres, radii, _DISC) @ _SMOOTHING
    values -= values @ _SLOPES @ _SLOPES.T
    return np.asarray(values / (np.linalg.norm(values, axis=1, keepdims=True) + 1e-9))


def profiles(keys: Keys, spots: Array) -> Array:
    """(N, 2, rings): each ring's brightness above the surround's, and its unevenness.

    They do not depend on how a specimen is turned.
    """
    result = np.empty((len(spots), 2, len(_RADII)))
    for key in np.unique(spots["key"]):
        chosen = spots["key"] == key
        rings = keys.around(key, spots["centre"][chosen], spots["radius"][chosen], _RINGS)
        surround = np.median(rings[:, _SURROUND], axis=(1, 2))
        result[chosen, 0] = rings.mean(-1) - surround[:, None]
        result[chosen, 1] = rings.std(-1)
    return result


def contrasts(looks: Array) -> Array:
    """How much each profile stands out, inside its outline."""
    return np.asarray(np.sqrt(np.square(looks[..., ~_SURROUND]).mean((1, 2))))


def is_hollow(looks: Array) -> Array:
    standing_out = np.hypot(looks[:, 0], looks[:, 1])
    return np.asarray(np.median(standing_out[:, _CORE], 1) < _HOLLOW * standing_out.max(1))


def likeness(looks: Array, others: Array) -> Array:
    """(N, M) cosines between profiles, whatever their contrast."""
    return np.asarray(_unit(looks) @ _unit(others).T)


def _unit(looks: Array) -> Array:
    flat = looks.reshape(len(looks), 2 * len(_RADII))
    return np.asarray(flat / (np.linalg.norm(flat, axis=1, keepdims=True) + 1e-9))
