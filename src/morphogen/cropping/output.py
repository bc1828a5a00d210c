"""Carry out the plans: write each field's stacks and overview, and then the tables."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from morphogen.cropping.cutting import cut_field, wanted_frames
from morphogen.cropping.incidents import LEAVES, departures
from morphogen.cropping.overview import save_overview
from morphogen.cropping.plan import FieldPlan
from morphogen.cropping.planning import Planned
from morphogen.cropping.records import (
    Crop,
    CropManifest,
    Event,
    crop_of,
    events_of,
    write_tables,
)
from morphogen.cropping.stacks import read_stack
from morphogen.data.recordings import Recordings
from morphogen.data.timelapse import Array
from morphogen.data.writing import FileNames
from morphogen.errors import require
from morphogen.notebook import Displayed

OVERVIEWS = "overview"


@dataclass(frozen=True, eq=False, repr=False)
class Cropped(Displayed):
    """What `crop` wrote. It is also the path of its folder, so other functions take it as DATA.

    Attributes:
        folder: The output folder.
        crops: A record for each sequence.
        width: The window's side in source pixels.
        events: Specimens that merge, are lost or leave the field.
        notes: Whatever else was assumed or left out.
        overviews: A picture of each field.
    """

    folder: Path
    crops: list[Crop]
    width: int
    events: list[Event]
    notes: list[str]
    overviews: list[Path]

    def __fspath__(self) -> str:
        return str(self.folder)

    def frames(self, index: int) -> Array:
        """The frames (T, H, W, C) of `crops[index]`, at the source's depth."""
        return read_stack(self.folder / self.crops[index].file)


def write_crops(
    folder: Path, out: Path, planned: Planned, source: Recordings, advance: Callable[[], None]
) -> Cropped:
    """Fill `folder`, which will become `out`."""
    _require_room(folder, planned)
    (folder / OVERVIEWS).mkdir()
    window = planned.window
    stack_names = FileNames()
    picture_names = FileNames()
    crops = []
    overviews = []
    for plan in planned.fields:
        files = [f"{stack_names.for_sequence(s.name)}.ome.tif" for s in plan.specimens]
        places = np.empty((len(plan.recording), 0, 2))
        if files:
            places = cut_field(plan, window, [folder / file for file in files], advance)
        _add_departures(plan, places)
        for index, specimen in enumerate(plan.specimens):
            crops.append(crop_of(plan, specimen, files[index], places[:, index]))
        overview = Path(OVERVIEWS, f"{picture_names.for_sequence(plan.recording.name)}.png")
        save_overview(folder / overview, plan, places, window.width)
        overviews.append(out / overview)

    crops = [crop for crop in crops if len(crop.frames)]
    write_tables(folder, planned.fields, crops, window.width, source.timed)
    notes = [*source.notes, *planned.notes, *_notes(planned.fields)]
    text = "".join(f"{note}\n" for note in notes)
    (folder / "notes.txt").write_text(text, encoding="utf-8", errors="replace")
    CropManifest(
        fields=len(planned.fields),
        sequences=len(crops),
        diameter=planned.diameter,
        window=window.width,
        size=window.side,
        synthetic=source.synthetic,
    ).write(folder)
    events = [event for plan in planned.fields for event in events_of(plan)]
    return Cropped(out, crops, window.width, events, notes, overviews)


def _require_room(folder: Path, planned: Planned) -> None:
    needed = 0
    for plan in planned.fields:
        field = plan.recording
        frames = sum(len(wanted_frames(specimen, len(field))) for specimen in plan.specimens)
        needed += frames * planned.window.side**2 * field.shape[2] * field.dtype.itemsize
    free = shutil.disk_usage(folder).free
    require(
        needed < free,
        f"The crops need {needed / 1e9:.1f} GB, but {free / 1e9:.1f} GB are free. "
        "Choose another --out, or a smaller --size.",
    )


def _add_departures(plan: FieldPlan, places: Array) -> None:
    """Every frame's places tell the moment more exactly than the key frames did."""
    found = departures(plan.specimens, places, plan.recording.shape)
    gone = {incident.specimen for incident in found if incident.what == LEAVES}
    earlier = [i for i in plan.incidents if not (i.specimen in gone and i.what == LEAVES)]
    plan.incidents = sorted(earlier + found, key=lambda incident: incident.by)


def _notes(plans: list[FieldPlan]) -> list[str]:
    def listed(what: str, names: list[str]) -> list[str]:
        return [f"{what} ({len(names)}): {', '.join(names)}"] if names else []

    notes = [note for plan in plans for note in plan.notes]
    notes += listed(
        "Fields without specimens", [p.recording.name for p in plans if not p.specimens]
    )
    shared = [plan.recording for plan in plans if len(plan.specimens) > 1]
    labelled = [field.name for field in shared if any(field.stages) or field.grades]
    notes += listed("Stages and grades are not handed on from fields of several", labelled)
    by_kind: dict[str, list[str]] = {}
    for plan in plans:
        for incident in plan.incidents:
            told = f"{incident.specimen.name} by {plan.time_text(incident.by)}"
            by_kind.setdefault(incident.what, []).append(told)
    for what, told_of in by_kind.items():
        notes += listed(f"A specimen {what}; see events.csv", told_of)
    left_out = sum(len(plan.left_out) for plan in plans)
    if left_out:
        notes.append(f"Not taken for specimens ({left_out}): see left-out.csv and the overview.")
    return notes
