"""The stage of each frame: the user's labels, or else equal spans of time."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from morphogen.data.options import MAX_STAGES
from morphogen.data.timelapse import UNLABELLED, Array, Dataset
from morphogen.errors import require_range
from morphogen.staging.decoding import viterbi
from morphogen.staging.onsets import onset_ranges

USUAL_SPANS = 5


@dataclass(frozen=True)
class Stages:
    names: Sequence[str]
    labels: list[Array]  # For each sequence; -1 where a frame has none.
    labelled: bool


def time_spans(times: Array, count: int) -> Array:
    """Which of `count` equal parts of its own recording each frame lies in."""
    step = (times[-1] - times[0]) / (len(times) - 1) if len(times) > 1 else 1
    share = (times - times[0] + step / 2) / (times[-1] - times[0] + step)
    return np.asarray(share * count, int)


def stages_of(dataset: Dataset, spans: int | None = None) -> Stages:
    """Asking for `spans` sets the labels aside, as TD-GAN's comparisons do."""
    require_range("--stages", spans, 2, MAX_STAGES)
    if spans is None and len(dataset.stage_names) > 1 and labelled_sequences(dataset).size:
        return Stages(dataset.stage_names, dataset.labels, True)
    count = spans or USUAL_SPANS
    labels = [time_spans(sequence.times, count) for sequence in dataset]
    return Stages([str(span + 1) for span in range(count)], labels, False)


def labelled_sequences(dataset: Dataset) -> Array:
    """Their indices. A subset keeps the stage names even when it has none of them."""
    return np.flatnonzero([(labels != UNLABELLED).any() for labels in dataset.labels])


def in_order(labels: Array) -> Array:
    """The labels, with as few as possible changed so that they never fall."""
    known = labels != UNLABELLED
    if (np.diff(labels[known]) >= 0).all():
        return labels
    ordered = labels.copy()
    ordered[known] = viterbi(np.eye(labels.max() + 1)[labels[known]])
    return ordered


def known_ranges(labels: Array, stages: int) -> Array:
    """The `onset_ranges` that labels allow for every stage but the first."""
    return onset_ranges(in_order(labels), stages)[1:]
