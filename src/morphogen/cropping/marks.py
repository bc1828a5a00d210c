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
    if any(len(marks.centres) > 1 for marks in marked):
        return _for_each_frame(recording, marked)

    keys = take_keys(recording, key_count(recording), reduction(recording))
    plan = FieldPlan(recording, Landmarks.stored(keys, scratch))
    unstated = [marks for marks in marked if marks.frames is None]
    usual_key = len(keys) - 1
    if unstated and _drawn_on_first_frame(keys, unstated):
        usual_key = 0
        plan.notes.append(f"{recording.name}: the places fit the first frame, not the last.")
    for marks in marked:
        key = usual_key if marks.frames is None else np.abs(keys.indices - marks.frames).argmin()
        centre = keys.steadied(int(key), in_keys(marks.centres, keys))
        plan.specimens.append(Specimen(marks.label, marks.width, centre.repeat(len(keys), 0)))
    return plan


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


def _for_each_frame(recording: Recording, marked: Sequence[Marks]) -> FieldPlan:
    plan = FieldPlan(recording)
    every = np.arange(len(recording))
    for marks in marked:
        frames = marks.frames
        if frames is None:
            given = marks.centres.repeat(len(recording), 0)
        else:
            filled = [np.interp(every, frames, x, np.nan, np.nan) for x in marks.centres.T]
            given = np.column_stack(filled)
        specimen = Specimen(marks.label, marks.width, given=given)
        plan.specimens.append(specimen)
        if frames is not None and frames[-1] < every[-1]:
            plan.incidents.append(Incident(specimen, LOST, int(frames[-1]), int(frames[-1]) + 1))
    return plan
