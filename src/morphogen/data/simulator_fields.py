"""Simulated fields of view: several specimens in a dish that drifts, with their true places."""

from dataclasses import dataclass

import numpy as np

from morphogen.data.simulator_looks import KINDS, Look, bubble
from morphogen.data.timelapse import Array, TimeLapse
from morphogen.errors import MorphogenError, require_choice, require_range

_HOURS = 48
_NOISE = 0.008
_REACH = 1.8  # No specimen draws further from its centre, in radii.
_DISH = 0.47  # The dish's radius, as a share of the field's side.
_TRIES = 2000  # To place one specimen.


@dataclass(frozen=True, eq=False)
class SimulatedField:
    """A recording and its truth. Places are (x, y) in pixels."""

    recording: TimeLapse
    centres: Array  # (specimens, frames, 2)
    diameters: Array  # (specimens,), when full-grown
    shifts: Array  # (frames, 2): how far the dish has moved since the first frame


@dataclass(frozen=True, eq=False)
class _Thing:
    look: Look
    path: Array  # Its place in the dish in each frame, as complex numbers.
    radius: float
    heading: complex = 1
    tint: Array | float = 1.0


def simulate_field(
    kind: str = "embryos",
    count: int = 10,
    *,
    frames: int = 12,
    size: int = 384,
    diameter: float = 48,
    drift: float = 0.03,
    wander: float = 0.0,
    touching: bool = False,
    clutter: bool = True,
    colour: bool = False,
    bits: int = 8,
    seed: int = 0,
) -> SimulatedField:
    """Simulate one unevenly lit field of view.

    Args:
        kind: embryos, colonies, seeds or clumps.
        count: The number of specimens.
        frames: The number of frames, which span 48 hours.
        size: The field's side in pixels.
        diameter: That of the largest full-grown specimen, in pixels.
        drift: How far the dish creeps and jumps, as a share of `size`.
        wander: How far each specimen moves by itself, in diameters.
        touching: Whether each specimen lies against another.
        clutter: Whether there are a rim, scratches and bubbles.
        colour: Whether frames are RGB, with a tint for each specimen.
        bits: 8 or 16.
        seed: The seed of all randomness.

    Raises:
        MorphogenError: If a setting is out of range, or the specimens do not fit.
    """
    require_choice("kind", kind, tuple(KINDS))
    require_choice("bits", bits, (8, 16))
    require_range("frames", frames, 1, 10_000)
    require_range("size", size, 32, 4096)
    rng = np.random.default_rng(seed)
    ages = np.linspace(0, 1, frames)
    radii = diameter / 2 * rng.uniform(KINDS[kind].size_range, 1, count)
    bubble_radii = diameter / 2 * rng.uniform(0.4, 0.9, 2 if clutter else 0)
    room = wander * diameter
    places = _placed(rng, np.append(radii, bubble_radii) + room, count if touching else 0, size)

    specimens = []
    for place, radius in zip(places, radii, strict=False):
        path = place + room * _direction(rng) * ages
        tint = rng.uniform(0.4, 1, 3) if colour else 1.0
        specimens.append(_Thing(KINDS[kind].make(rng), path, radius, _direction(rng), tint))
    things = list(specimens)
    for place, radius in zip(places[count:], bubble_radii, strict=True):
        things.append(_Thing(bubble, np.full(frames, place), radius))

    shifts = _drift(rng, ages) * drift * size
    plane = np.arange(size) + 1j * np.arange(size)[:, None]
    from_middle = plane / size - (0.5 + 0.5j)
    light = 1 + 0.3 * (from_middle * _direction(rng)).real - 0.4 * np.abs(from_middle) ** 2
    scratches = [(size * complex(*rng.random(2)), _direction(rng)) for _ in range(3)]
    pixels = np.empty((frames, size, size, 3 if colour else 1), f"uint{bits}")
    for index, shift in enumerate(shifts):
        image = np.full(pixels.shape[1:], KINDS[kind].background)
        if clutter:
            image += _dish(plane - shift, scratches)[..., None]
        for thing in things:
            _draw(image, plane, thing, thing.path[index] + shift, ages[index])
        image = image * light[..., None] + rng.normal(0, _NOISE, image.shape)
        pixels[index] = (image.clip(0, 1) * (2**bits - 1)).round()

    recording = TimeLapse(f"simulated-{kind}-{seed}", pixels, ages * _HOURS)
    centres = np.array([specimen.path + shifts for specimen in specimens]).reshape(count, frames)
    return SimulatedField(recording, _as_xy(centres), 2 * radii, _as_xy(shifts))


def _as_xy(points: Array) -> Array:
    return np.stack([points.real, points.imag], -1)


def _direction(rng: np.random.Generator) -> complex:
    return complex(np.exp(2j * np.pi * rng.random()))


def _drift(rng: np.random.Generator, ages: Array) -> Array:
    """A steady creep and one jump, which together reach 1 at most."""
    creep = 0.3 * _direction(rng) * ages
    jump = 0.7 * _direction(rng) * (ages > rng.uniform(0.2, 0.8))
    return np.asarray(creep + jump)


def _placed(rng: np.random.Generator, radii: Array, touching: int, size: int) -> Array:
    """Places in the dish that do not overlap. The first `touching` of them form a cluster."""
    middle = size * (0.5 + 0.5j)
    places = np.zeros(len(radii), complex)
    for index, radius in enumerate(radii):
        gap = 0.99 if index < touching else 1.25
        for _ in range(_TRIES):
            place = middle + _DISH * size * np.sqrt(rng.random()) * _direction(rng)
            if 0 < index < touching:
                other = rng.integers(index)
                place = places[other] + (radius + radii[other]) * _direction(rng)
            inside = abs(place - middle) + 1.2 * radius < _DISH * size
            if inside and np.all(np.abs(places[:index] - place) > gap * (radii[:index] + radius)):
                break
        else:
            raise MorphogenError("The specimens do not fit. Choose fewer, or a larger size.")
        places[index] = place
    return places


def _dish(plane: Array, scratches: list[tuple[complex, complex]]) -> Array:
    """A rim with a darker table beyond it, and thin scratches."""
    size = len(plane)
    beyond = np.abs(plane - size * (0.5 + 0.5j)) - _DISH * size
    image = 0.25 * np.exp(-np.square(beyond / 2.5)) - 0.1 * np.clip(beyond / 3, 0, 1)
    for middle, heading in scratches:
        aligned = (plane - middle) / heading
        image += 0.1 * np.exp(-np.square(aligned.imag) - (aligned.real / (0.12 * size)) ** 4)
    return np.asarray(image)


def _draw(image: Array, plane: Array, thing: _Thing, centre: complex, age: float) -> None:
    reach = _REACH * thing.radius
    rows = slice(max(0, int(centre.imag - reach)), max(0, int(centre.imag + reach)))
    columns = slice(max(0, int(centre.real - reach)), max(0, int(centre.real + reach)))
    around = (plane[rows, columns] - centre) / (thing.radius * thing.heading)
    image[rows, columns] += thing.look(around, age)[..., None] * thing.tint
