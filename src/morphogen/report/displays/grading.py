"""Grade models and their answers."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from morphogen.grading.model import Graded, GradeModel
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


@display.register
def _model(model: GradeModel) -> Display:
    columns = [f"{title} ({listed(one.grades)})" for title, one in model.manifest.columns.items()]
    return Display(f"GradeModel at {model.size} px; {'; '.join(columns)}")


@display.register
def _graded(graded: Graded) -> Display:
    return _display(f"Graded {graded.sequence}: {_answer(graded)}", [graded])


def display_all(graded: Sequence[Graded]) -> Display:
    blank = sum(not one.grades for one in graded)
    return _display(f"Grades of {counted(len(graded), 'sequence')}; {blank} left blank", graded)


def _answer(one: Graded) -> str:
    return ", ".join(f"{title} {grade}" for title, grade in one.grades.items()) or one.note


def _display(title: str, graded: Sequence[Graded]) -> Display:
    return Display(
        title,
        ["These grades are model-labelled."],
        lambda: list(_strips(spread(graded))),
        tables={"grades": partial(_rows, graded)},
    )


def _strips(graded: Sequence[Graded]) -> Iterator[Strip]:
    for one in graded:
        frames = one.frames
        if frames is not None:
            strip = strip_of(f"{one.sequence}: {_answer(one)}", frames, np.arange(len(frames)))
            yield replace(strip, captions=[""] * len(strip.captions))


def _rows(graded: Sequence[Graded]) -> Iterator[Row]:
    titles = list(dict.fromkeys(title for one in graded for title in one.grades))
    for one in graded:
        row: dict[str, object] = {"sequence": one.sequence, "group": one.group}
        for title in titles:
            prefix = f"{title}_" if len(titles) > 1 else ""
            chances = one.probabilities.get(title, {})
            row[title] = one.grades.get(title)
            row |= {f"{prefix}p_{grade}": chance for grade, chance in chances.items()}
            row[f"{prefix}rank"] = one.ranks.get(title)
        yield with_extras(row | {"origin": "predicted", "note": one.note}, one.conditions)
