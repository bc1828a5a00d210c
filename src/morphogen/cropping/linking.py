"""From the spots in each key frame to a track for each thing in the field."""

from dataclasses import dataclass, field

import numpy as np
from scipy.spatial import KDTree

from morphogen.cropping.appearance import likeness, patches, profiles
from morphogen.cropping.detection import SPOT
from morphogen.cropping.keys import Keys
from morphogen.data.timelapse import Array

_RECENT = 3  # Sightings that say how large a track is now; also, key frames that count as lately.
_PART = 0.8  # Of the usual radius. Smaller spots within one specimen are its cells or patches.
_DISTINCT = 0.87  # The quality of something that is a specimen before it meets another.
_LONGEST_LEAP = 6.0  # In radii, from one key frame to the next.
_LONGEST_GAP = 2  # In key frames. Specimens that pass each other are missed for a moment.
_SAME_LOOK = 0.85
_SAME_SIZE = 1.4
_VACATED = 0.6  # A place correlates less with its former self once its specimen has gone.
_IN_VIEW = 0.5  # In radii from the border. Nearer to it, too little of a place can be compared.


@dataclass(eq=False)
class Track:
    sightings: list[np.void] = field(default_factory=list)
    merged_at: int | None = None  # The key frame from which it shares an outline.
    merged_with: list["Track"] = field(default_factory=list)

    @property
    def spots(self) -> Array:
        return np.array(self.sightings, SPOT)

    @property
    def last_key(self) -> int:
        return int(self.sightings[-1]["key"])

    @property
    def radius(self) -> float:
        radii = sorted(spot["radius"] for spot in self.sightings[-_RECENT:])
        return float(radii[len(radii) // 2])

    @property
    def standing(self) -> float:
        """From 0 for a glimpse to 1 for something long seen, which has first claim to a spot."""
        return min(len(self.sightings) / (2 * _RECENT), 1)

    def is_distinct(self, key: int) -> bool:
        """Whether it has been clearly a thing of its own, until lately."""
        clear = sum(spot["quality"] >= _DISTINCT for spot in self.sightings)
        present = key - self.last_key <= _RECENT or self.merged_at is not None
        return bool(clear >= 2 and present)


def link(keys: Keys, spots: list[Array], usual_radius: float) -> list[Track]:
    """Tracks, given each key frame's spots, which must not overlap and come best first."""
    tracks: list[Track] = []
    for key, found in enumerate(spots):
        tracks = _continued(tracks, found, key, usual_radius)
    return _with_leaps(keys, tracks)


def _continued(tracks: list[Track], spots: Array, key: int, usual_radius: float) -> list[Track]:
    """Give each spot to the track that it overlaps, however long ago that was last seen."""
    centres = np.array([track.sightings[-1]["centre"] for track in tracks]).reshape(-1, 2)
    radii = np.array([track.radius for track in tracks])
    absences = np.array([min(key - track.last_key, _RECENT) for track in tracks])
    standings = np.array([track.standing for track in tracks])
    reach = np.maximum(spots["radius"], radii.max(initial=0))
    absorbed: set[Track] = set()
    started = []
    for spot, near in zip(spots, _within(centres, spots["centre"], reach), strict=True):
        distances = np.hypot(*(centres[near] - spot["centre"]).T)
        overlapping = distances < np.maximum(radii[near], spot["radius"])
        costs = distances / usual_radius + absences[near] / _RECENT - standings[near]
        owners = [tracks[near[i]] for i in np.argsort(costs) if overlapping[i]]
        covered = [tracks[i] for i in near[distances < spot["radius"]]]
        distinct = [track for track in covered if len(covered) > 1 and track.is_distinct(key)]
        if len(distinct) > 1:
            _merge(distinct, key)
            continue
        free = [track for track in distinct or owners if track.last_key < key]
        if free:
            free[0].sightings.append(spot)
            free[0].merged_at = None
            absorbed.discard(free[0])
            parts = [t for t in covered if t.last_key < key and t.radius < spot["radius"]]
            absorbed.update(part for part in parts if part.standing <= free[0].standing)
        elif owners and spot["radius"] < _PART * usual_radius:
            owners[0].sightings[-1] = _joined(owners[0].sightings[-1], spot)
        else:
            started.append(Track([spot]))
    return [track for track in tracks if track not in absorbed] + started


def _within(centres: Array, places: Array, reach: Array) -> list[Array]:
    return [np.array(near, int) for near in KDTree(centres).query_ball_point(places, reach)]


def _merge(tracks: list[Track], key: int) -> None:
    for track in tracks:
        if track.merged_at is None:
            track.merged_at = key
            track.merged_with = [other for other in tracks if other is not track]


def _joined(spot: np.void, part: np.void) -> np.void:
    """One spot with the area of both, at their centre of mass."""
    both = np.array([spot, part], SPOT)
    areas = np.square(both["radius"])
    centre = np.average(both["centre"], axis=0, weights=areas)
    reach = np.max(np.linalg.norm(both["centre"] - centre, axis=1) + both["radius"])
    both["centre"] = centre
    both["radius"] = np.sqrt(areas.sum())
    both["reach"] = reach
    return both[0]


def _with_leaps(keys: Keys, tracks: list[Track]) -> list[Track]:
    """Join a track that ends to a like one that soon begins nearby."""
    for key in range(1, len(keys)):
        ended = [t for t in tracks if 0 < key - t.last_key <= _LONGEST_GAP and not t.merged_at]
        begun = [t for t in tracks if t.sightings[0]["key"] == key]
        if not (ended and begun):
            continue
        before = np.array([track.sightings[-1] for track in ended], SPOT)
        after = np.array([track.sightings[0] for track in begun], SPOT)
        leaps = np.linalg.norm(before["centre"][:, None] - after["centre"], axis=2)
        leaps /= before["radius"][:, None]
        possible = (leaps < _LONGEST_LEAP) & _could_be_one(keys, key, before, after)
        joined = set()
        for row, column in _shortest(leaps, possible):
            ended[row].sightings += begun[column].sightings
            ended[row].merged_at = begun[column].merged_at
            ended[row].merged_with = begun[column].merged_with
            joined.add(begun[column])
        tracks = [track for track in tracks if track not in joined]
    return tracks


def _shortest(leaps: Array, possible: Array) -> list[tuple[int, int]]:
    if not possible.any():
        return []
    from scipy.optimize import linear_sum_assignment  # Slow to import, and seldom needed.

    costs = np.square(np.where(possible, leaps, _LONGEST_LEAP))
    return [pair for pair in zip(*linear_sum_assignment(costs), strict=True) if possible[pair]]


def _could_be_one(keys: Keys, key: int, before: Array, after: Array) -> Array:
    def changed(spots: Array) -> Array:
        former = max(key - _LONGEST_GAP, 0)
        earlier = patches(keys, former, spots["centre"], spots["radius"])
        later = patches(keys, key, spots["centre"], spots["radius"])
        # What the drift carries out of view, or into it, has neither gone nor arrived.
        watched = _in_view(keys, former, spots) & _in_view(keys, key, spots)
        return np.asarray(watched & ((earlier * later).sum(1) < _VACATED))

    alike = likeness(profiles(keys, before), profiles(keys, after)) > _SAME_LOOK
    growth = np.abs(np.log(before["radius"][:, None] / after["radius"]))
    return alike & (growth < np.log(_SAME_SIZE)) & changed(before)[:, None] & changed(after)


def _in_view(keys: Keys, key: int, spots: Array) -> Array:
    return keys.holds(key, spots["centre"], _IN_VIEW * spots["radius"])
