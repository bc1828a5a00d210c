"""Score every specimen against the reference: its line, its fate and its frames' ages."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import nan

import numpy as np

from morphogen.ageing.alignment import FEWEST_FRAMES, Line, frame_ages
from morphogen.ageing.course import Course, Track
from morphogen.ageing.fates import FOLLOWS, Fate, Peers, find_departure
from morphogen.ageing.fit import Fit
from morphogen.ageing.reference import Yardstick, deal_folds, held_out_courses, plainly_usual
from morphogen.data.timelapse import Array
from morphogen.errors import require

_MOST_ROUNDS = 3
# Noise and unrelated changes reach an agreement of about 0.3, since every line is tried.
_CHANCE_AGREEMENT = 0.4
_TOO_SHORT = f"a tempo needs {FEWEST_FRAMES} frames"
_NO_COURSE = "the reference specimens show no common course"
_OTHER_COURSE = "its condition does not follow the reference's course"


@dataclass(frozen=True)
class Score:
    """One specimen against a course that was learnt without it."""

    fate: Fate
    line: Line
    ages: Array
    left_frame: int = 0  # The first that is off the course, if the fate is abnormal.
    agreement: float = nan  # The correlation of its changes with the course's.
    excess: float = nan  # Its distance from the course, over a usual reference specimen's.
    reason: str = ""  # Why it is not scored.

    def withheld(self, reason: str) -> "Score":
        return replace(self, fate=Fate.NOT_SCORED, ages=self.ages * nan, reason=reason)


@dataclass(frozen=True)
class Scores:
    """The score of each track, and the ages that the reference's course covers."""

    specimens: list[Score]
    start: float
    end: float


def score(
    tracks: Sequence[Track], conditions: Array, groups: Array, reference: Array, lighting: Array
) -> Scores:
    """Score all tracks. `reference` is true for those to learn from.

    Raises:
        MorphogenError: None of those has FEWEST_FRAMES.
    """
    teachers = reference & [len(track) >= FEWEST_FRAMES for track in tracks]
    require(teachers.any(), f"The reference needs a sequence of {FEWEST_FRAMES} frames or more.")
    folds = deal_folds(groups, teachers)
    usual = teachers.copy()
    usual[teachers] = plainly_usual([tracks[index] for index in np.flatnonzero(teachers).tolist()])
    # Courses are learnt again until they come from just those specimens that keep to them.
    for _ in range(_MOST_ROUNDS):
        by_fold = held_out_courses(tracks, teachers, usual, folds, lighting)
        courses = [by_fold[fold] for fold in folds]
        fits = _fits(courses, tracks, reference)
        yardstick = Yardstick([fits[index] for index in np.flatnonzero(usual).tolist()])
        scores = _score_condition(courses, tracks, reference, fits, yardstick)
        normal = teachers.copy()
        normal[teachers] = [scores[index].fate == Fate.NORMAL for index in fits]
        if (normal == usual).all() or not normal.any():
            break
        usual = normal
    agreeing = [scores[index] for index in np.flatnonzero(normal).tolist()]
    has_course = len(agreeing) >= min(2, teachers.sum()) and _follow(agreeing)
    for name in set(conditions[~reference]):
        members = conditions == name
        fits = _fits(courses, tracks, members)
        scores |= _unless_astray(_score_condition(courses, tracks, members, fits, yardstick))
    in_order = [scores[index] for index in range(len(tracks))]
    if not has_course:
        in_order = [one.withheld(_NO_COURSE) for one in in_order]
    return Scores(in_order, courses[0].start, courses[0].end)


def _fits(courses: Sequence[Course], tracks: Sequence[Track], members: Array) -> dict[int, Fit]:
    return {
        index: Fit.of(courses[index], tracks[index])
        for index in np.flatnonzero(members).tolist()
        if len(tracks[index]) >= FEWEST_FRAMES
    }


def _follow(scores: Sequence[Score]) -> bool:
    return bool(np.median([one.agreement for one in scores]) > _CHANCE_AGREEMENT)


def _unless_astray(scores: dict[int, Score]) -> dict[int, Score]:
    """Withhold the tempos of a condition that changes, but not as the reference does."""
    normal = {index: one for index, one in scores.items() if one.fate == Fate.NORMAL}
    if not normal or _follow(list(normal.values())):
        return scores
    return scores | {index: one.withheld(_OTHER_COURSE) for index, one in normal.items()}


def _score_condition(
    courses: Sequence[Course],
    tracks: Sequence[Track],
    members: Array,
    fits: Mapping[int, Fit],
    yardstick: Yardstick,
) -> dict[int, Score]:
    following = [fit for fit in fits.values() if fit.agreement >= FOLLOWS]
    line = _usual_line(following, courses[0].start)
    excesses = [np.median(yardstick.excess(fit, line)) for fit in following]
    peers = Peers(yardstick, line, max(1.0, float(np.median(excesses or [1]))))
    scores = {}
    for index in np.flatnonzero(members).tolist():
        if index in fits:
            scores[index] = _score(fits[index], peers)
        else:
            ages = frame_ages(courses[index], tracks[index], line)
            scores[index] = Score(Fate.NOT_SCORED, line, ages, reason=_TOO_SHORT)
    return scores


def _usual_line(fits: Sequence[Fit], start: float) -> Line:
    """The median line of these specimens or, if there are none, the reference's."""
    tempo = np.median([fit.line.tempo for fit in fits] or [1])
    delay = np.median([fit.line.delay(start) for fit in fits] or [0])
    return Line(float(tempo), start + float(delay), start)


def _score(fit: Fit, peers: Peers) -> Score:
    fate, frame = find_departure(fit, peers)
    if fate == Fate.NORMAL:
        ages = frame_ages(fit.course, fit.track, fit.line)
    elif frame == 0:
        ages = np.full(len(fit.track), fit.course.start)
    else:
        # It keeps the last age that it reached.
        ages = frame_ages(fit.course, fit.track[:frame], fit.line_before(frame, peers.line))
        ages = np.pad(ages, (0, len(fit.track) - frame), "edge")
    excess = float(np.median(peers.reference.excess(fit, peers.line)))
    return Score(fate, fit.line, ages, frame, fit.agreement, excess)
