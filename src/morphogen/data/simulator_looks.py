"""How each kind of simulated specimen looks, as a change of brightness around its centre.

Positions are complex numbers in units of the full-grown radius, and age runs from 0 to 1.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from morphogen.data.timelapse import Array

Look = Callable[[Array, float], Array]
_SOFTNESS = 0.08  # The width of an outline.


def _disc(plane: Array, radius: float, softness: float = _SOFTNESS) -> Array:
    return np.asarray(np.clip(0.5 + (radius - np.abs(plane)) / softness, 0, 1))


def _ring(plane: Array, radius: float) -> Array:
    return np.asarray(np.exp(-np.square((np.abs(plane) - radius) / (0.6 * _SOFTNESS))))


def _scattered(rng: np.random.Generator, count: int) -> Array:
    """Points spread evenly over the unit disc, the innermost first."""
    distances = np.sqrt(np.sort(rng.random(count)))
    return np.asarray(distances * np.exp(2j * np.pi * rng.random(count)))


def _embryo(rng: np.random.Generator) -> Look:
    """A clear shell around a body that turns and lengthens. One in six dies and darkens."""
    offset = 0.15 * _scattered(rng, 1)[0]
    turns = rng.uniform(-1, 1)
    death = rng.uniform(0.3, 0.8) if rng.random() < 1 / 6 else np.inf

    def look(plane: Array, age: float) -> Array:
        shell = -0.22 * _ring(plane, 0.96) - 0.03 * _disc(plane, 0.96)
        if age >= death:
            return shell - 0.4 * _disc(plane - offset, 0.7, softness=0.4)
        body = (plane - offset) * np.exp(2j * np.pi * turns * age)
        body = body.real / (1 + 0.4 * age) + 1j * body.imag
        return shell - 0.12 * _disc(body, 0.48) - 0.15 * _ring(body - 0.1, 0.34)

    return look


def _colony(rng: np.random.Generator) -> Look:
    """A soft, bright dome that starts invisible."""
    lag = rng.uniform(0.05, 0.4)
    brightness = rng.uniform(0.15, 0.6)

    def look(plane: Array, age: float) -> Array:
        grown = np.sqrt(max(age - lag, 0) / (1 - lag))
        return np.asarray(brightness * grown * _disc(plane, 0.9 * grown, softness=0.35))

    return look


def _seed(rng: np.random.Generator) -> Look:
    """A dark oval that barely changes. Half of them put out a pale root."""
    slenderness = rng.uniform(1.3, 2.2)
    darkness = rng.uniform(0.25, 0.45)
    sprouting = rng.uniform(0.3, 0.7) if rng.random() < 0.5 else np.inf

    def look(plane: Array, age: float) -> Array:
        body = _disc(plane.real + 1j * slenderness * plane.imag, 0.95 + 0.03 * age)
        length = max(age - sprouting, 0)
        along = np.clip(plane.real, 0.9, 0.9 + length)
        root = _disc(plane - along, 0.08) * (length > 0)
        return np.asarray(0.15 * root * (1 - body) - darkness * body)

    return look


def _clump(rng: np.random.Generator) -> Look:
    """One cell that multiplies. The clump is no brighter than its background, only rougher."""
    cells = 0.85 * _scattered(rng, 45)

    def look(plane: Array, age: float) -> Array:
        present = cells[: round(len(cells) ** age)]
        nearest = np.abs(plane[..., None] - present).min(-1)
        return 0.2 * _disc(nearest, 0.08) - 0.15 * _ring(nearest, 0.15)

    return look


def bubble(plane: Array, age: float) -> Array:
    return -0.35 * _ring(plane, 0.95)


@dataclass(frozen=True)
class Kind:
    make: Callable[[np.random.Generator], Look]
    background: float
    size_range: float  # The smallest specimen's size, as a share of the largest's.


KINDS = {
    "embryos": Kind(_embryo, 0.65, 0.9),
    "colonies": Kind(_colony, 0.15, 0.55),
    "seeds": Kind(_seed, 0.65, 0.75),
    "clumps": Kind(_clump, 0.5, 0.7),
}
