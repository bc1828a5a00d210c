"""The specimens' size, where the user gives none: that whose outlines cover the most."""

import numpy as np

from morphogen.cropping.detection import (
    LEAST_QUALITY,
    SMALLEST_RADIUS,
    find_spots,
    without_overlaps,
)
from morphogen.cropping.images import blurred, sampled, sampled_quantile
from morphogen.cropping.keys import Keys
from morphogen.data.parallel import in_parallel
from morphogen.data.timelapse import Array

_MOST_GUESSES = 400  # For each cue and size. Enough to outvote anything else.
_BAND = 0.3  # Radii whose logarithms differ by less are of one size.
_GOOD = 0.8  # The quality of an outline that is no accident.
_PART = 0.82  # Two cues give one outline radii that are nearer than this.
_AS_GOOD = 0.07  # Qualities that differ by less.
# A vessel spans this share of the field's side at least, and what it holds is this much smaller.
_VESSEL_SHARE = 0.25
_HELD_SHARE = 0.5
_PLAIN = 2.0  # Most of a vessel is no rougher than this many times the field's quiet parts.


def size_votes(keys: Keys) -> Array:
    """Rows of a radius in source pixels and its weight."""

    def of_any_size(image: Array) -> Array:
        return find_spots(image, SMALLEST_RADIUS, np.inf, _MOST_GUESSES)

    def outlines(key: int) -> Array:
        spots = keys.searched(key, of_any_size)
        spots = spots[~_vessels(spots, keys.greys[key])]
        bands = np.floor(np.log(spots["radius"]) / (2 * _BAND))
        alike = [spots[bands == band] for band in np.unique(bands)]
        apart = [without_overlaps(some, some["quality"]) for some in alike]
        return np.concatenate([spots[:0], *apart])

    found = list(in_parallel(outlines, range(len(keys))))
    for key, spots in enumerate(found):
        spots["centre"] = keys.steadied(key, spots["centre"])
    spots = np.concatenate(found)
    spots = spots[~_parts(spots)]
    radii = spots["radius"] * keys.factor
    return np.column_stack([radii, np.square(radii * (spots["quality"] - LEAST_QUALITY))])


def _parts(spots: Array) -> Array:
    """Those within a larger outline that is, at some time, as good: cells, or a younger self."""
    parts = np.zeros(len(spots), bool)
    for whole in spots[spots["quality"] > _GOOD]:
        distances = np.hypot(*(spots["centre"] - whole["centre"]).T)
        smaller = spots["radius"] < _PART * whole["radius"]
        no_better = spots["quality"] < whole["quality"] + _AS_GOOD
        parts |= (distances < whole["radius"]) & smaller & no_better
    return parts


def elected_radius(votes: Array) -> float | None:
    if not len(votes):
        return None
    sizes = np.log(votes[:, 0])
    tried = np.arange(sizes.min(), sizes.max() + _BAND / 4, _BAND / 4)
    support = np.exp(-0.5 * np.square((tried[:, None] - sizes) / _BAND)) @ votes[:, 1]
    return float(np.exp(tried[support.argmax()]))


def _vessels(spots: Array, image: Array) -> Array:
    """Dishes and wells are large and mostly plain, and hold much smaller things."""
    vessels = np.zeros(len(spots), bool)
    large = np.flatnonzero(2 * spots["radius"] > _VESSEL_SHARE * min(image.shape))
    if not len(large):
        return vessels
    roughness = blurred(np.abs(image - blurred(image, 1.5)), 2)
    quiet = sampled_quantile(roughness, 0.25) + 0.02 * sampled_quantile(roughness, 0.999)
    steps = np.linspace(-0.6, 0.6, 15)
    for index in large:
        centre = spots["centre"][index]
        radius = spots["radius"][index]
        x, y = np.meshgrid(centre[0] + radius * steps, centre[1] + radius * steps)
        plain = np.median(sampled(roughness, x, y)) < _PLAIN * quiet
        inside = np.linalg.norm(spots["centre"] - centre, axis=1) + spots["radius"] < radius
        held = inside & (spots["radius"] < _HELD_SHARE * radius) & (spots["quality"] > _GOOD)
        vessels[index] = plain and held.any()
    return vessels
