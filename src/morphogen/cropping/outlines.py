"""Whether a place is enclosed by an outline, judged along rays from it.

A rim or a scratch has an edge on two sides only, and a gap between specimens is star-shaped.
"""

from dataclasses import dataclass

import numpy as np

from morphogen.cropping.images import sampled
from morphogen.data.timelapse import Array

_ANGLES = np.linspace(0, 2 * np.pi, 24, endpoint=False, dtype=np.float32)
_COS = np.cos(_ANGLES)
_SIN = np.sin(_ANGLES)
# An oval's logarithmic radius: its size, its offset and its stretch.
_OVAL = np.stack([np.ones_like(_COS), _COS, _SIN, np.cos(2 * _ANGLES), np.sin(2 * _ANGLES)], 1)
_OVAL_PRODUCTS = (_OVAL[:, :, None] * _OVAL[:, None]).reshape(len(_ANGLES), -1)
_HOLD = 0.3  # The guess weighs as much as this many rays.
_BLOB_REACH = np.geomspace(0.42, 2.1, 17, dtype=np.float32)  # In guessed radii.
_RING_REACH = np.geomspace(0.78, 1.28, 9, dtype=np.float32)
_RAGGED = 0.16  # A stretch of outline this far from the oval, in radii, counts half.
_CLOSED = 0.45  # Specimens in a row keep this much of their outline where they touch.
_FIT_ROUNDS = 2


@dataclass(frozen=True, eq=False)
class Outlines:
    """The ovals that fit best, in the pixels of the map."""

    centres: Array  # (N, 2)
    radii: Array  # Of a circle with the same area.
    reaches: Array  # Half of the longest axis.
    qualities: Array  # 1 for a closed oval that is equally clear all round.
    contrasts: Array  # In the map's units.


def blob_outlines(values: Array, centres: Array, radii: Array) -> Outlines:
    """Around high places of a map, where it falls most steeply."""
    rays = _rays(values, centres, radii, _BLOB_REACH)
    falls = rays[..., :-2] - rays[..., 2:]
    return _fitted(falls, _BLOB_REACH[1:-1], centres, radii)


def ring_outlines(edges: Array, centres: Array, radii: Array) -> Outlines:
    """Around places in a map of edges, where the edges face them."""
    rays = _rays(edges, centres, radii, _RING_REACH)
    facing = rays[..., 0] * _OVAL[:, 3:4] + rays[..., 1] * _OVAL[:, 4:5]
    return _fitted(facing, _RING_REACH, centres, radii)


def _rays(values: Array, centres: Array, radii: Array, reach: Array) -> Array:
    """(N, angles, steps, ...)"""
    centres = centres.astype(np.float32)
    lengths = radii.astype(np.float32)[:, None]
    x = centres[:, :1] + lengths * np.outer(_COS, reach).ravel()
    y = centres[:, 1:] + lengths * np.outer(_SIN, reach).ravel()
    return sampled(values, x, y).reshape(len(x), len(_ANGLES), len(reach), *values.shape[2:])


def _fitted(edges: Array, reach: Array, centres: Array, radii: Array) -> Outlines:
    steps = np.log(reach)
    nearness = np.exp(-np.square(steps))  # Of two equal edges, the one nearer to the guess wins.
    best = (edges * nearness).argmax(-1)
    strengths = np.take_along_axis(edges, best[..., None], -1)[..., 0].clip(0)
    contrasts = np.sort(strengths, 1)[:, 2 * len(_ANGLES) // 3]
    clarity = np.minimum(strengths / (contrasts[:, None] + 1e-20), 1)

    found = steps[best]
    fit = np.median(found, 1, keepdims=True)
    for _ in range(_FIT_ROUNDS):
        weights = clarity * _agreement(found, fit)
        oval = _weighted_oval(found, weights)
        fit = oval @ _OVAL.T
    qualities = (np.sqrt(clarity) * _agreement(found, fit)).mean(1) * _closure(clarity)

    sizes = radii * np.exp(oval[:, 0])
    stretch = np.exp(np.hypot(oval[:, 3], oval[:, 4]))
    offsets = sizes[:, None] * oval[:, 1:3]
    return Outlines(centres + offsets, sizes, sizes * stretch, qualities, contrasts)


def _closure(clarity: Array) -> Array:
    """Below 1 where the outline is open at two opposite ends, as on a stretch of a line."""
    both_ends = np.maximum(*np.split(clarity, 2, axis=1))
    sectors = (np.roll(both_ends, 1, 1) + both_ends + np.roll(both_ends, -1, 1)) / 3
    return np.asarray(np.sqrt(np.minimum(sectors.min(1) / _CLOSED, 1)))


def _agreement(found: Array, fit: Array) -> Array:
    return np.asarray(1 / (1 + np.square((found - fit) / _RAGGED)))


def _weighted_oval(found: Array, weights: Array) -> Array:
    """Least squares, held slightly towards the guessed circle where rays say nothing."""
    terms = _OVAL.shape[1]
    normal = (weights @ _OVAL_PRODUCTS).reshape(-1, terms, terms) + _HOLD * np.eye(terms)
    solution = np.linalg.solve(normal, ((weights * found) @ _OVAL)[..., None])
    return solution[..., 0].astype(np.float32)
