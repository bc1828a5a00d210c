"""The tables and the manifest of a cropped dataset."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from morphogen.cropping.plan import FieldPlan, Specimen
from morphogen.data.tables import condition_title, grade_title, write_table
from morphogen.data.timelapse import Array
from morphogen.storage import Manifest

ENOUGH_FIELDS = 5  # To be the groups: one for each fold of a cross-validation.


@dataclass(frozen=True, kw_only=True)
class CropManifest(Manifest):
    kind = "cropped dataset"
    remedy = "Crop the fields again, with another --out."
    fields: int
    sequences: int
    diameter: float | None
    window: int
    size: int
    synthetic: bool


@dataclass(frozen=True, eq=False)
class Crop:
    """One specimen's sequence, and where it came from.

    Attributes:
        name: The sequence's name.
        field: The name of the field that it was cut from.
        file: Its stack, within the output folder.
        frames: Which of the field's frames it has.
        times: Their times.
        centres: Its (x, y) in each, in source pixels.
    """

    name: str
    field: str
    file: str
    frames: Array
    times: Array
    centres: Array


@dataclass(frozen=True)
class Event:
    """A specimen merges, is lost or leaves the field, later than `after` and by `time`."""

    sequence: str
    field: str
    event: str
    time: float
    after: float
    others: tuple[str, ...]


def crop_of(plan: FieldPlan, specimen: Specimen, file: str, centres: Array) -> Crop:
    frames = np.flatnonzero(~np.isnan(centres[:, 0]))
    times = plan.recording.times[frames]
    return Crop(specimen.name, plan.recording.name, file, frames, times, centres[frames])


def events_of(plan: FieldPlan) -> list[Event]:
    times = plan.recording.times.tolist()
    return [
        Event(
            incident.specimen.name,
            plan.recording.name,
            incident.what,
            times[incident.by],
            times[incident.after],
            tuple(other.name for other in incident.others if other.name),
        )
        for incident in plan.incidents
    ]


def write_tables(
    folder: Path, plans: Sequence[FieldPlan], crops: Sequence[Crop], width: int, timed: bool
) -> None:
    by_name = {plan.recording.name: plan for plan in plans}
    header = ["file", "sequence", "hours" if timed else "step", "stage", "frame"]
    write_table(folder / "frames.csv", header, _frame_rows(by_name, crops))
    _write_sequences(folder / "sequences.csv", by_name, crops)
    places = (
        (crop.name, crop.field, time, x, y, width)
        for crop in crops
        for time, (x, y) in zip(crop.times.tolist(), crop.centres.tolist(), strict=True)
    )
    write_table(folder / "places.csv", ["sequence", "field", "time", "x", "y", "width"], places)
    events = (
        (e.sequence, e.field, e.event, e.time, e.after, " ".join(e.others))
        for plan in plans
        for e in events_of(plan)
    )
    header = ["sequence", "field", "event", "time", "after", "with"]
    write_table(folder / "events.csv", header, events)
    left_out = (
        (plan.recording.name, thing.x, thing.y, thing.width, thing.reason)
        for plan in plans
        for thing in plan.left_out
    )
    write_table(folder / "left-out.csv", ["field", "x", "y", "width", "reason"], left_out)


def _frame_rows(plans: dict[str, FieldPlan], crops: Sequence[Crop]) -> Iterator[Sequence[object]]:
    for crop in crops:
        plan = plans[crop.field]
        stages = plan.recording.stages if plan.keeps_labels else ()
        moments = zip(crop.frames.tolist(), crop.times.tolist(), strict=True)
        for position, (frame, time) in enumerate(moments):
            yield crop.file, crop.name, time, stages[frame] if stages else "", position


def _write_sequences(path: Path, plans: dict[str, FieldPlan], crops: Sequence[Crop]) -> None:
    recordings = [plan.recording for plan in plans.values()]
    labelled = [plan.recording for plan in plans.values() if plan.keeps_labels]
    grades = list(dict.fromkeys(title for field in labelled for title in field.grades))
    conditions = list(dict.fromkeys(title for field in recordings for title in field.conditions))
    fields_are_groups = len({crop.field for crop in crops}) >= ENOUGH_FIELDS
    split = ["split"] if any(field.split for field in recordings) else []

    def row(crop: Crop) -> list[str]:
        plan = plans[crop.field]
        field = plan.recording
        group = field.group or (field.name if fields_are_groups else "")
        graded = [field.grades.get(title, "") if plan.keeps_labels else "" for title in grades]
        kept = [field.conditions.get(title, "") for title in conditions]
        return [crop.name, group, field.name, *kept, *graded, *[field.split for _ in split]]

    own = ["source field" if title.casefold() == "field" else title for title in conditions]
    titles = [*map(condition_title, ["field", *own]), *map(grade_title, grades), *split]
    write_table(path, ["sequence", "group", *titles], map(row, crops))
