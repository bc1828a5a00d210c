"""What speaks for and against each track's being a specimen."""

from dataclasses import dataclass

import numpy as np

from morphogen.cropping.appearance import PATCH_SIZE, patches, profiles
from morphogen.cropping.keys import Keys
from morphogen.cropping.linking import Track
from morphogen.data.timelapse import Array

_ENOUGH_SIGHTINGS = 3
_PERSISTENT = 0.3  # The least share of key frames, over its span, that show a real thing.
_SURE_GLIMPSE = 0.78  # The quality that makes up for too few sightings at the very end.
_CHANGING = 0.1  # One less the correlation between two of its frames. Noise gives less.
_SAME = 0.85  # A correlation.
_WHOLE = 0.7  # Of its radius. A centre nearer to the border is that of something cut off.
_BORDER = 0.12  # Of the field's side. Burnt-in text and scale bars lie there.


@dataclass(frozen=True, eq=False)
class Traits:
    """One value for each track."""

    best: Array  # A good SPOT of it, when full-grown.
    looks: Array  # That spot's profile.
    qualities: Array
    changing: Array
    lasting: Array
    merged: Array
    whole: Array
    central: Array
    on_camera: Array  # It stays put while the field drifts, as burnt-in text and dust do.


def traits_of(keys: Keys, tracks: list[Track]) -> Traits:
    histories = [track.spots for track in tracks]
    chosen = []
    qualities = []
    for spots in histories:
        merits = spots["quality"] * np.sqrt(spots["radius"])
        leading = spots[np.argsort(-merits)[: max(1, len(spots) // 2)]]
        chosen.append(leading[len(leading) // 3])  # The very best may be a fluke.
        qualities.append(leading["quality"].mean())
    best = np.array(chosen)
    every = np.concatenate(histories)
    owners = np.repeat(np.arange(len(histories)), [len(spots) for spots in histories])
    border = _BORDER * min(keys.greys[-1].shape)
    return Traits(
        best=best,
        looks=profiles(keys, best),
        qualities=np.array(qualities),
        changing=_changes(keys, best) >= _CHANGING,
        lasting=np.array([_is_lasting(track, len(keys)) for track in tracks]),
        merged=np.array([track.merged_at is not None for track in tracks]),
        whole=np.bincount(owners, _inside(keys, every, _WHOLE * every["radius"])) > 0,
        central=_inside(keys, best, np.full(len(best), border)),
        on_camera=_on_camera(keys, best),
    )


def _inside(keys: Keys, spots: Array, margins: Array) -> Array:
    inside = np.empty(len(spots), bool)
    for key in range(len(keys)):
        seen = spots["key"] == key
        inside[seen] = keys.holds(key, spots["centre"][seen], margins[seen])
    return inside


def _on_camera(keys: Keys, spots: Array) -> Array:
    """Whether it is found again at its place in the frame, when the field has moved away."""
    radii = spots["radius"]
    in_frame = np.empty((len(spots), 2))
    own = np.empty((len(spots), PATCH_SIZE))
    for key in range(len(keys)):
        seen = spots["key"] == key
        in_frame[seen] = keys.seen_at(key, spots["centre"][seen])
        own[seen] = patches(keys, key, spots["centre"][seen], radii[seen])
    votes = np.zeros(len(spots))
    for key in range(len(keys)):
        unmoved = keys.steadied(key, in_frame)
        telling = np.linalg.norm(unmoved - spots["centre"], axis=1) > radii / 2
        with_camera = (patches(keys, key, unmoved, radii) * own).sum(1)
        with_field = (patches(keys, key, spots["centre"], radii) * own).sum(1)
        votes += telling * np.where(with_camera > np.maximum(with_field, _SAME), 1, -0.5)
    return np.asarray(votes >= 1)


def _changes(keys: Keys, spots: Array) -> Array:
    """How unlike its best sighting each place gets, in two key frames at least."""
    centres = spots["centre"]
    radii = spots["radius"]
    seen = np.stack([patches(keys, key, centres, radii) for key in range(len(keys))])
    best = seen[spots["key"], np.arange(len(spots))]
    in_view = np.stack([keys.holds(key, centres, radii) for key in range(len(keys))])
    unlikeness = np.sort((1 - (seen * best).sum(-1)) * in_view, axis=0)
    return np.asarray(unlikeness[-2 if len(keys) > 4 else -1])


def _is_lasting(track: Track, keys: int) -> bool:
    spots = track.spots
    if track.merged_at is not None:
        return True
    if len(spots) >= min(_ENOUGH_SIGHTINGS, keys / 3):
        return bool(len(spots) >= _PERSISTENT * (np.ptp(spots["key"]) + 1))
    return bool(spots["key"][-1] == keys - 1 and spots["quality"][-1] >= _SURE_GLIMPSE)
