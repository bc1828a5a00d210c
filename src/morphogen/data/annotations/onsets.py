"""Label every frame from the onsets of its sequence's stages."""

import math
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from morphogen.data.annotations.matching import locate_sequences
from morphogen.data.annotations.sequences import describe
from morphogen.data.layouts.plan import Plan, PlannedSequence
from morphogen.data.options import ReadOptions
from morphogen.data.stage_order import spellings, stage_order
from morphogen.data.tables.facts import Facts
from morphogen.data.tables.onsets import FRAMES, HOURS, Onset, OnsetTable
from morphogen.data.timelapse import Array
from morphogen.errors import MorphogenError, require

_ROUNDING = 1e-6  # Tables keep ten digits, so a frame's own time may come back a little later.


def from_onsets(
    plan: Plan, path: Path, table: OnsetTable, options: ReadOptions, is_asked: bool
) -> None:
    """Onsets replace a sequence's other stages. `is_asked` says that --table named the table."""
    owners = locate_sequences(plan, path, [row.sequence for row in table.rows], is_asked)
    rows = [(owner, row) for owner, row in zip(owners, table.rows, strict=True) if owner]
    trusted = [(s, row) for s, row in rows if options.use_predicted or row.origin != "predicted"]
    if len(trusted) < len(rows):
        plan.notes.append(
            f"{len(rows) - len(trusted):,} predicted rows of {path.name} are not used as labels. "
            "--use-predicted takes them."
        )
    _describe(plan, path, trusted)
    courses: dict[str, list[Onset]] = defaultdict(list)
    open_ended: set[tuple[str, str]] = set()  # Stages whose successor is not marked yet.
    for sequence, row in rows:
        if row.stage and not math.isnan(row.onset):
            courses[sequence.name].append(row)
        elif row.origin == "pending" and sequence.name in courses:
            open_ended.add((sequence.name, courses[sequence.name][-1].stage))
    if not options.use_predicted:
        courses = {n: c for n, c in courses.items() if {r.origin for r in c} != {"predicted"}}
    if courses:
        _label_all(plan, path, table, courses, options)
    for sequence in plan.sequences if open_ended else []:
        _unlabel_open_ends(sequence, open_ended)


def _describe(plan: Plan, path: Path, rows: Sequence[tuple[PlannedSequence, Onset]]) -> None:
    replaced = []
    for sequence, row in rows:
        for title, grade in row.grades.items():
            earlier = sequence.facts.grades.pop(title, grade)
            if earlier.casefold() != grade.casefold():
                replaced.append(sequence.name)
    facts = [(s, Facts(r.group, r.grades, r.conditions, r.split, r.exclude)) for s, r in rows]
    describe(plan, path, facts)
    plan.note(f"Sequences whose grade in {path.name} replaces another table's", replaced)


def _label_all(
    plan: Plan, path: Path, table: OnsetTable, courses: dict[str, list[Onset]], options: ReadOptions
) -> None:
    labelled = [sequence for sequence in plan.sequences if sequence.name in courses]
    unit = _unit(plan, path, table, [row.onset for rows in courses.values() for row in rows])
    order = _order(table, list(courses.values()), options.stage_order)
    rank = {stage.casefold(): place for place, stage in enumerate(order)}
    disordered = []
    outside = []
    replaced = [one.name for one in labelled if any(entry.stage for entry in one.entries)]
    for sequence in labelled:
        rows = sorted(
            courses[sequence.name], key=lambda row: (row.onset, rank[row.stage.casefold()])
        )
        ranks = [rank[row.stage.casefold()] for row in rows]
        if table.stage_order and ranks != sorted(ranks):
            disordered.append(sequence.name)
            continue
        _label(sequence, _axis(sequence, unit), rows, options.use_predicted)
        if not any(entry.stage for entry in sequence.entries):
            outside.append(sequence.name)
    require(
        len(outside) < len(labelled) or table.unit,
        f"Every onset in {path} lies after its recording's end, if it is in {unit}. "
        "Say which unit it is in, with a column time_unit.",
    )
    stages = {entry.stage.casefold() for one in plan.sequences for entry in one.entries} - {""}
    if stages <= set(rank):
        plan.stage_order = order
    elif not {stage.casefold() for stage in plan.stage_order} >= stages:
        plan.stage_order = ()
    plan.note(f"Sequences whose onsets in {path.name} are out of order, not labelled", disordered)
    plan.note(f"Sequences that end before their first onset in {path.name}", outside)
    plan.note(f"Sequences whose stages {path.name} replaces", replaced)


def _unit(plan: Plan, path: Path, table: OnsetTable, onsets: Sequence[float]) -> str:
    are_whole = all(float(onset).is_integer() for onset in onsets)
    if not plan.timed and (table.unit == HOURS or not (table.unit or are_whole)):
        raise MorphogenError(
            f"{path} has onsets in hours, but the frames in {plan.root} have no times. "
            "Give the hours between frames with --interval."
        )
    unit = table.unit or (HOURS if plan.timed else FRAMES)
    if not table.unit:
        plan.notes.append(
            f"{path.name} names no unit, so its onsets are taken as {unit}. "
            "A column time_unit can say hours or frames."
        )
    return unit


def _order(table: OnsetTable, courses: list[list[Onset]], given: Sequence[str]) -> list[str]:
    """The stages, for onsets at the same time. Columns may be in any order, so the times decide."""
    listed = [*given, *table.stage_order, *(row.stage for row in table.rows if row.stage)]
    spelling = spellings(listed, given)
    listed = list(dict.fromkeys(spelling[stage] for stage in listed))
    if given:
        return listed
    tie_break = {stage: place * _ROUNDING for place, stage in enumerate(listed)}
    timed = [
        [(row.onset + tie_break[spelling[row.stage]], spelling[row.stage]) for row in rows]
        for rows in courses
    ]
    timed.append([(tie_break[spelling[stage]], spelling[stage]) for stage in table.stage_order])
    try:
        found = stage_order(timed, ())
    except MorphogenError:
        return listed
    return found + [stage for stage in listed if stage not in found]


def _axis(sequence: PlannedSequence, unit: str) -> Array:
    """Each frame's time in the table's unit."""
    if unit == HOURS or not sequence.timed:
        return np.array([entry.time for entry in sequence.entries])
    return sequence.frame_numbers()


def _label(sequence: PlannedSequence, times: Array, rows: list[Onset], use_predicted: bool) -> None:
    # A predicted onset is no label, but it does say that the stage before it may have ended.
    stages = [row.stage if use_predicted or row.origin != "predicted" else "" for row in rows]
    onsets = np.array([row.onset for row in rows])
    begun = np.searchsorted(onsets, times + _ROUNDING, side="right")
    for entry, count in zip(sequence.entries, begun.tolist(), strict=True):
        entry.stage = stages[count - 1] if count else ""


def _unlabel_open_ends(sequence: PlannedSequence, open_ended: set[tuple[str, str]]) -> None:
    """Such a stage may have ended at any time after its first frame."""
    stages = [entry.stage for entry in sequence.entries]
    for entry, before in zip(sequence.entries[1:], stages, strict=False):
        if entry.stage == before and (sequence.name, before) in open_ended:
            entry.stage = ""
