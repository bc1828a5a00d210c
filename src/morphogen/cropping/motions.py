"""A field's motion is (x, y, degrees): a turn about the image's middle, and then a shift."""

from collections.abc import Sequence

import cv2
import numpy as np

from morphogen.data.timelapse import Array


def _matrix(motion: Array, shape: Sequence[int]) -> Array:
    matrix = cv2.getRotationMatrix2D((shape[1] / 2, shape[0] / 2), float(motion[2]), 1)
    matrix[:, 2] += motion[:2]
    return matrix


def carried(places: Array, motion: Array, shape: Sequence[int]) -> Array:
    matrix = _matrix(motion, shape)
    return np.asarray(places @ matrix[:, :2].T + matrix[:, 2])


def carried_back(places: Array, motion: Array, shape: Sequence[int]) -> Array:
    matrix = _matrix(motion, shape)
    return np.asarray((places - matrix[:, 2]) @ matrix[:, :2])


def moved(image: Array, motion: Array, shape: Sequence[int]) -> Array:
    """`shape` is the image's before it was padded. What comes into view is 0."""
    return cv2.warpAffine(image, _matrix(motion, shape), image.shape[::-1])


def moved_back(image: Array, motion: Array, shape: Sequence[int]) -> Array:
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(image, _matrix(motion, shape), image.shape[::-1], flags=flags)


def turned(image: Array, degrees: float, shape: Sequence[int]) -> Array:
    return moved(image, np.array([0, 0, degrees]), shape) if degrees else image
