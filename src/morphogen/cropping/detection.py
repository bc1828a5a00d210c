"""Everything in one image that has the shape of a specimen, by any cue."""

import functools
from collections.abc import Iterator

import cv2
import numpy as np

from morphogen.cropping.cues import ROUGHNESS_SPREAD, Cue, Level, cue_maps, pyramid
from morphogen.cropping.images import blurred, enlarged_places
from morphogen.cropping.outlines import blob_outlines, ring_outlines
from morphogen.data.timelapse import Array

SPOT = np.dtype(
    [
        ("centre", float, 2),
        ("radius", float),
        ("reach", float),  # Half of the longest axis.
        ("quality", float),
        ("clarity", float),  # The outline's contrast, over the noise.
        ("cue", int),
        ("key", int),  # Which key frame it was seen in.
    ]
)
SMALLEST_RADIUS = 3.0
# The radii that are tried on each level of a pyramid. Together they span one doubling.
_BLOB_RADII = (3.0, 4.2)
_RING_RADII = (6.0, 7.6, 9.5)
_AMPLE_RADIUS = 5  # More pixels than this show the smallest specimen no better.
_SMALLEST = 0.25  # Of the usual radius.
_LARGEST = 2.2
_SIZE_SPREAD = 1.3  # In log radius. A part or a cluster needs a better outline than the whole.
_MOST_GUESSES = 8000  # For one cue and size: more than the densest plates hold.
_LINE_LIKE = 0.1  # Determinant over squared trace, where one curvature is 8 times the other.
LEAST_QUALITY = 0.68
_LEAST_RESPONSE = 1.3  # This and the next are in standard deviations of the noise.
_LEAST_CLARITY = 3.0
_CLEARANCE = 0.3  # A spot's centre lies this many of its radii outside a larger spot.
# Above this share of the field's side, an outline is that of the well or the dish.
_LARGEST_SHARE = 0.75


def find_spots(image: Array, smallest: float, largest: float, most: int = _MOST_GUESSES) -> Array:
    """The SPOTs in an image (H, W, C) with radii in a range. They may overlap."""
    largest = min(largest, _LARGEST_SHARE * min(image.shape[:2]) / 2)
    found = [np.empty(0, SPOT)]
    zoom = 2 ** max(0, int(np.log2(smallest / _AMPLE_RADIUS)))
    for cue, values in cue_maps(image, zoom).items():
        levels = pyramid(values, zoom)
        for index, level in enumerate(levels):
            tried = _RING_RADII if cue is Cue.OUTLINED else _BLOB_RADII
            least = 2 * smallest if cue is Cue.OUTLINED else smallest  # Small rings are blobs.
            radii = [r for r in tried if least <= r * level.factor <= largest]
            guesses = np.concatenate([np.empty((0, 3)), *_guesses(cue, level, radii, most)])
            if len(guesses):
                found.append(_outlined(cue, guesses, level, levels[max(index - 1, 0)]))
    spots = np.concatenate(found)
    inside = (spots["centre"] >= 0) & (spots["centre"] < image.shape[1::-1])
    sized = (spots["radius"] >= smallest) & (spots["radius"] <= largest)
    clear = (spots["quality"] >= LEAST_QUALITY) & (spots["clarity"] >= _LEAST_CLARITY)
    return spots[inside.all(1) & sized & clear]


def spots_of_size(image: Array, radius: float) -> Array:
    """The SPOTs around a usual radius, without overlaps, best first."""
    spots = find_spots(image, _SMALLEST * radius, _LARGEST * radius)
    usual = np.exp(-0.5 * np.square(np.log(spots["radius"] / radius) / _SIZE_SPREAD))
    return without_overlaps(spots, spots["quality"] * usual)


def _guesses(cue: Cue, level: Level, radii: list[float], most: int) -> Iterator[Array]:
    """Rows of x, y and radius, in the level's pixels."""
    for radius in radii:
        respond = _ring_response if cue is Cue.OUTLINED else _blob_response
        response = respond(level.values, radius)
        highest = cv2.dilate(response, np.ones((3, 3), np.uint8))
        rows, columns = np.nonzero(
            (response == highest) & (response > _LEAST_RESPONSE * level.noise)
        )
        strongest = np.argsort(-response[rows, columns])[:most]
        yield np.column_stack([columns, rows, np.full(len(rows), radius)])[strongest]


def _blob_response(values: Array, radius: float) -> Array:
    """The Hessian's determinant, less what lines give. It is about a disc's contrast."""
    sigma = radius / np.sqrt(2)
    smooth = blurred(values, sigma)
    across = cv2.Sobel(smooth, cv2.CV_32F, 2, 0, ksize=1)
    down = cv2.Sobel(smooth, cv2.CV_32F, 0, 2, ksize=1)
    twist = cv2.Sobel(smooth, cv2.CV_32F, 1, 1, scale=0.25)
    trace = across + down
    roundness = np.maximum(across * down - twist * twist - _LINE_LIKE * trace * trace, 0)
    return np.asarray(np.sqrt(roundness) * (trace < 0) * np.float32(3.5 * sigma**2))


def _ring_response(edges: Array, radius: float) -> Array:
    """The mean, around a circle, of the edges that face its centre."""
    responses = [
        cv2.filter2D(part, -1, kernel, borderType=cv2.BORDER_CONSTANT)
        for part, kernel in zip(cv2.split(edges), _ring_kernels(radius), strict=True)
    ]
    return np.asarray(responses[0] + responses[1])


@functools.cache
def _ring_kernels(radius: float) -> tuple[Array, Array]:
    steps = np.arange(-round(radius) - 1, round(radius) + 2)
    plane = steps + 1j * steps[:, None]
    ring = np.clip(1.2 - np.abs(np.abs(plane) - radius), 0, None)
    kernel = ring / ring.sum() * np.exp(2j * np.angle(plane))
    return kernel.real.astype(np.float32), kernel.imag.astype(np.float32)


def _outlined(cue: Cue, guesses: Array, level: Level, finer: Level) -> Array:
    zoom = level.factor / finer.factor
    centres = enlarged_places(guesses[:, :2], zoom)
    radii = guesses[:, 2] * zoom
    if cue is Cue.OUTLINED:
        outlines = ring_outlines(finer.values, centres, radii)
    else:
        outlines = blob_outlines(blurred(finer.values, 0.5 * zoom), centres, radii)
    spots = np.zeros(len(guesses), SPOT)
    spots["centre"] = enlarged_places(outlines.centres, finer.factor)
    spots["radius"] = outlines.radii * finer.factor
    spots["reach"] = outlines.reaches * finer.factor
    if cue is Cue.ROUGH:
        spots["radius"] -= ROUGHNESS_SPREAD
        spots["reach"] -= ROUGHNESS_SPREAD
    spots["quality"] = outlines.qualities
    spots["clarity"] = outlines.contrasts / level.noise
    spots["cue"] = cue
    return spots


def without_overlaps(spots: Array, merits: Array) -> Array:
    """Of spots that cover one another's centres, the one with the most merit."""
    spots = spots[np.argsort(-merits)]
    x, y = spots["centre"].T.copy()
    radii = spots["radius"].copy()
    free = np.ones(len(spots), bool)
    for index in range(len(spots)):
        if free[index]:
            rest = slice(index + 1, None)
            squares = np.square(x[rest] - x[index]) + np.square(y[rest] - y[index])
            larger = np.maximum(radii[rest], radii[index])
            smaller = np.minimum(radii[rest], radii[index])
            free[rest] &= squares > np.square(larger + _CLEARANCE * smaller)
    return spots[free]
