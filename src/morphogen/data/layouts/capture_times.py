"""Give single frames the times that their own metadata records, as a camera's EXIF does."""

from collections.abc import Sequence
from operator import attrgetter

import numpy as np

from morphogen.data.layouts.inspector import Inspector
from morphogen.data.layouts.plan import Plan, PlannedSequence
from morphogen.data.names.likeness import sample

_PROBES = 16
_SAME_HOURS = 2 / 60  # A name is often stamped when its file is saved, a little later.


def use_capture_times(
    plan: Plan, sequences: Sequence[PlannedSequence], inspector: Inspector, may_reorder: bool
) -> None:
    """Metadata outranks names. It does not outrank an order that the user gave."""
    stills = [one for one in sequences if len(one.entries) > 1 and _is_of_stills(one)]
    if all(inspector.taken(one.entries[0].file) is None for one in sample(stills, _PROBES)):
        return
    reordered = []
    unusable = []
    for sequence in stills:
        sequence.entries.sort(key=attrgetter("time"))
        taken = _capture_times(sequence, inspector)
        if taken is None:
            continue
        is_in_order = bool((np.diff(taken) > 0).all())
        is_usable = np.isfinite(taken).all() and len(set(taken.tolist())) == len(taken)
        if not is_usable or not (is_in_order or may_reorder):
            unusable.append(sequence.name)
            continue
        _set_times(sequence, taken - taken.min())
        if not is_in_order:
            reordered.append(sequence.name)
    plan.note("Sequences ordered by their metadata's times, against their names", reordered)
    plan.note("Sequences whose metadata's times are missing, repeated or out of order", unusable)


def _is_of_stills(sequence: PlannedSequence) -> bool:
    return sequence.entries[0].moment.layers[0][0].frame is None


def _capture_times(sequence: PlannedSequence, inspector: Inspector) -> np.ndarray | None:
    """None if its files record no times. A damaged file gets a time between its neighbours'."""
    ends = (sequence.entries[0], sequence.entries[-1])
    if all(inspector.taken(entry.file) is None for entry in ends):
        return None
    files = [entry.file for entry in sequence.entries]
    taken = np.array([inspector.taken(file) for file in files], float)
    damaged = np.array([file in inspector.findings.damage for file in files])
    places = np.arange(len(files))
    filled = np.interp(places, places[~damaged], taken[~damaged]) + places * 1e-7
    return np.where(damaged, filled, taken)


def _set_times(sequence: PlannedSequence, elapsed: np.ndarray) -> None:
    named = np.array([entry.time for entry in sequence.entries])
    origin = named[0] if sequence.timed else 0.0  # An age in the names still says when it began.
    if sequence.timed and np.abs(named - origin - elapsed).max() < _SAME_HOURS:
        return
    for entry, hours in zip(sequence.entries, elapsed.tolist(), strict=True):
        entry.time = round(float(origin) + hours, 8)
    sequence.timed = True
