"""How far the whole field has moved and turned between its key frames."""

from collections.abc import Callable, Sequence

import numpy as np

from morphogen.cropping.correlation import (
    Reference,
    centred,
    coarse_detail,
    evened,
    fine_detail,
    highest,
    is_sharp,
    standardised,
    symmetry,
)
from morphogen.cropping.images import blurred, sampled_quantile
from morphogen.cropping.motions import moved, moved_back, turned
from morphogen.cropping.turns import further_turn, rough_turn
from morphogen.data.timelapse import Array

# The share of each image in the running means that the next is measured against. The coarse one
# must keep up with growth; the fine one must remember, so that errors do not add up.
_RENEWALS = (0.8, 0.3)
_TURN_GAIN = 1.2  # A rough turn is believed if it raises the fine correlation by this factor.
_TURN_ROUNDS = 3
_LEAST_TURN = 0.15  # In pixels at the border. Less is noise.
_FEWEST_FOR_STILLNESS = 4
_STILLNESS_ROUNDS = 3
_SETTLED = 0.5  # Pixels.
_LEAST_VARIANCE = 0.002  # Of detail in -1..1. Drawn pictures have none where they are empty.
_MUCH_GROWTH = 40  # Pixels around a guess within which the rings of grown outlines lie.
_UNMISTAKABLE = 7.0  # Standard deviations of a correlation that overrules the first measurement.


def measure_drift(
    images: Sequence[Array], masked: Callable[[int, Array], Array] = lambda _, detail: detail
) -> Array:
    """Each grey image's motion from the last, in which specimens are easiest to see.

    An image with nothing to go by is taken to lie as the next one does. `masked` is given
    each image's index and detail, and may blank out what is not to count.
    """
    shape = images[-1].shape
    motions = np.zeros((len(images), 3))
    fine = [masked(index, fine_detail(image)) for index, image in enumerate(images)]
    means = [masked(len(images) - 1, coarse_detail(images[-1])), fine[-1].copy()]
    for index in reversed(range(len(images) - 1)):
        details = [masked(index, coarse_detail(images[index])), fine[index]]
        motion = _motion(means, details, motions[index + 1, :2], shape)
        motions[index] = motions[index + 1] if motion is None else motion
        for mean, detail, renewal in zip(means, details, _RENEWALS, strict=True):
            steadied = moved_back(detail, motions[index], shape)
            mean += renewal * (steadied - mean) * (steadied != 0)

    for _ in range(_STILLNESS_ROUNDS if len(images) >= _FEWEST_FOR_STILLNESS else 0):
        corrections = _against_what_lies_still(
            [moved_back(*pair, shape) for pair in zip(fine, motions, strict=True)]
        )
        motions[:, :2] += corrections - corrections[-1]
        if np.abs(corrections).max() < _SETTLED:
            break
    return motions


def _motion(
    means: list[Array], details: list[Array], usual: Array, shape: Sequence[int]
) -> Array | None:
    """Coarse and fine detail together find the match, and the fine alone places it."""
    reference = evened(means[1])

    def correlation(mean: Array, detail: Array, degrees: float) -> Array:
        return standardised(Reference(turned(mean, degrees, shape)).correlation(detail))

    sharp = correlation(reference, details[1], 0)
    degrees = rough_turn(means[0] + means[1], details[0] + details[1])
    if degrees:
        sharper = correlation(reference, details[1], degrees)
        if sharper.max() > max(_TURN_GAIN * sharp.max(), _UNMISTAKABLE):
            sharp = sharper
        else:
            degrees = 0
    shift = _shift(sharp, correlation(means[0], details[0], degrees), usual)
    if shift is None:
        return None

    motion = np.append(shift, degrees)
    pixels_per_degree = np.radians(max(shape) / 2)
    for _ in range(_TURN_ROUNDS):
        further = further_turn(moved(reference, motion, shape), details[1])
        if abs(further) * pixels_per_degree < _LEAST_TURN:
            break
        motion[2] += further
    if motion[2] != degrees:
        sharp = correlation(reference, details[1], motion[2])
    motion[:2] = centred(sharp, motion[:2])
    return motion


def _shift(fine: Array, coarse: Array, usual: Array) -> Array | None:
    """From two correlations, and the shift that is to be expected."""
    both = fine + coarse
    match = highest(both)
    sharpest = highest(fine).shift
    agreeing = np.abs(match.shift - sharpest).max() < 2
    if agreeing and fine.max() > _UNMISTAKABLE and is_sharp(fine, sharpest):
        return match.shift
    if not (match.convincing or highest(coarse).convincing):
        return None
    guesses = (match.shift, highest(coarse).shift, usual)
    centres = [symmetry(both, guess, _MUCH_GROWTH) for guess in guesses]
    return max(centres, key=lambda centre: centre[1])[0]


def _against_what_lies_still(details: list[Array]) -> Array:
    """Further shifts of nearly aligned images, by the dust, scratches and rims that all share.

    Each place counts by how little it varies, so specimens that change or move drop out.
    """
    counts = np.full_like(details[0], 1e-6)
    total = np.zeros_like(counts)
    squares = np.zeros_like(counts)
    for detail in details:
        counts += detail != 0
        total += detail
        squares += np.square(detail)
    variance = blurred(squares / counts - np.square(total / counts), 3).clip(0)
    quiet = sampled_quantile(variance, 0.5) + _LEAST_VARIANCE
    weights = quiet / (variance + quiet)
    corrections = np.zeros((len(details), 2))
    for index, detail in enumerate(details):
        others = Reference(evened((total - detail) * weights))
        correlation = standardised(others.correlation(detail * np.sqrt(weights)))
        shift = highest(correlation).shift
        if correlation.max() > _UNMISTAKABLE and is_sharp(correlation, shift):
            corrections[index] = centred(correlation, shift)
    return corrections
