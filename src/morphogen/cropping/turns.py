"""By what angle a field has turned, as a dish does when it is put back by hand."""

from itertools import product

import cv2
import numpy as np

from morphogen.cropping.correlation import Reference, centred, highest
from morphogen.cropping.images import halved
from morphogen.cropping.motions import turned
from morphogen.data.timelapse import Array

_LARGEST = 6.0  # Degrees.
_STEP = 0.6
_SEARCH_SIDE = 256
_PEAKED = 1.01  # No angle is tried if the correlation falls by this factor on either side of 0.
_AGREEING = 0.5  # The share of the quarters' differences that a turn may leave unexplained.


def rough_turn(reference: Array, detail: Array) -> float:
    """The angle at which small copies of two images' detail match best."""
    while max(detail.shape) > _SEARCH_SIDE:
        reference = halved(reference)
        detail = halved(detail)
    target = Reference(detail)

    def height(degrees: float) -> float:
        return float(target.correlation(turned(reference, degrees, detail.shape)).max())

    if height(0) >= _PEAKED * max(height(-_STEP), height(_STEP)):
        return 0.0
    steps = round(_LARGEST / _STEP)
    return max((_STEP * step for step in range(-steps, steps + 1)), key=height)


def further_turn(reference: Array, detail: Array) -> float:
    """The angle that the four quarters of two nearly aligned images agree on, or 0."""
    height = detail.shape[0] // 2
    width = detail.shape[1] // 2
    places = []
    shifts = []
    for top, left in product((0, height), (0, width)):
        quarter = np.s_[top : top + height, left : left + width]
        correlation = Reference(reference[quarter]).correlation(detail[quarter])
        match = highest(correlation)
        if match.convincing:
            shifts.append(complex(*centred(correlation, match.shift)))
            # A quarter's shift is that of the place where its detail is.
            mass = cv2.moments(np.square(reference[quarter]))
            places.append(complex(left, top) + complex(mass["m10"], mass["m01"]) / mass["m00"])
    if len(places) < 4:
        return 0.0
    arms = np.array(places) - np.mean(places)
    moves = np.array(shifts) - np.mean(shifts)
    radians = float((moves * arms.conj()).imag.sum() / np.square(np.abs(arms)).sum())
    unexplained = np.linalg.norm(moves - 1j * radians * arms)
    return -float(np.degrees(radians)) if unexplained < _AGREEING * np.linalg.norm(moves) else 0.0
