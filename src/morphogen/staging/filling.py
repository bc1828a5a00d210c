"""Stages for the frames that a user's labels leave out, but imply."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from morphogen.data.timelapse import UNLABELLED, Array, Dataset

# Of the sequences with gaps. A slip in one must not change how all the others are read.
_SHARE_THAT_DECIDES = 0.75
log = logging.getLogger(__name__)


def filled(dataset: Dataset) -> Dataset:
    """The data with its labels filled in. It gains a first stage if recordings start before one."""
    names = list(dataset.stage_names)
    as_onsets = _are_onsets(dataset.labels, len(names))
    if as_onsets:
        log.info("Each stage is labelled on one frame, so those frames are taken as its onset.")
    labels = [_forward(own) if as_onsets else _between_equals(own) for own in dataset.labels]
    first = _stage_that_recordings_start_before(labels)
    if first == 0:
        names.insert(0, f"before {names[0]}")
        labels = [np.where(own == UNLABELLED, own, own + 1) for own in labels]
        log.info("The frames before the first onset are taken as the stage '%s'.", names[0])
    if first in (0, 1):
        labels = [_led_in(own) for own in labels]
    if all((new == old).all() for new, old in zip(labels, dataset.labels, strict=True)):
        return dataset
    texts = np.array([*names, ""])  # UNLABELLED is the last.
    sequences = [
        replace(sequence, stages=texts[own].tolist())
        for sequence, own in zip(dataset, labels, strict=True)
    ]
    return replace(dataset, sequences=sequences, stage_names=names)


def _has_gaps(labels: Array) -> bool:
    """Whether a frame after the first label lacks one."""
    return bool((np.maximum.accumulate(labels) != UNLABELLED)[labels == UNLABELLED].any())


def _are_onsets(labels: Sequence[Array], stage_count: int) -> bool:
    votes = []
    for own in filter(_has_gaps, labels):
        marks = own[:-1][own[:-1] != UNLABELLED]  # The last frame may be labelled as an ending.
        if len(marks) >= min(2, stage_count):
            votes.append((np.diff(marks) > 0).all())
    return bool(votes) and float(np.mean(votes)) >= _SHARE_THAT_DECIDES


def _forward(labels: Array) -> Array:
    """Each frame gets the latest label before it."""
    latest = np.maximum.accumulate(np.where(labels == UNLABELLED, 0, np.arange(len(labels))))
    return np.asarray(labels[latest])


def _between_equals(labels: Array) -> Array:
    before = _forward(labels)
    after = _forward(labels[::-1])[::-1]
    return np.where(before == after, before, UNLABELLED)


def _stage_that_recordings_start_before(labels: Sequence[Array]) -> int | None:
    """The first labelled stage, if its labels mostly begin late and then run without a break."""
    known = [(own, np.flatnonzero(own != UNLABELLED)) for own in labels if own.max() != UNLABELLED]
    if not known:
        return None
    first = min(int(own[frames[0]]) for own, frames in known)
    late = [
        frames[0] > 0 and len(frames) > 1 and np.diff(frames).max() == 1
        for own, frames in known
        if own[frames[0]] == first
    ]
    return first if np.mean(late) >= 0.5 else None


def _led_in(labels: Array) -> Array:
    """The frames before the second stage's onset are in the first stage."""
    start = int(np.argmax(labels != UNLABELLED))
    if labels[start] != 1:
        return labels
    return np.concatenate([np.zeros(start, int), labels[start:]])
