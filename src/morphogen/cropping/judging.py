"""Which tracks are specimens.

The clear ones that develop show what a specimen looks like here. Any other track must
resemble them: that keeps a dormant seed, and leaves out a bubble or a knob on the rim.
"""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from morphogen.cropping.appearance import contrasts, is_hollow, likeness, profiles
from morphogen.cropping.detection import LEAST_QUALITY
from morphogen.cropping.keys import Keys
from morphogen.cropping.linking import Track
from morphogen.cropping.traits import Traits, traits_of
from morphogen.data.timelapse import Array, evenly

_FULL_SIZE = 0.45  # Of the usual radius.
_CLEAR_QUALITY = 0.74  # Clutter in an empty field seldom keeps this up.
_QUALITY_SPREAD = 0.08  # How far below the usual quality a clear specimen's may lie.
_FAIR_PART = 0.2  # Of a field's outlines, by area and quality.
_FAINTEST = 0.08  # Of the usual contrast.
_POOR = 0.83  # A quality.
_BESIDE = 3.0  # In usual radii.
_OUTLASTING = 3  # A specimen is seen this many times as often as one of its cells.
_MOST_EXAMPLES = 3000


class Verdict(StrEnum):
    SPECIMEN = "specimen"
    FLEETING = "seen too seldom"
    CUT_OFF = "never wholly in the field"
    ON_CAMERA = "does not move with the field"
    UNLIKE = "unlike the specimens"
    STILL = "never changes, and is unlike the specimens"


@dataclass(frozen=True)
class _Likeness:
    """How closely a track must resemble a clear specimen at some time of its life."""

    cosine: float
    size: float  # As a factor.
    contrast: float  # As a factor.
    quality: float  # How much lower than the usual it may be.


_IF_CHANGING = _Likeness(cosine=0.85, size=1.6, contrast=4.0, quality=0.15)
_IF_STILL = _Likeness(cosine=0.92, size=1.35, contrast=1.8, quality=0.08)


def judge(keys: Keys, tracks: list[Track], usual_radius: float) -> list[Verdict]:
    if not tracks:
        return []
    histories = [track.spots for track in tracks]
    traits = traits_of(keys, tracks)
    possible = traits.lasting & traits.whole & ~traits.on_camera
    clear = _clear_specimens(traits, possible, usual_radius)
    accepted = clear | _resembling(keys, histories, traits, clear, possible & ~clear)
    offshoots = _offshoots(histories, traits, accepted, usual_radius)

    verdicts = np.empty(len(tracks), object)
    verdicts[:] = Verdict.UNLIKE
    verdicts[~traits.changing] = Verdict.STILL
    verdicts[~traits.whole] = Verdict.CUT_OFF
    verdicts[traits.on_camera] = Verdict.ON_CAMERA
    verdicts[~traits.lasting] = Verdict.FLEETING
    verdicts[accepted] = Verdict.SPECIMEN
    verdicts[offshoots] = Verdict.FLEETING
    return list(verdicts)


def are_like_bubbles(keys: Keys, tracks: list[Track]) -> bool:
    """Whether all are hollow and never change. Only other fields can tell what they are."""
    if not tracks:
        return False
    traits = traits_of(keys, tracks)
    return bool(np.all(is_hollow(traits.looks) & ~traits.changing))


def _offshoots(histories: list[Array], traits: Traits, accepted: Array, radius: float) -> Array:
    """Poor outlines that appear full-grown beside a specimen, for a short while: its cells."""
    counts = np.array([len(spots) for spots in histories])
    sudden = np.array([spots["radius"][0] > _FULL_SIZE * radius for spots in histories])
    centres = traits.best["centre"]
    offshoots = accepted & sudden & (traits.qualities < _POOR)
    for index in np.flatnonzero(offshoots):
        beside = np.linalg.norm(centres - centres[index], axis=1) < _BESIDE * radius
        offshoots[index] = np.any(accepted & beside & (counts > _OUTLASTING * counts[index]))
    return np.asarray(offshoots)


def _clear_specimens(traits: Traits, possible: Array, usual_radius: float) -> Array:
    radii = traits.best["radius"]
    weights = np.square((traits.qualities - LEAST_QUALITY) * radii)
    weights *= possible & (traits.qualities >= _CLEAR_QUALITY)
    if not weights.any():
        return np.zeros_like(possible)

    # Each of these narrows the choice, unless too little would be left.
    full_size = (radii >= _FULL_SIZE * usual_radius) | traits.merged
    for telling in (full_size, traits.central, traits.changing, ~is_hollow(traits.looks)):
        if weights[telling].sum() > _FAIR_PART * weights.sum():
            weights = weights * telling
    chosen = np.flatnonzero(weights)
    if not traits.changing[chosen].all():
        # Where nothing develops, only their number tells specimens from bubbles.
        alike = likeness(traits.looks[chosen], traits.looks[chosen]) > _IF_CHANGING.cosine
        company = alike.sum(1)
        weights[chosen[company < 2 * _FAIR_PART * company.max()]] = 0

    contrast = contrasts(traits.looks)
    good = traits.qualities >= _weighted_median(traits.qualities, weights) - _QUALITY_SPREAD
    visible = contrast >= _FAINTEST * _weighted_median(contrast, weights)
    return np.asarray((weights > 0) & good & visible)


def _weighted_median(values: Array, weights: Array) -> float:
    return float(np.quantile(values, 0.5, weights=weights, method="inverted_cdf"))


def _resembling(
    keys: Keys, histories: list[Array], traits: Traits, clear: Array, doubtful: Array
) -> Array:
    resembling = np.zeros_like(clear)
    if not clear.any():
        return resembling
    examples = np.concatenate([histories[index] for index in np.flatnonzero(clear)])
    examples = examples[evenly(len(examples), min(len(examples), _MOST_EXAMPLES))]
    looks = profiles(keys, examples)
    usual_quality = np.median(traits.qualities[clear])
    example_contrasts = contrasts(looks) + 1e-9
    hollow_examples = is_hollow(looks)
    for index in np.flatnonzero(doubtful):
        own = traits.looks[index : index + 1]
        needed = _IF_CHANGING if traits.changing[index] else _IF_STILL
        if traits.qualities[index] < usual_quality - needed.quality:
            continue
        size = np.abs(np.log(traits.best["radius"][index] / examples["radius"]))
        contrast = np.abs(np.log((contrasts(own) + 1e-9) / example_contrasts))
        near = (size < np.log(needed.size)) & (contrast < np.log(needed.contrast))
        near &= hollow_examples == is_hollow(own)
        resembling[index] = np.any(likeness(own, looks[near]) > needed.cosine)
    return resembling
