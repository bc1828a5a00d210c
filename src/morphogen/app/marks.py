"""A sequence's onsets as frame numbers, and the stages that they give its frames."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from morphogen.data.timelapse import UNLABELLED, Array

_ROUNDING = 1e-9  # Tables keep ten digits of a time.


@dataclass(frozen=True)
class Mark:
    """One stage's first frame, counted from 0. It has none if it was skipped or not reached."""

    frame: int | None
    origin: Literal["placed", "accepted"] = "placed"


Marks = Sequence[Mark | None]  # One for each stage. None is a stage that is not marked yet.


def is_started(marks: Marks) -> bool:
    return any(marks)


def is_finished(marks: Marks) -> bool:
    return bool(marks) and all(marks)


def frame_at(times: Array, onset: float) -> int | None:
    """The first frame at or after `onset`. None if that is NaN or after the last frame."""
    frame = int(np.searchsorted(times, onset - _ROUNDING * abs(onset)))
    return frame if frame < len(times) else None


def marks_from_frames(labels: Sequence[str], stages: Sequence[str]) -> dict[str, Mark]:
    """The onsets that a stage for each frame implies. Gaps leave unseen stages open."""
    marks: dict[str, Mark] = {}
    for frame, stage in enumerate(labels):
        if stage and stage not in marks:
            marks[stage] = Mark(frame)
    frames = [mark.frame or 0 for mark in marks.values()]
    if frames and all(labels[min(frames) :]):
        return dict.fromkeys(stages, Mark(None)) | marks
    return marks


def frame_labels(marks: Marks, length: int) -> Array:
    """Each frame's stage, from 1, with 0 before the first. UNLABELLED where marks leave it open."""
    labels = np.zeros(length, int)
    certain_until = 0
    for stage, mark in enumerate(marks, 1):
        if mark is None:
            labels[certain_until:] = UNLABELLED
        elif mark.frame is not None:
            labels[mark.frame :] = stage
            certain_until = mark.frame + 1
    return labels


def pinned_labels(marks: Marks, length: int) -> Array:
    """Like `frame_labels`, and the frame before each onset is taken to show the stage before."""
    labels = frame_labels(marks, length)
    previous = 0
    for stage, mark in enumerate(marks, 1):
        if mark and mark.frame and labels[mark.frame - 1] == UNLABELLED:
            labels[mark.frame - 1] = previous
        if mark is None or mark.frame is not None:
            previous = stage
    return labels


def starts_in_first_stage(marked: Sequence[Marks]) -> bool:
    """Whether the first stage is the one that recordings start in, and so has no real onset."""
    return not any(len(marks) < 2 or (marks[0] and marks[0].frame) for marks in marked)


def without_stage_before(labels: Array) -> Array:
    """Labels from 0 for the first stage, for recordings that start in it."""
    return np.where(labels > 0, labels - 1, labels)


def clash(marks: Marks, stage: int) -> int | None:
    """Another stage whose onset is on the wrong side of this one's."""
    own = marks[stage]
    if own is None or own.frame is None:
        return None
    for other, mark in enumerate(marks):
        if mark and mark.frame is not None and (other - stage) * (mark.frame - own.frame) < 0:
            return other
    return None
