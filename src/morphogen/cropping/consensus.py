"""Correct the drift by what the specimens themselves show."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree

from morphogen.cropping.correlation import without
from morphogen.cropping.drift import measure_drift
from morphogen.cropping.following import Course
from morphogen.cropping.keys import Keys
from morphogen.data.timelapse import Array

_RELIABLE = 0.85  # The quality of a spot whose centre is exact enough.
_FEWEST = 5
_LEAST_MOVE = 1.0  # In pixels. Below this, the images are the better judges.
_AGREEING = 0.4  # The share of the moves that one motion of the field may leave unexplained.
_ROUNDS = 3
_LARGEST_PULL = 4.0  # In pixels.


def settle_drift(keys: Keys, spots: list[Array], radius: float) -> None:
    """Amend `keys.motions` where all spots, at their places in the frames, seem to move as one.

    That happens when a round dish is turned, as its rim looks the same; and in very noisy frames.
    """
    known = np.empty((0, 2))
    for key in reversed(range(len(keys))):
        places = spots[key]["centre"][spots[key]["quality"] > _RELIABLE]
        if len(places) < _FEWEST:
            continue
        if len(known):
            distances, nearest = KDTree(known).query(keys.steadied(key, places))
            paired = distances < 1.5 * radius
            if paired.sum() >= max(_FEWEST, len(places) / 2):
                _amend(keys, key, known[nearest[paired]], places[paired])
        known = keys.steadied(key, places)


def _amend(keys: Keys, key: int, steady: Array, seen: Array) -> None:
    height, width = keys.greys[key].shape
    middle = complex(width / 2, height / 2)
    before = steady @ np.array([1, 1j]) - middle
    after = seen @ np.array([1, 1j]) - middle
    fitting = np.ones(len(before), bool)
    for _ in range(_ROUNDS):
        turn = np.sum((after[fitting] - after[fitting].mean()) * before[fitting].conj())
        turn = np.exp(1j * np.angle(turn))
        shift = np.mean(after[fitting] - turn * before[fitting])
        misses = np.abs(after - turn * before - shift)
        fitting = misses <= 2 * np.median(misses)
    moved = np.median(np.linalg.norm(keys.seen_at(key, steady) - seen, axis=1))
    if moved > _LEAST_MOVE and np.median(misses) < _AGREEING * moved:
        keys.motions[key] = shift.real, shift.imag, -np.degrees(np.angle(turn))


def discount_movers(keys: Keys, courses: Sequence[Course]) -> None:
    """Measure the drift again without the specimens that move, for those that do not."""
    moving = np.array([course.moves for course in courses], bool)
    if moving.all() or not moving.any():
        return
    paths = np.array([course.path for course in courses])
    radii = np.array([course.radii.max() for course in courses])
    seen = [keys.seen_at(key, paths[:, key]) for key in range(len(keys))]

    def masked(key: int, detail: Array) -> Array:
        return without(detail, seen[key][moving], radii[moving])

    motions = measure_drift(keys.greys, masked)
    # Movers only ever pull the drift a little. A larger change is this measurement's failure.
    slight = np.abs(motions - keys.motions)[:, :2].max(1) < _LARGEST_PULL
    keys.motions[slight, :2] = motions[slight, :2]
    paths = np.stack([keys.steadied(key, places) for key, places in enumerate(seen)], 1)
    for course, path in zip(courses, paths, strict=True):
        course.path[:] = path if course.moves else np.median(path, 0)
