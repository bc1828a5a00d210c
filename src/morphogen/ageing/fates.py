"""Whether a specimen kept to the usual course, and if not, how and when it left."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from morphogen.ageing.alignment import FEWEST_FRAMES, Line, fit_halt
from morphogen.ageing.fit import Fit, size_of
from morphogen.ageing.reference import Yardstick
from morphogen.data.timelapse import Array

FOLLOWS = 0.6  # The agreement with the course from which a specimen plainly follows it.
_STILL = 0.25  # A specimen that makes less of its expected change than this has stopped.
_DRIFTING = 0.4  # Of the expected change's size. A steady change drifts by 1.7 times its size.
# Shares of the expected change over a whole recording. Below the first a specimen has not
# started; below the second, only if its changes are mostly of another kind.
_UNSTARTED = 0.15
_BARELY_STARTED = 0.3
_BRIEF = 0.1  # Of a recording. A shorter stop is a pause, and a quicker worsening is sudden.
_LEAST_LOSS = 0.2  # Of the course's span. A specimen that lost less age may only be late.
_AGE_DOUBT = 0.03  # Of the span: how well the ages around a stop are known.
_FAR = 1.6  # Times the reference's distance from its own course, for one that also stopped.
_VERY_FAR = 3.0  # The same, for one that may have gone on.
_WORSE = 1.5  # Times its own earlier distance.
_END_OF_COURSE = 0.95  # Of its span. Anything later may be what the reference would have become.


class Fate(StrEnum):
    """What became of a specimen, as far as its looks tell."""

    NORMAL = "normal"
    DIED = "died"
    ARRESTED = "arrested"
    NEVER_STARTED = "never started"
    UNUSUAL = "unusual"
    NOT_SCORED = "not scored"


ABNORMAL = (Fate.DIED, Fate.ARRESTED, Fate.NEVER_STARTED, Fate.UNUSUAL)


@dataclass(frozen=True)
class Peers:
    """What to expect of a specimen."""

    reference: Yardstick
    line: Line  # The usual one in its condition.
    excess: float  # That condition's distance from the course, over the reference's own.


def find_departure(fit: Fit, peers: Peers) -> tuple[Fate, int]:
    """A specimen's fate and, unless that is normal, its first frame off the course."""
    excess = peers.reference.excess(fit, peers.line) / peers.excess
    if _broke_off(fit, peers.line, excess):
        return Fate.DIED if _is_sudden(fit) else Fate.UNUSUAL, fit.break_frame
    if _never_started(fit, peers.line):
        return Fate.NEVER_STARTED, 0
    halt = int(np.searchsorted(fit.track.times, fit_halt(fit.course, fit.track)))
    if _stood_still(fit, peers, halt):
        return Fate.ARRESTED, halt + 1
    far = excess > _VERY_FAR
    covered = fit.line(fit.track.times) <= fit.course.end
    if (far & covered).mean() > 0.5:
        return Fate.UNUSUAL, int(far.argmax())
    return Fate.NORMAL, 0


def _broke_off(fit: Fit, usual: Line, excess: Array) -> bool:
    """Whether it came to look like no age at all, and then developed no further."""
    frame = fit.break_frame
    later = slice(frame, None)
    before = np.median(excess[:frame])
    after = np.median(excess[later])
    worsened = np.median(fit.distances[later]) > _WORSE * np.quantile(fit.distances[:frame], 0.75)
    if after < _FAR or not worsened:
        return False
    earlier = fit.line_before(frame, usual)
    if earlier(fit.track.times[frame]) > fit.course.start + _END_OF_COURSE * fit.course.span:
        return False
    progress = fit.progress(usual, later)
    if fit.agreement >= FOLLOWS:
        progress = np.fmax(progress, fit.progress(fit.line, later))
    if np.isnan(progress):
        return bool(after > _VERY_FAR * max(before, 1))
    return bool(progress < _STILL)


def _is_sudden(fit: Fit) -> bool:
    reach = max(1, round(_BRIEF * len(fit.track) / 2))
    just_before = fit.distances[: fit.break_frame][-reach:]
    just_after = fit.distances[fit.break_frame :][:reach]
    return bool(just_after.mean() > _WORSE * just_before.mean())


def _never_started(fit: Fit, usual: Line) -> bool:
    seen, _ = fit.changes(fit.line)
    _, expected = fit.changes(usual)
    travelled = fit.agreement * size_of(seen)
    least = _UNSTARTED if fit.agreement >= FOLLOWS else _BARELY_STARTED
    return fit.is_clear(expected) and travelled < least * size_of(expected)


def _stood_still(fit: Fit, peers: Peers, halt: int) -> bool:
    """Whether it neither went on at its earlier pace, nor changed in any other way."""
    later = slice(halt, None)
    if len(fit.track[later]) < max(FEWEST_FRAMES, _BRIEF * len(fit.track)):
        return False
    earlier = fit.line_before(halt + 1, peers.line)
    stopped, due = np.minimum(earlier(fit.track.times[[halt, -1]]), fit.course.end)
    if due - stopped < _LEAST_LOSS * fit.course.span or not fit.progress(earlier, later) < _STILL:
        return False
    doubt = _AGE_DOUBT * fit.course.span
    if peers.reference.least_progress(stopped + doubt, due - doubt) < _STILL:
        return False
    # A course from few specimens can miss how another goes on, so any steady change counts.
    seen, expected = fit.changes(earlier, later)
    return _drift(seen) < _DRIFTING * size_of(expected)


def _drift(change: Array) -> float:
    """How far the second half lies from the first, less what noise alone would give."""
    first, second = np.array_split(change, 2)
    gap = np.square(second.mean(0) - first.mean(0)).sum()
    noise = np.median(np.square(np.diff(change, axis=0)).sum(1)) * 2 / len(change)
    return float(np.sqrt(max(0, gap - noise)))
