"""The tables that `tempo` writes."""

from collections.abc import Iterator
from dataclasses import astuple
from math import isnan
from pathlib import Path

from morphogen.ageing.fates import Fate
from morphogen.ageing.results import Specimen, Tempo
from morphogen.data.tables import write_table
from morphogen.data.timelapse import Dataset

Row = list[object]


def write_tables(folder: Path, result: Tempo, dataset: Dataset) -> None:
    """conditions.csv, specimens.csv, ages.csv and, if there are stages, onsets.csv."""
    fates = ",".join(fate.replace(" ", "_") for fate in Fate)
    tables = {
        "conditions.csv": (
            "condition,tempo,low,high,groups,delay,delay_low,delay_high,time_unit,"
            f"specimens,{fates},reference,note",
            _conditions(result),
        ),
        "specimens.csv": (
            "sequence,condition,tempo,note,delay,left_at,time_unit,fate,group",
            _specimens(result),
        ),
        "ages.csv": (
            f"file,sequence,condition,{dataset.time_column},age,note",
            _ages(result, dataset),
        ),
    }
    if result.onsets:
        tables["onsets.csv"] = (
            "stage,condition,onset,low,high,time_unit,groups,reached,censored,later_by,p_value,note",
            _onsets(result),
        )
    for name, (header, rows) in tables.items():
        write_table(folder / name, header.split(","), rows)


def _rounded(*numbers: float) -> list[float]:
    return [float(f"{number:z.5g}") for number in numbers]


def _conditions(result: Tempo) -> Iterator[Row]:
    for one in result.conditions.values():
        pace = [*_rounded(*astuple(one.tempo)), one.groups, *_rounded(*astuple(one.delay))]
        counts = [one.specimens, *one.fates.values()]
        yield [one.name, *pace, result.unit, *counts, result.reference, one.note]


def _specimens(result: Tempo) -> Iterator[Row]:
    for one in result.specimens:
        tempo, delay = _rounded(one.tempo, one.delay)
        timing = [delay, one.left_at, result.unit]
        yield [one.sequence, one.condition, tempo, one.note, *timing, one.fate.value, one.group]


def _ages(result: Tempo, dataset: Dataset) -> Iterator[Row]:
    for one, sequence in zip(result.specimens, dataset, strict=True):
        files = sequence.files or [""] * len(sequence)
        for file, time, age in zip(files, one.times.tolist(), one.ages.tolist(), strict=True):
            note = _age_note(result, one, time, age)
            yield [file, one.sequence, one.condition, time, *_rounded(age), note]
    for file, name, reason in dataset.unreadable:
        yield [file, name, "", "", "", reason]


def _age_note(result: Tempo, specimen: Specimen, time: float, age: float) -> str:
    if isnan(age):
        return specimen.note
    if time >= specimen.left_at:
        return f"{specimen.fate}: the last age that it reached"
    margin = 0.02 * (result.end - result.start)
    outside = not result.start - margin <= age <= result.end + margin
    return "outside the reference's course: extrapolated" if outside else ""


def _onsets(result: Tempo) -> Iterator[Row]:
    for one in result.onsets:
        timing = [*_rounded(*astuple(one.onset)), result.unit]
        counts = [one.groups, one.reached, one.censored]
        comparison = _rounded(one.later_by, one.p_value)
        yield [one.stage, one.condition, *timing, *counts, *comparison, one.note]
