"""Which tracks are specimens.

The clear ones that develop show what a specimen looks like here. Any other track must
resemble them: that keeps a dormant seed, and leaves out a bubble or a knob on the rim.
"""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from morphogen.cropping.appearance import contrasts, is_hollow, likeness, patches, profiles
from morphogen.cropping.detection import LEAST_QUALITY
from morphogen.cropping.keys import Keys
from morphogen.cropping.linking import Track
from morphogen.data.timelapse import Array, evenly

_PERSISTENT = 0.3  # The least share of key frames, from its first on, that show a real thing.
_ENOUGH_SIGHTINGS = 3
_CHANGING = 0.1  # One less the correlation between two of its frames. Noise gives less.
_FULL_SIZE = 0.45  # Of the usual radius.
_WHOLE = 0.7  # Of its radius. A centre nearer to the border is that of something cut off.
_CLEAR_QUALITY = 0.74  # Clutter in an empty field seldom keeps this up.
_QUALITY_SPREAD = 0.08  # How far below the usual quality a clear specimen's may lie.
_FAIR_PART = 0.2
_FAINTEST = 0.08  # Of the usual contrast.
_MOST_EXAMPLES = 3000


class Verdict(StrEnum):
    SPECIMEN = "specimen"
    FLEETING = "seen too seldom"
    CUT_OFF = "never wholly in the field"
    UNLIKE = "unlike the specimens"
    STILL = "never changes, and is unlike the specimens"


@dataclass(frozen=True)
class _Likeness:
    """How closely a track must resemble a clear specimen at some time of its life."""

    cosine: float
    size: float  # As factors.
    contrast: float
    quality: float  # How much lower than the usual it may be.


_IF_CHANGING = _Likeness(cosine=0.85, size=1.5, contrast=4.0, quality=0.13)
_IF_STILL = _Likeness(cosine=0.92, size=1.35, contrast=1.8, quality=0.08)


@dataclass(frozen=True, eq=False)
class _Traits:
    """One value for each track."""

    best: Array  # Its best SPOT, when full-grown.
    looks: Array
    qualities: Array
    changes: Array


def judge(keys: Keys, tracks: list[Track], usual_radius: float) -> list[Verdict]:
    if not tracks:
        return []
    histories = [track.spots for track in tracks]
    traits = _traits(keys, histories)
    lasting = np.array([_is_lasting(spots, len(keys)) for spots in histories])
    whole = np.array([_is_ever_whole(keys, spots) for spots in histories])
    full_size = traits.best["radius"] >= _FULL_SIZE * usual_radius
    clear = _clear_specimens(traits, lasting & whole & full_size)
    accepted = clear | (lasting & whole & _resembling(keys, histories, traits, clear))

    verdicts = np.full(len(tracks), Verdict.UNLIKE, object)
    verdicts[traits.changes < _CHANGING] = Verdict.STILL
    verdicts[~whole] = Verdict.CUT_OFF
    verdicts[~lasting] = Verdict.FLEETING
    verdicts[accepted] = Verdict.SPECIMEN
    return list(verdicts)


def _traits(keys: Keys, histories: list[Array]) -> _Traits:
    best = []
    qualities = []
    for spots in histories:
        merits = spots["quality"] * np.sqrt(spots["radius"])
        leading = spots[np.argsort(-merits)[: max(1, len(spots) // 2)]]
        best.append(leading[len(leading) // 3])  # The very best may be a fluke.
        qualities.append(leading["quality"].mean())
    chosen = np.array(best)
    return _Traits(chosen, profiles(keys, chosen), np.array(qualities), _changes(keys, chosen))


def _changes(keys: Keys, spots: Array) -> Array:
    """How unlike its best sighting each place gets, in two key frames at least."""
    centres = spots["centre"]
    radii = spots["radius"]
    seen = np.stack([patches(keys, key, centres, radii) for key in range(len(keys))])
    best = seen[spots["key"], np.arange(len(spots))]
    in_view = np.stack([keys.holds(key, centres, radii / 2) for key in range(len(keys))])
    unlikeness = np.sort((1 - (seen * best).sum(-1)) * in_view, axis=0)
    return np.asarray(unlikeness[-2 if len(keys) > 4 else -1])


def _is_lasting(spots: Array, keys: int) -> bool:
    if len(spots) >= min(_ENOUGH_SIGHTINGS, keys / 3):
        return bool(len(spots) >= _PERSISTENT * (np.ptp(spots["key"]) + 1))
    # What appears only at the very end has had no time to last.
    return bool(spots["key"][-1] == keys - 1 and spots["quality"][-1] >= _CLEAR_QUALITY)


def _is_ever_whole(keys: Keys, spots: Array) -> bool:
    return any(keys.holds(spot["key"], spot["centre"], _WHOLE * spot["radius"]) for spot in spots)


def _clear_specimens(traits: _Traits, eligible: Array) -> Array:
    eligible = eligible & (traits.qualities >= _CLEAR_QUALITY)
    weights = eligible * np.square((traits.qualities - LEAST_QUALITY) * traits.best["radius"])
    if not weights.any():
        return np.zeros_like(eligible)
    changing = traits.changes >= _CHANGING
    solid = ~is_hollow(traits.looks)
    # The first kind that makes up a fair part of the field's outlines.
    kinds = (changing & solid, changing, solid, eligible)
    kind = next(kind for kind in kinds if weights[kind].sum() > _FAIR_PART * weights.sum())
    weights = weights * kind
    contrast = contrasts(traits.looks)
    good = traits.qualities >= _weighted_median(traits.qualities, weights) - _QUALITY_SPREAD
    visible = contrast >= _FAINTEST * _weighted_median(contrast, weights)
    return np.asarray(eligible & kind & good & visible)


def _weighted_median(values: Array, weights: Array) -> float:
    return float(np.quantile(values, 0.5, weights=weights, method="inverted_cdf"))


def _resembling(keys: Keys, histories: list[Array], traits: _Traits, clear: Array) -> Array:
    resembling = np.zeros_like(clear)
    if not clear.any():
        return resembling
    examples = np.concatenate([histories[index] for index in np.flatnonzero(clear)])
    examples = examples[evenly(len(examples), min(len(examples), _MOST_EXAMPLES))]
    usual_quality = np.median(traits.qualities[clear])
    looks = profiles(keys, examples)
    example_contrasts = contrasts(looks) + 1e-9
    for index in np.flatnonzero(~clear):
        own = traits.looks[index : index + 1]
        needed = _IF_CHANGING if traits.changes[index] >= _CHANGING else _IF_STILL
        if traits.qualities[index] < usual_quality - needed.quality:
            continue
        size = np.abs(np.log(traits.best["radius"][index] / examples["radius"]))
        contrast = np.abs(np.log((contrasts(own) + 1e-9) / example_contrasts))
        near = (size < np.log(needed.size)) & (contrast < np.log(needed.contrast))
        resembling[index] = np.any(likeness(own, looks[near]) > needed.cosine)
    return resembling
