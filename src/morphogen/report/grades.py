"""The table and the page that `grade predict` writes."""

import base64
import io
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from morphogen.data.tables import write_table
from morphogen.data.timelapse import Array, Dataset, as_rgb
from morphogen.grading.manifest import GradeManifest
from morphogen.grading.model import Graded
from morphogen.report.pages import render, write_page
from morphogen.report.stages import PREDICTED, Conditions, Row

_MOST_PICTURED = 500  # More would make a page that browsers struggle to open.


def _grade_cell(result: Graded, several: bool) -> str:
    if several:
        return ",".join(f"{title}={grade}" for title, grade in result.grades.items())
    return "".join(result.grades.values())


def write_grades(
    path: Path, dataset: Dataset, results: Sequence[Graded], model: GradeManifest
) -> None:
    """A row for each sequence. With several grade columns, each has its own set of columns."""
    conditions = Conditions(dataset)
    several = len(model.columns) > 1
    answer_titles = []
    for title, column in model.columns.items():
        own = ["rank", *(f"p_{grade}" for grade in column.grades)]
        answer_titles += [title, *(f"{title}_{name}" for name in own)] if several else own
    rows = []
    for result in results:
        answers: Row = []
        for title, grade in result.grades.items():
            if several:
                answers.append(grade)
            answers.append(result.ranks[title])
            answers += [round(chance, 4) for chance in result.probabilities[title].values()]
        who = [result.sequence, _grade_cell(result, several), result.group]
        about = [result.note, PREDICTED, *conditions.cells(result.sequence)]
        rows.append([*who, *(answers or [""] * len(answer_titles)), *about])
    header = ["sequence", "grade", "group", *answer_titles, "note", "origin", *conditions.titles]
    write_table(path, header, rows)


def _small_strip(frames: Array) -> str:
    """Frames side by side. As JPEG, hundreds of strips take a few megabytes."""
    buffer = io.BytesIO()
    Image.fromarray(as_rgb(np.hstack(list(frames)))).save(buffer, "JPEG", quality=85)
    return "data:image/jpeg;base64," + base64.b64encode(buffer.getvalue()).decode()


def write_grades_page(path: Path, results: Sequence[Graded], model: GradeManifest) -> None:
    ordered = sorted(results, key=lambda one: (one.group, not one.ranks, [*one.ranks.values()]))
    page = render(
        "grades.html",
        results=ordered,
        at=model.selection.at,
        strip=_small_strip,
        pictured=_MOST_PICTURED,
    )
    write_page(path, page)
