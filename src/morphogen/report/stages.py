"""The tables and the plot that `stage predict` writes."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from morphogen.data.tables import condition_title, write_table
from morphogen.data.timelapse import UNLABELLED, Array, Dataset, TimeLapse, evenly
from morphogen.staging.familiarity import UNLIKE
from morphogen.staging.onsets import Onset, first_times
from morphogen.staging.staged import Staged

PREDICTED = "predicted"  # In the column `origin`, this keeps a table from being read as labels.
YES_OR_NO = {True: "yes", False: "no", None: ""}
_GAP = 2.5  # Usual intervals. A longer wait for a frame means that frames are missing.
_MOST_PLOTTED = 150

Row = list[object]


class Conditions:
    """A dataset's conditions, as the last columns of a table."""

    def __init__(self, dataset: Dataset) -> None:
        self.columns = dataset.condition_columns
        self.titles = [condition_title(column) for column in self.columns]
        self._of = {sequence.name: sequence.conditions for sequence in dataset}

    def cells(self, name: str) -> list[str]:
        return [self._of.get(name, {}).get(column, "") for column in self.columns]


def _cell(time: float | None) -> float | str:
    return "" if time is None else time


def write_frames(path: Path, dataset: Dataset, staged: Sequence[Staged]) -> None:
    """A row for each frame, and for each file that could not be read."""
    conditions = Conditions(dataset)

    def rows() -> Iterator[Row]:
        for one in staged:
            name = one.sequence.name
            last = [dataset.time_unit, PREDICTED, *conditions.cells(name)]
            frames = zip(
                one.sequence.files, one.sequence.times, one.names, one.confidence, strict=True
            )
            for file, time, stage, confidence in frames:
                note = "; ".join(one.flags) if stage or not one.familiar else UNLIKE
                yield [file, name, float(time), stage, round(float(confidence), 3), note, *last]
        for file, name, reason in dataset.unreadable:
            last = [dataset.time_unit, PREDICTED, *conditions.cells(name)]
            yield [file, name, "", "", "", reason, *last]

    header = ["file", "sequence", "time", "stage", "confidence", "note", "time_unit", "origin"]
    write_table(path, [*header, *conditions.titles], rows())


def _gap_note(one: Staged, onset: Onset) -> str:
    """Says so if a stage began where frames are missing, or have no answer."""
    times = one.sequence.times
    before = times[(one.stages < onset.stage) & (one.stages != UNLABELLED)]
    after = times[one.stages >= onset.stage]
    if not (len(before) and len(after)) or after[0] - before[-1] <= _GAP * np.median(
        np.diff(times)
    ):
        return ""
    name = one.stage_names[onset.stage]
    return f"{name} began in a gap, between {before[-1]:.10g} and {after[0]:.10g}"


def _joined(notes: Sequence[str]) -> str:
    return "; ".join(filter(None, notes))


def write_wide_onsets(path: Path, dataset: Dataset, staged: Sequence[Staged]) -> None:
    """A row for each sequence, with the time at which each stage was first seen."""
    conditions = Conditions(dataset)
    names = staged[0].stage_names
    rows = []
    for one in staged:
        name = one.sequence.name
        first = first_times(one.stages, one.sequence.times)
        times = [_cell(first.get(stage)) for stage in range(len(names))]
        note = _joined([*one.flags, *(_gap_note(one, onset) for onset in one.onsets)])
        rows.append([name, *times, note, dataset.time_unit, PREDICTED, *conditions.cells(name)])
    write_table(path, ["sequence", *names, "note", "time_unit", "origin", *conditions.titles], rows)


def write_long_onsets(path: Path, dataset: Dataset, staged: Sequence[Staged]) -> None:
    """A row for each sequence and stage, with its onset's bounds and status."""
    conditions = Conditions(dataset)

    def row(one: Staged, stage: int) -> Row:
        sequence: TimeLapse = one.sequence
        found: Row = ["", "", "", ""]
        notes = one.flags
        if one.onsets:
            onset = one.onsets[stage]
            found = [_cell(onset.time), _cell(onset.earliest), _cell(onset.latest), onset.status]
            notes = [*notes, _gap_note(one, onset)]
        who = [sequence.name, sequence.group, *conditions.cells(sequence.name)]
        about = [dataset.time_unit, YES_OR_NO[one.trained_on], PREDICTED, _joined(notes)]
        return [*who, one.stage_names[stage], *found, *about]

    header = ["sequence", "group", *conditions.titles, "stage", "onset", "earliest", "latest"]
    header += ["status", "time_unit", "trained_on", "origin", "note"]
    rows = (row(one, stage) for one in staged for stage in range(len(one.stage_names)))
    write_table(path, header, rows)


def _with_blank_gaps(one: Staged) -> tuple[Array, Array]:
    """Times and stages, with a frame without an answer where missing frames begin."""
    times = one.sequence.times
    steps = np.diff(times)
    usual = np.median(steps) if len(steps) else 0
    gaps = np.flatnonzero(steps > _GAP * usual)
    return np.insert(times, gaps + 1, times[gaps] + usual), np.insert(
        one.stages, gaps + 1, UNLABELLED
    )


def write_timeline(path: Path, dataset: Dataset, staged: Sequence[Staged]) -> None:
    from morphogen.report.figures import timelines  # Matplotlib is slow to import.

    shown = [staged[i] for i in evenly(len(staged), min(len(staged), _MOST_PLOTTED))]
    rows = []
    for one in shown:
        name = one.sequence.name + (" (!)" if one.flags else "")
        rows.append((name, *_with_blank_gaps(one)))
    unit = "Hours" if dataset.timed else "Frame"
    label = f"{unit}; {len(shown)} of {len(staged)} sequences; (!) is flagged; white has no answer"
    path.write_bytes(
        timelines(rows, staged[0].stage_names, label, "svg" if path.suffix == ".svg" else "png")
    )
