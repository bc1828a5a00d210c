"""Plan every field, and settle what they share: the window, the names and the groups."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from morphogen.cropping import masks
from morphogen.cropping.boxes import read_boxes
from morphogen.cropping.cutting import Window
from morphogen.cropping.grid import Grid, arrange
from morphogen.cropping.judging import Verdict
from morphogen.cropping.marks import marked_plan
from morphogen.cropping.plan import FieldPlan
from morphogen.cropping.survey import MARGIN, survey, usual_radius
from morphogen.data.recordings import Recording
from morphogen.errors import MorphogenError, require

_USUAL_WIDTHS = 0.95  # Wider specimens than this share of them may be flukes,
_OUTSIZE = 1.25  # and widen the window by this factor at most.
_WINDOW_STEP = 8  # Video encoders and networks like such sides.
_NOTHING_FOUND = "Give their size with --diameter, or their places with --boxes."


@dataclass(frozen=True)
class Request:
    """The user's options."""

    diameter: float | None = None
    boxes: Path | None = None
    grid: Grid | None = None
    size: int | None = None


@dataclass(frozen=True, eq=False)
class Planned:
    fields: list[FieldPlan]
    window: Window
    diameter: float | None  # Given or estimated, if it was needed.
    notes: list[str]


def plan_fields(
    recordings: Sequence[Recording], request: Request, scratch: Path, advance: Callable[[], None]
) -> Planned:
    """Raises MorphogenError if there is no specimen in any field."""
    notes: list[str] = []
    marked = None
    if request.boxes:
        are_masks = request.boxes.is_dir() or request.boxes.suffix.lower() in masks.SUFFIXES
        marked = (masks.read_masks if are_masks else read_boxes)(request.boxes, recordings, notes)
        require(any(marked), f"{request.boxes} marks no specimen.")
    diameter = request.diameter
    if marked is None:
        diameter = diameter or _estimated_diameter(recordings)

    fields = []
    for index, recording in enumerate(recordings):
        file = scratch / f"{index}.npz"
        if marked is not None:
            fields.append(marked_plan(recording, marked[index], file))
        else:
            assert diameter
            fields.append(survey(recording, diameter / 2, file))
        advance()
    _leave_out_bubbles(fields)
    for field in fields:
        if request.grid and field.specimens:
            arrange(field, request.grid)

    widths = [specimen.width for field in fields for specimen in field.specimens]
    require(widths, f"No specimens of about {diameter or 0:.0f} px were found. {_NOTHING_FOUND}")
    if marked is None:
        width = _width_for_found([width for width in widths if width], request.diameter)
    else:
        if not (max(widths) or request.size):
            diameter = diameter or _estimated_diameter(recordings)
        width = math.ceil(max(widths) - 1e-6)
        width = max(width, _width_for_found([0], diameter)) if diameter else width
    largest = 2 * max(max(recording.shape[:2]) for recording in recordings)
    require(width <= largest, f"A window of {width:,} px is far larger than the fields.")
    _name(fields, keeps_labels=bool(request.grid or request.boxes))
    return Planned(fields, _window(width, request.size), diameter, notes)


def _leave_out_bubbles(fields: Sequence[FieldPlan]) -> None:
    """Still, empty rings are specimens only where no field holds anything else."""
    if any(field.specimens and not field.like_bubbles for field in fields):
        for field in fields:
            for specimen in list(field.specimens) if field.like_bubbles else []:
                field.leave_out(specimen, Verdict.STILL)


def _estimated_diameter(recordings: Sequence[Recording]) -> float:
    radius = usual_radius(recordings)
    if radius is None:
        raise MorphogenError(f"Nothing in these fields looks like specimens. {_NOTHING_FOUND}")
    return 2 * radius


def _width_for_found(widths: Sequence[float], diameter: float | None) -> int:
    usual = float(np.quantile(widths, _USUAL_WIDTHS, method="lower"))
    width = max(min(max(widths), _OUTSIZE * usual), MARGIN * (diameter or 0))
    return _WINDOW_STEP * math.ceil(width / _WINDOW_STEP)


def _window(width: int, size: int | None) -> Window:
    """A size that would cut the specimens off scales them down instead."""
    if size is None:
        return Window(width, width)
    return Window(size if size * MARGIN * _OUTSIZE >= width else width, size)


def _name(fields: Sequence[FieldPlan], keeps_labels: bool) -> None:
    labels = Counter(specimen.label for field in fields for specimen in field.specimens)
    distinct = keeps_labels and max(labels.values()) == 1 and not any(map(str.isdecimal, labels))
    one_each = not keeps_labels and all(len(field.specimens) <= 1 for field in fields)
    for field in fields:
        for specimen in field.specimens:
            specimen.name = f"{field.recording.name}_{specimen.label}"
            if distinct:
                specimen.name = specimen.label
            elif one_each:
                specimen.name = field.recording.name
