"""The user's own places, from a table or from masks, and the plan that follows from them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from morphogen.cropping.correlation import coarse_detail, fine_detail
from morphogen.cropping.images import blurred, sampled
from morphogen.cropping.incidents import LOST
from morphogen.cropping.keys import Keys, reduction, take_keys
from morphogen.cropping.plan import FieldPlan, Incident, Landmarks, Specimen, in_keys
from morphogen.cropping.survey import key_count
from morphogen.data.recordings import Recording
from morphogen.data.timelapse import Array

_CLEARLY_BETTER = 1.2  # Places fit the first frame if they hold this many times more detail.


@dataclass(frozen=True, eq=False)
class Marks:
    """One specimen's places, in source pixels."""

    label: str
    centres: Array  # (N, 2)
    frames: Array | None  # (N,), ascending. None for one place in no stated frame.
    width: float  # Of the window that it needs; 0 for a point.


def marked_plan(recording: Recording, marked: Sequence[Marks], scratch: Path) -> FieldPlan:
    """Places for each frame are taken as they are. A fixed place moves with the field."""
    if not marked:
        return FieldPlan(recording, notes=[f"{recording.name} has no place in --boxes."])
    plan = FieldPlan(recording)
    tracked = any(len(marks.centres) > 1 for marks in marked)
    fixed = [marks for marks in marked if marks.frames is None or not tracked]
    paths = _paths(plan, fixed, scratch) if fixed else {}
    for marks in marked:
        if marks in paths:
            plan.specimens.append(Specimen(marks.label, marks.width, paths[marks]))
        else:
            _add_track(plan, marks)
    return plan


def _paths(plan: FieldPlan, fixed: Sequence[Marks], scratch: Path) -> dict[Marks, Array]:
    recording = plan.recording
    stated = [int(marks.frames[0]) for marks in fixed if marks.frames is not None]
    keys = take_keys(recording, key_count(recording), reduction(recording), also=stated)
    plan.landmarks = Landmarks.stored(keys, scratch)
    unstated = [marks for marks in fixed if marks.frames is None]
    usual_key = len(keys) - 1
    if unstated and _drawn_on_first_frame(keys, unstated):
        usual_key = 0
        plan.notes.append(f"{recording.name}: the places fit the first frame, not the last.")
    paths = {}
    for marks in fixed:
        key = usual_key if marks.frames is None else np.abs(keys.indices - marks.frames).argmin()
        paths[marks] = keys.steadied(int(key), in_keys(marks.centres, keys)).repeat(len(keys), 0)
    return paths


def _drawn_on_first_frame(keys: Keys, marked: Sequence[Marks]) -> bool:
    """By which reading the places hold more of what is there in the end."""
    places = in_keys(np.concatenate([marks.centres for marks in marked]), keys)
    width = float(np.median([marks.width for marks in marked])) / keys.factor
    drift = float(np.hypot(*keys.motions[0, :2]))
    detail = np.abs(fine_detail(keys.greys[-1])) + np.abs(coarse_detail(keys.greys[-1]))
    busy = blurred(detail, max(width / 4, drift / 3, 1))
    if_last = sampled(busy, *places.T).mean()
    if_first = sampled(busy, *keys.steadied(0, places).T).mean()
    return bool(if_first > _CLEARLY_BETTER * if_last)


def _add_track(plan: FieldPlan, marks: Marks) -> None:
    assert marks.frames is not None
    every = np.arange(len(plan.recording))
    filled = [np.interp(every, marks.frames, x, np.nan, np.nan) for x in marks.centres.T]
    specimen = Specimen(marks.label, marks.width, given=np.column_stack(filled))
    plan.specimens.append(specimen)
    last = int(marks.frames[-1])
    if last < every[-1]:
        plan.incidents.append(Incident(specimen, LOST, last, last + 1))
