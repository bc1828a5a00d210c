"""Specimens that merge, are lost, or leave the field."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.spatial import KDTree

from morphogen.cropping.following import Course
from morphogen.cropping.keys import Keys
from morphogen.cropping.linking import Track
from morphogen.cropping.plan import Incident, Specimen
from morphogen.data.timelapse import Array

MERGES = "merges"
LOST = "is lost"
LEAVES = "leaves the field"
# Distances between two centres, over the sum of the radii. Specimens that only touch have 1.
_OVERLAPPING = 0.92
_CLOSING_IN = 0.15
_AT_BORDER = 1.5  # In radii. What vanishes this close to the border has crossed it.


def incidents_in_keys(
    keys: Keys, specimens: Sequence[Specimen], tracks: Sequence[Track], courses: Sequence[Course]
) -> list[Incident]:
    merges: dict[int, tuple[int, list[int]]] = {}
    for key, one, other in sorted(_meetings(tracks, courses)):
        merges.setdefault(one, (key, []))[1].append(other)
        merges.setdefault(other, (key, []))[1].append(one)

    def incident(index: int, what: str, key: int, others: Sequence[int] = ()) -> Incident:
        partners = tuple(specimens[other] for other in dict.fromkeys(others))
        after, by = keys.indices[[key - 1, key]].tolist()
        return Incident(specimens[index], what, after, by, partners)

    found = []
    for index, course in enumerate(courses):
        missed = course.last_key + 1
        if index in merges:
            found.append(incident(index, MERGES, *merges[index]))
        elif missed < len(keys):
            ahead = 2 * course.path[missed - 1] - course.path[max(missed - 2, 0)]
            within = keys.holds(missed, ahead, _AT_BORDER * course.radii[-1])
            found.append(incident(index, LOST if within else LEAVES, missed))
    return found


def _meetings(tracks: Sequence[Track], courses: Sequence[Course]) -> Iterator[tuple[int, int, int]]:
    """A key frame, and two specimens that are one from then on."""
    if len(tracks) < 2:
        return
    numbers = {track: index for index, track in enumerate(tracks)}
    for index, track in enumerate(tracks):
        if track.merged_at is not None:
            others = [numbers[other] for other in track.merged_with if other in numbers]
            yield from ((track.merged_at, index, other) for other in others)

    reach = 3 * max(course.radii.max() for course in courses)
    for one, other in KDTree([course.path[-1] for course in courses]).query_pairs(reach):
        key = _meeting(courses[one], courses[other])
        if key is not None:
            yield key, one, other


def _meeting(one: Course, other: Course) -> int | None:
    """Two that were apart come to overlap, or one vanishes against the other."""
    both = np.flatnonzero((one.radii > 0) & (other.radii > 0))
    distances = np.linalg.norm(one.path - other.path, axis=1)[both]
    apart = distances / (one.radii + other.radii)[both]
    overlapping = apart < min(_OVERLAPPING, apart[0] - _CLOSING_IN)
    if overlapping[-1]:
        return int(both[overlapping.argmax()])
    missed = min(one.last_key, other.last_key) + 1
    if missed < len(one.path) and apart[-1] < min(1.0, apart[0] - _CLOSING_IN):
        return missed
    return None


def departures(
    specimens: Sequence[Specimen], places: Array, shape: Sequence[int]
) -> list[Incident]:
    """Those whose centre crosses the border, given places (frames, specimens, 2)."""
    outside = ((places < 0) | (places > np.array(shape[1::-1]) - 1)).any(-1)
    found = []
    for index in np.flatnonzero(outside.any(0)).tolist():
        frame = int(outside[:, index].argmax())
        what = LEAVES if frame else "starts outside the field"
        found.append(Incident(specimens[index], what, max(frame - 1, 0), frame))
    return found
