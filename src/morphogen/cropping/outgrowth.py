"""Roots, shoots and tails: what grows out of a specimen's outline, and belongs in its window."""

from collections.abc import Sequence

import cv2
import numpy as np

from morphogen.cropping.following import Course
from morphogen.cropping.images import blurred, sampled_quantile
from morphogen.cropping.keys import Keys
from morphogen.data.timelapse import Array

_FURTHEST = 5  # In radii.
# Outgrowths count if this many specimens, and this share of them, reach this much further.
_FEWEST = 2
_USUAL_SHARE = 0.15
_OUTGROWN = 1.5
_NEW = 6.0  # Times the median change, which is noise.
_BRIGHTER = 2.5  # Light and focus can make an old scratch this much clearer.
_DISTINCT = 0.2  # Of the strongest detail within the specimens.
_BAND = 0.15  # In radii. Detail is what differs from the mean this far around it.


def reaches(keys: Keys, courses: Sequence[Course]) -> list[float]:
    """How far each specimen extends, with whatever new has appeared in one piece with it."""
    own = [course.reach for course in courses]
    if len(courses) < _FEWEST:
        return own
    radius = float(np.median([course.radii.max() for course in courses]))
    height, width = keys.greys[-1].shape
    bodies = np.zeros((height, width), np.uint8)
    for course in courses:
        cv2.circle(bodies, course.path[-1].round().astype(int).tolist(), round(course.reach), 1, -1)
    _, pieces = cv2.connectedComponents(bodies | _new(keys, bodies, radius))

    centres = np.array([course.path[-1] for course in courses]).round().astype(int)
    centres = centres.clip(0, [width - 1, height - 1])
    own_pieces = pieces[centres[:, 1], centres[:, 0]]
    found = []
    for course, centre, piece in zip(courses, centres, own_pieces, strict=True):
        alone = piece and np.count_nonzero(own_pieces == piece) == 1
        limit = round(_FURTHEST * course.reach)
        corner = np.maximum(centre - limit, 0)
        rows, columns = np.nonzero(
            pieces[corner[1] : centre[1] + limit, corner[0] : centre[0] + limit] == piece
        )
        extent = np.abs(np.column_stack([columns, rows]) + corner - centre).max(initial=0)
        # What runs on and on is a shadow or a rim.
        found.append(float(extent) if alone and extent < limit - 1 else course.reach)
    outgrown = np.count_nonzero(np.array(found) > _OUTGROWN * np.array(own))
    return found if outgrown >= max(_FEWEST, _USUAL_SHARE * len(own)) else own


def _new(keys: Keys, bodies: Array, radius: float) -> Array:
    """Detail in the last key frame that the first has nothing like."""
    first = _detail(keys.greys[0], radius)
    last = _detail(keys.greys[-1], radius)
    columns, rows = np.meshgrid(np.arange(last.shape[1]), np.arange(last.shape[0]))
    places = keys.seen_at(0, np.stack([columns, rows], -1)).astype(np.float32)
    before = cv2.dilate(first, np.ones((3, 3), np.uint8))  # Slight shifts make nothing new.
    gain = last - _BRIGHTER * cv2.remap(
        before, places, np.empty(0), cv2.INTER_NEAREST, borderValue=np.inf
    )
    strongest = np.quantile(last[bodies > 0], 0.95) if bodies.any() else 0
    least = max(_NEW * sampled_quantile(last, 0.5), _DISTINCT * strongest)
    return cv2.dilate((gain > least).astype(np.uint8), np.ones((3, 3), np.uint8))


def _detail(image: Array, radius: float) -> Array:
    side = 2 * round(_BAND * radius) + 3
    return np.asarray(np.abs(blurred(image, 1) - cv2.blur(image, (side, side))))
