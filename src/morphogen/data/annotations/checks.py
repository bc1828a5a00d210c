"""Things about a dataset that are not wrong to read, but that its owner should know."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from morphogen.data.layouts.plan import listing_note
from morphogen.data.timelapse import Array

_LEAST_STEPS = 3
_EVEN_SHARE = 0.6  # With this share of steps near the usual one, a recording has a schedule.
_NEAR = 0.2
_MISSED_FRAME = 1.5  # In usual steps.
_LONG_PAUSE = 4  # Where there is no schedule.

_TREATMENT = re.compile(
    r"\b(control|ctrl|ctl|(un)?treat(ed|ment)|wt|wild ?type|mut(ant)?|ko|dmso|vehicle|mock|drug"
    r"|placebo|sham)\b|\d ?([µμunm]m|°? ?c|mg|%)(?![a-z])"
)
_FEW_GROUPS = 4
_MANY_SEQUENCES = 12


def gap_notes(names: Sequence[str], times: Sequence[Array], timed: bool) -> list[str]:
    found = []
    for name, own in zip(names, times, strict=True):
        gaps = _gaps(np.diff(own))
        if len(gaps):
            first = f"{own[gaps[0]]:g} to {own[gaps[0] + 1]:g}{' h' if timed else ''}"
            more = f" and {len(gaps) - 1} more" if len(gaps) > 1 else ""
            found.append(f"{name} ({first}{more})")
    return [listing_note("Recordings with gaps", found)] if found else []


def _gaps(steps: Array) -> Array:
    if len(steps) < _LEAST_STEPS or steps.max() < _MISSED_FRAME * steps.min():
        return steps[:0]
    usual = np.sort(steps)[(len(steps) - 1) // 2]
    is_even = (np.abs(steps - usual) <= _NEAR * usual).mean() >= _EVEN_SHARE
    return np.flatnonzero(steps > (_MISSED_FRAME if is_even else _LONG_PAUSE) * usual)


def group_notes(groups: Sequence[str]) -> list[str]:
    """A group is held out whole, so treatments as groups hide a whole treatment from training."""
    counts = Counter(filter(None, groups))
    sounds_like_one = any(_TREATMENT.search(name.lower().replace("_", " ")) for name in counts)
    are_few = 1 < len(counts) <= _FEW_GROUPS and counts.total() >= _MANY_SEQUENCES
    are_shared = len(counts) * 2 <= counts.total() and len(counts) <= 3 * _FEW_GROUPS
    if not (are_few or (sounds_like_one and are_shared)):
        return []
    return [
        f"The column 'group' looks like a treatment ({', '.join(list(counts)[:_FEW_GROUPS])}). "
        "A group is a patient or specimen, which no split cuts through. If these are treatments, "
        "rename the column, and it is kept as a condition."
    ]
