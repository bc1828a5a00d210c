"""From a track's scattered sightings to a steady path."""

from dataclasses import dataclass
from itertools import pairwise

import cv2
import numpy as np

from morphogen.cropping.images import peak
from morphogen.cropping.keys import Keys
from morphogen.cropping.linking import Track
from morphogen.data.timelapse import Array

_GROWN = 0.8  # Of its largest radius. Sightings of this size say where its centre is.
_COMPARABLE = 0.65  # A smaller self fits anywhere within the larger, which says nothing of moving.
_POORER = 0.08  # In quality.
_SWOLLEN = 1.15
_STRAYING = 0.25  # In radii. A specimen that stays this close is cut at one place.
_FAR = 0.7  # In radii. No change of shape takes an outline so far.
_FEW = 3  # Of so few sightings, none can be outvoted.
_SLACK = 0.4  # In radii: how far from its outline's centre a specimen's pattern is searched for.
_SAME_PATTERN = 0.6  # A correlation.
_FADED = 0.3  # Of its former contrast.
_PULL = 0.05  # The weight of a sighting against that of a matched step, which is far more exact.


@dataclass(frozen=True, eq=False)
class Course:
    path: Array  # (keys, 2)
    radii: Array  # (keys,); 0 before the first sighting
    reach: float  # From the path to the specimen's furthest point.
    moves: bool
    last_key: int  # The last in which it can be made out.


def follow(keys: Keys, track: Track) -> Course:
    spots = _trusted(track.spots)
    radii = _smoothed(spots["radius"])
    radius = float(radii.max())
    grown = radii >= _GROWN * radius
    # Poor outlines may be those of a smudge that lay there before the specimen grew.
    telling = grown & _are_good(spots)
    centre = np.median(spots["centre"][telling if telling.any() else grown], axis=0)
    moves = _moves(keys, spots[_are_good(spots) & (radii >= _COMPARABLE * radius)], centre, radius)

    every_key = np.arange(len(keys))
    path = np.column_stack([np.interp(every_key, spots["key"], x) for x in spots["centre"].T])
    last_key = track.last_key
    if track.merged_at is None:
        last_key = max(last_key, _followed_on(keys, path, int(spots["key"][-1]), radius))
    moves = moves or bool(np.linalg.norm(path[-1] - spots["centre"][-1]) > radius)
    if moves:
        path = _steadied(keys, path, radius)
    else:
        path[:] = centre
    reaches = spots["reach"]
    final = min(reaches[-1], _SWOLLEN * reaches[-2:].min())
    reach = float(max(np.quantile(reaches, 0.75), final))
    return Course(path, np.interp(every_key, spots["key"], radii, left=0), reach, moves, last_key)


def _are_good(spots: Array) -> Array:
    return np.asarray(spots["quality"] >= np.quantile(spots["quality"], 0.75) - _POORER)


def _trusted(spots: Array) -> Array:
    """Without poor outlines that are suddenly larger than any before: they took in a neighbour."""
    kept = _are_good(spots)
    largest = spots["reach"][kept].max()
    for index, reach in enumerate(spots["reach"]):
        if reach < _SWOLLEN * largest:
            kept[index] = True
            largest = max(largest, reach)
    return np.asarray(spots[kept])


def _smoothed(values: Array) -> Array:
    """A running median of three, which keeps both ends."""
    padded = np.pad(values, 1, mode="edge")
    return np.asarray(np.median([padded[:-2], padded[1:-1], padded[2:]], axis=0))


def _moves(keys: Keys, spots: Array, centre: Array, radius: float) -> bool:
    offsets = np.linalg.norm(spots["centre"] - centre, axis=1)
    # A colony that grows lopsidedly stays within its final outline, and so does not move.
    excursions = np.minimum(offsets, offsets + spots["radius"] - radius)
    if len(spots) < 2 or excursions.max() < _STRAYING * radius:
        return False
    # A first or last sighting alone may be of something else, so its pattern has to confirm it.
    lasting = _smoothed(excursions)[1:-1] if len(spots) > _FEW else excursions
    if lasting.max() > _FAR * radius:
        return True
    # An outline's centre also shifts as the shape changes. So the pattern must have moved too.
    places = [np.zeros(2)]
    for before, after in pairwise(spots):
        start = before["centre"]
        found = _found_again(keys, before["key"], start, after["key"], after["centre"], radius)
        places.append(places[-1] if found is None else places[-1] + found - start)
    return bool(np.hypot(*np.ptp(places, axis=0)) > _STRAYING * radius)


def _followed_on(keys: Keys, path: Array, key: int, radius: float) -> int:
    """Go on by its pattern where its outline is no longer found. It gives the last key reached."""
    while key + 1 < len(keys):
        found = _found_again(keys, key, path[key], key + 1, path[key], radius)
        if found is None:
            break
        key += 1
        path[key:] = found
    return key


def _steadied(keys: Keys, path: Array, radius: float) -> Array:
    """The path that best agrees with the pattern's steps, held loosely to the sightings."""
    steps = np.diff(path, axis=0)
    for key in range(len(steps)):
        found = _found_again(keys, key, path[key], key + 1, path[key + 1], radius)
        if found is not None:
            steps[key] = found - path[key]
    differences = np.diff(np.eye(len(path)), axis=0)
    normal = differences.T @ differences + _PULL * np.eye(len(path))
    return np.linalg.solve(normal, differences.T @ steps + _PULL * path)


def _found_again(
    keys: Keys, key: int, centre: Array, other: int, guess: Array, radius: float
) -> Array | None:
    before = keys.seen_at(key, centre)
    near = keys.seen_at(other, guess)
    found = matched(keys.greys[key], before, keys.greys[other], near, radius)
    return None if found is None else keys.steadied(other, found)


def matched(
    before: Array, centre: Array, after: Array, guess: Array, radius: float, leeway: float = 0
) -> Array | None:
    """Where the pattern around a centre in one grey image lies in another, near a guess."""
    half = round(1.1 * radius)
    slack = int(np.ceil(_SLACK * radius + leeway))
    middle = guess.round()
    pattern = cv2.getRectSubPix(before, (2 * half + 1,) * 2, centre.tolist())
    region = cv2.getRectSubPix(after, (2 * (half + slack) + 1,) * 2, middle.tolist())
    if region.max() - region.min() <= _FADED * (pattern.max() - pattern.min()):
        return None
    level = pattern.mean()  # Large offsets would cost the correlation its precision.
    correlations = cv2.matchTemplate(region - level, pattern - level, cv2.TM_CCOEFF_NORMED)
    place, correlation = peak(correlations)
    on_border = np.abs(place - slack).max() > slack - 0.5
    return None if correlation < _SAME_PATTERN or on_border else middle + place - slack
