"""An onset table, however it was typed, as the labels of a dataset."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from natsort import natsorted

from morphogen.app.labels import PREDICTED, Labels
from morphogen.app.marks import marks_from_frames
from morphogen.app.naming import merged, spelt_as
from morphogen.data.annotations.matching import match_sequences
from morphogen.data.tables import Onset, OnsetTable
from morphogen.data.timelapse import Dataset
from morphogen.errors import require


def labels_from(table: OnsetTable, path: Path, known: Labels) -> Labels:
    """`known` with the table's rows, and only those stages and grades that are in use.

    Raises:
        MorphogenError: A name fits two sequences, or the table's unit does not fit the data.
    """
    dataset = known.dataset
    typed = [row.sequence for row in table.rows]
    names = match_sequences(typed, [sequence.name for sequence in dataset], str(path))
    stages = _stages_in_use(dataset, table, known.stages)
    spelt = {stage.casefold(): stage for stage in stages}
    rows = [
        replace(
            row,
            sequence=names.get(row.sequence, row.sequence),
            stage=spelt.get(row.stage.casefold(), ""),
        )
        for row in table.rows
    ]
    if table.unit not in ("", dataset.time_unit):
        rows = _as_loaded(rows, dataset, f"{path} is in {table.unit}")
    by_sequence: dict[str, list[Onset]] = defaultdict(list)
    for row in rows:
        by_sequence[row.sequence].append(row)
    found = replace(known, stages=stages, rows=dict(by_sequence))
    grades = natsorted({found.grade(sequence) for sequence in dataset} - {""})
    return replace(found, grades=merged([], grades))


def without_own_labels(labels: Labels) -> Labels:
    """The dataset was loaded with the table, and must not bring back what is cleared from it."""
    column = labels.grade_column
    sequences = []
    elsewhere = {}
    for sequence in labels.dataset:
        rows = [row for row in labels.rows.get(sequence.name, ()) if row.origin != PREDICTED]
        if any(column in row.grades for row in rows):
            sequence = replace(sequence, grades={**sequence.grades, column: ""})
        if labels.is_excluded_here(sequence):
            sequence = replace(sequence, excluded=False)
        if any(sequence.stages) and not any(row.stage for row in rows):
            marks = marks_from_frames(sequence.stages, labels.dataset.stage_names)
            elsewhere[sequence.name] = {stage.casefold(): mark for stage, mark in marks.items()}
        sequences.append(sequence)
    dataset = replace(labels.dataset, sequences=sequences)
    return replace(labels, dataset=dataset, elsewhere=elsewhere)


def _stages_in_use(dataset: Dataset, table: OnsetTable, spelling: Sequence[str]) -> list[str]:
    listed: dict[str, list[str]] = defaultdict(list)
    for row in table.rows:
        if row.stage:
            listed[row.sequence].append(row.stage)
    stages = list(dataset.stage_names)
    for names in dict.fromkeys(map(tuple, listed.values())):
        stages = merged(stages, names)
    return [spelt_as(stage, spelling) for stage in stages]


def _as_loaded(rows: Sequence[Onset], dataset: Dataset, what: str) -> list[Onset]:
    """Onsets in frames, as hours. Only the reader knows the frames' own numbers, so ask it."""
    first_times = {}
    for sequence in dataset:
        for stage, time in reversed(list(zip(sequence.stages, sequence.times, strict=False))):
            first_times[sequence.name, stage.casefold()] = float(time)
    timed = [row for row in rows if not math.isnan(row.onset)]
    lost = [row for row in timed if (row.sequence, row.stage.casefold()) not in first_times]
    require(
        not lost or len(lost) < len(timed),
        f"{what}, and the data's times are in {dataset.time_unit}. Give it with --table too, or "
        "give --interval.",
    )
    return [
        replace(row, onset=first_times.get((row.sequence, row.stage.casefold()), math.nan))
        if not math.isnan(row.onset)
        else row
        for row in rows
    ]
