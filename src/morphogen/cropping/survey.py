"""Find a field's specimens and their paths in its key frames."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from morphogen.cropping.consensus import discount_movers, settle_drift
from morphogen.cropping.detection import spots_of_size
from morphogen.cropping.diameter import elected_radius, size_votes
from morphogen.cropping.following import Course, follow
from morphogen.cropping.incidents import incidents_in_keys
from morphogen.cropping.judging import Verdict, are_like_bubbles, judge
from morphogen.cropping.keys import Keys, reduction, take_keys
from morphogen.cropping.linking import Track, link
from morphogen.cropping.outgrowth import reaches
from morphogen.cropping.plan import FieldPlan, Landmarks, LeftOut, Specimen, in_keys, in_source
from morphogen.data.parallel import in_parallel
from morphogen.data.recordings import Recording
from morphogen.data.timelapse import Array, evenly

MARGIN = 1.25  # A window over its specimen. Soft edges and clear shells lie outside the outline.
_SHORT = 32  # In a recording this short, every frame is a key frame.
_KEYS = 16
_DENSER = 4  # Times as many key frames are taken while specimens outrun them.
_VOTING_FIELDS = 6
_VOTING_FRAMES = 4
_TOO_SMALL = 5  # A radius in shrunk pixels, below which the true one may have been missed.
_CLEAR = 0.8  # The quality from which something that is left out is worth naming.


def usual_radius(recordings: Sequence[Recording]) -> float | None:
    """Of the specimens, in source pixels. None if nothing has the shape of one."""
    voters = [recordings[i] for i in evenly(len(recordings), min(len(recordings), _VOTING_FIELDS))]
    for zoom in (1, 2):
        factors = [max(1, reduction(recording) // zoom) for recording in voters]
        votes = [
            size_votes(take_keys(recording, _VOTING_FRAMES, factor))
            for recording, factor in zip(voters, factors, strict=True)
        ]
        radius = elected_radius(np.concatenate(votes))
        if max(factors) == 1 or (radius and radius > _TOO_SMALL * max(factors)):
            break
    return radius


def key_count(recording: Recording) -> int:
    return len(recording) if len(recording) <= _SHORT else _KEYS


def survey(recording: Recording, radius: float, scratch: Path) -> FieldPlan:
    """Plan a field whose specimens have about this radius. Key frames are kept in `scratch`."""
    factor = reduction(recording, radius)
    radius /= factor
    count = key_count(recording)
    while True:
        keys = take_keys(recording, count, factor)
        tracks = link(keys, _spots(keys, radius), radius)
        verdicts = dict(zip(tracks, judge(keys, tracks, radius), strict=True))
        can_be_denser = len(keys) == count < len(recording)
        if not (can_be_denser and _outrun(verdicts, radius)):
            break
        count *= _DENSER

    found = {t: follow(keys, t) for t in tracks if verdicts[t] is Verdict.SPECIMEN}
    tracks = _in_reading_order(found, radius)
    courses = [found[track] for track in tracks]
    discount_movers(keys, courses)
    digits = len(str(len(tracks)))
    specimens = [
        _specimen(f"{index + 1:0{digits}d}", courses[index], reach, keys)
        for index, reach in enumerate(reaches(keys, courses))
    ]
    incidents = incidents_in_keys(keys, specimens, tracks, courses)
    left_out = _left_out(verdicts, courses, keys)
    plan = FieldPlan(recording, Landmarks.stored(keys, scratch), specimens, incidents, left_out)
    plan.like_bubbles = are_like_bubbles(keys, tracks)
    return plan


def _spots(keys: Keys, radius: float) -> list[Array]:
    find = partial(spots_of_size, radius=radius)
    searches = [partial(keys.searched, key, find) for key in range(len(keys))]
    # The drift is measured meanwhile, as that cannot be shared among threads.
    jobs: list[Callable[[], Array]] = [lambda: keys.motions, *searches]
    _, *found = in_parallel(lambda job: job(), jobs)
    settle_drift(keys, found, radius)
    for key, spots in enumerate(found):
        spots["centre"] = keys.steadied(key, spots["centre"])
    return found


def _outrun(verdicts: dict[Track, Verdict], radius: float) -> bool:
    """Whether specimens leap between key frames, or seem to come and go."""
    specimens = [track.spots for track in verdicts if verdicts[track] is Verdict.SPECIMEN]
    for spots in specimens:
        if np.any(np.linalg.norm(np.diff(spots["centre"], axis=0), axis=1) > 1.2 * radius):
            return True
    glimpses = [track.spots for track in verdicts if verdicts[track] is Verdict.FLEETING]
    clear = sum(s["quality"].max() > _CLEAR and s["radius"].max() > radius / 2 for s in glimpses)
    return bool(clear > max(len(specimens), 2))


def _in_reading_order(found: dict[Track, Course], radius: float) -> list[Track]:
    """Row by row from the top, and from left to right within a row."""
    rows = {}
    top = -np.inf
    for track in sorted(found, key=lambda track: found[track].path[-1, 1]):
        x, y = found[track].path[-1]
        top = y if y > top + radius else top
        rows[track] = (top, x)
    return sorted(rows, key=rows.__getitem__)


def _specimen(label: str, course: Course, reach: float, keys: Keys) -> Specimen:
    width = 2 * max(MARGIN * course.reach, reach) * keys.factor
    if course.moves:
        return Specimen(label, width, course.path, radius=float(course.radii.max()))
    return Specimen(label, width, on_whole_pixels(course.path, keys))


def on_whole_pixels(path: Array, keys: Keys | Landmarks) -> Array:
    """Halfway between two source pixels, the slightest drift would make a window flicker."""
    return in_keys(in_source(path, keys).round(), keys)


def _left_out(verdicts: dict[Track, Verdict], courses: list[Course], keys: Keys) -> list[LeftOut]:
    centres = np.array([course.path[-1] for course in courses]).reshape(-1, 2)
    windows = np.array([MARGIN * course.reach for course in courses])
    named = []
    for track, verdict in verdicts.items():
        spots = track.spots
        if verdict is Verdict.SPECIMEN or len(spots) < min(2, len(keys)):
            continue
        in_a_window = np.any(np.abs(centres - spots["centre"][-1]).max(1) < windows)
        if np.median(spots["quality"]) >= _CLEAR and not in_a_window:
            x, y = in_source(spots["centre"][-1], keys).round().tolist()
            named.append(LeftOut(x, y, round(2 * track.radius * keys.factor), str(verdict)))
    return named
