"""What was found in DATA, in words."""

import logging
import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from morphogen.data.layouts import natural
from morphogen.data.timelapse import Dataset

_NAMES_SHOWN = 12
_VALUES_SHOWN = 6
log = logging.getLogger(__name__)


def shortened(note: str) -> str:
    head, separator, names = note.partition("): ")
    listed = re.split(r", (?![^(]*\))", names[:4000])
    more = ", …" if len(listed) > _NAMES_SHOWN else ""
    return head + separator + ", ".join(listed[:_NAMES_SHOWN]) + more


def summary(dataset: Dataset) -> list[str]:
    lengths = dataset.lengths
    pixels = dataset.pixels
    colour = {1: "grey", 3: "colour"}.get(pixels.channels)
    colour = colour if colour and not pixels.fluorescence else f"{pixels.channels} channels"
    kind = "synthetic sequences" if dataset.synthetic else "sequences"
    lines = [
        f"{len(dataset):,} {kind} in {len(set(dataset.groups)):,} groups; {lengths.sum():,} frames "
        f"({lengths.min()} to {lengths.max()} each, median {np.median(lengths):g}); "
        f"{dataset.size} px, {colour}"
    ]
    first = min(sequence.times[0] for sequence in dataset)
    last = max(sequence.times[-1] for sequence in dataset)
    unit = "hours" if dataset.timed else "(frame numbers; --interval turns them into hours)"
    lines.append(f"Times: {first:g} to {last:g} {unit}")
    if pixels.dtype != "uint8":
        spans = (f"{low:g} to {high:g}" for low, high in zip(pixels.low, pixels.high, strict=True))
        lines.append(f"Intensity: {pixels.dtype}, black to white is {'; '.join(spans)}")
    stages = Counter(stage for sequence in dataset for stage in sequence.stages)
    counted = " < ".join(f"{name} ({stages[name]:,})" for name in dataset.stage_names) or "none"
    blank = f"; {stages['']:,} frames unlabelled" if dataset.stage_names and stages[""] else ""
    lines.append(f"Stages: {counted}{blank}")
    for column in dataset.grade_columns:
        grades = Counter(s.grades[column] for s in dataset if column in s.grades)
        counted = ", ".join(f"{name} ({grades[name]})" for name in natural(list(grades))[:20])
        lines.append(f"Grades in '{column}': {counted}; {len(dataset) - grades.total()} ungraded")
    for column in dataset.condition_columns:
        values = natural({s.conditions[column] for s in dataset if column in s.conditions})
        more = f", … ({len(values)} values)" if len(values) > _VALUES_SHOWN else ""
        lines.append(f"Condition '{column}': {', '.join(values[:_VALUES_SHOWN])}{more}")
    splits = Counter(sequence.split for sequence in dataset if sequence.split)
    if splits:
        lines.append("Splits: " + ", ".join(f"{name} ({n})" for name, n in splits.items()))
    return lines


def announce(dataset: Dataset) -> None:
    for line in summary(dataset):
        log.info("%s", line)
    warn_of_notes(dataset)


def warn_of_notes(dataset: Dataset) -> None:
    for note in dataset.notes:
        log.warning("%s", shortened(note))
    if not dataset.synthetic and "field" not in dataset.condition_columns:  # As `crop` writes it.
        from morphogen.data.field_check import field_note  # It is slow to import.

        note_on_fields = field_note(dataset.sequences)
        if note_on_fields:
            log.warning("%s", note_on_fields)


def warn_of(what: str, names: Sequence[str]) -> None:
    if names:
        log.warning("%s", shortened(f"{what} ({len(names)}): {', '.join(names)}"))
