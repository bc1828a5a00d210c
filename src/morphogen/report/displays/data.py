"""Datasets and their sequences."""

from collections.abc import Iterable, Iterator
from functools import partial

from morphogen.data.summary import shortened, summary
from morphogen.data.timelapse import Dataset, TimeLapse
from morphogen.report.displays.display import (
    Display,
    Row,
    Strip,
    counted,
    display,
    listed,
    spread,
    strip_of,
    with_extras,
)


def sequence_strip(sequence: TimeLapse) -> Strip:
    return strip_of(sequence.name, sequence.frames, sequence.times, sequence.stages)


@display.register
def _dataset(dataset: Dataset) -> Display:
    sequences = counted(len(dataset), "synthetic sequence" if dataset.synthetic else "sequence")
    title = f"Dataset of {sequences}, {counted(int(dataset.lengths.sum()), 'frame')}"
    title += f" at {dataset.size} px"
    title += f"; stages {listed(dataset.stage_names)}" if dataset.stage_names else ""
    return Display(
        title,
        [*(summary(dataset)[1:] if len(dataset) else []), *map(shortened, dataset.notes)],
        lambda: list(map(sequence_strip, spread(dataset.sequences))),
        tables={
            "sequences": partial(_sequence_rows, dataset),
            "frames": partial(frame_rows, dataset, dataset.time_column),
        },
        shows_table=False,
    )


@display.register
def _sequence(sequence: TimeLapse) -> Display:
    shape = "×".join(map(str, sequence.frames.shape[1:]))
    title = f"TimeLapse {sequence.name}: {counted(len(sequence), 'frame')} of {shape}"
    title += f", at times {sequence.times[0]:g} to {sequence.times[-1]:g}" if len(sequence) else ""
    facts = {"group": sequence.group, **sequence.conditions, **sequence.grades}
    return Display(
        title,
        ["; ".join(f"{name}: {value}" for name, value in facts.items() if value)],
        lambda: [sequence_strip(sequence)] if len(sequence) else [],
        tables={"frames": partial(frame_rows, [sequence], "time")},
        shows_table=False,
    )


def _sequence_rows(dataset: Dataset) -> Iterator[Row]:
    for sequence in dataset:
        row = {
            "sequence": sequence.name,
            "group": sequence.group,
            "frames": len(sequence),
            "first": sequence.times[0],
            "last": sequence.times[-1],
            "time_unit": dataset.time_unit,
        }
        split = {"split": sequence.split} if sequence.split else {}
        yield with_extras(row | split, sequence.grades, sequence.conditions)


def frame_rows(sequences: Iterable[TimeLapse], time_column: str) -> Iterator[Row]:
    for sequence in sequences:
        for index, time in enumerate(sequence.times):
            stage = sequence.stages[index] if len(sequence.stages) else ""
            row = {"sequence": sequence.name, time_column: time, "stage": stage or None}
            file = {"file": sequence.files[index]} if sequence.files else {}
            more = {title: values[index] for title, values in sequence.frame_columns.items()}
            yield with_extras(row | file, more, sequence.conditions)
