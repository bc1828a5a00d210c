"""The annotations of a store's frames, which are cheap to make again."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from morphogen.data.annotations.checks import gap_notes, group_notes
from morphogen.data.formats.reader import moment_in
from morphogen.data.layouts.plan import Entry, Plan, PlannedSequence, listing_note
from morphogen.data.stage_order import spellings, stage_order
from morphogen.data.store.building import Contents
from morphogen.data.tables.facts import Facts
from morphogen.data.timelapse import Array, Dataset, Pixels, TimeLapse
from morphogen.errors import require


@dataclass
class IndexedSequence:
    name: str
    times: list[float]
    stages: list[str]
    files: list[str]
    facts: Facts
    frame_numbers: list[float] = field(default_factory=list)  # Where the times are hours.


@dataclass
class Index:
    """Describes every row of a store, in order."""

    sequences: list[IndexedSequence]
    stage_names: list[str]
    timed: bool
    notes: list[str]
    unreadable: list[tuple[str, str, str]]


def take_in_decoding(plan: Plan, contents: Contents, size: int, is_synthetic: bool) -> None:
    """Cut the plan down to the frames that are in its store, and note what decoding found."""
    if not is_synthetic:  # Where a generator repeats itself, its evaluation must see that.
        _join_duplicates(plan, contents.duplicates)
    every = [(sequence, entry) for sequence in plan.sequences for entry in sequence.entries]
    damaged = Counter(
        (every[place][1].file, every[place][0].name, why) for place, why in contents.damaged.items()
    )
    plan.leave_out(
        [
            (file, name, why if count == 1 else f"{count} frames are {why}")
            for (file, name, why), count in damaged.items()
        ]
    )
    with_nan = dict.fromkeys(every[place][1].file for place in contents.with_nan)
    plan.note("Files with NaN or infinite pixels, which are made black", list(with_nan))
    gone = {id(every[place][1]) for place in contents.damaged}
    for sequence in plan.sequences if gone else []:
        sequence.entries = [entry for entry in sequence.entries if id(entry) not in gone]
    empty = [sequence.name for sequence in plan.sequences if not sequence.entries]
    plan.note("Sequences without a usable frame", empty)
    plan.sequences = [sequence for sequence in plan.sequences if sequence.entries]
    if contents.smallest_side < size:
        side = contents.smallest_side
        plan.notes.append(f"Frames as small as {side} px were enlarged to {size} px.")


def _join_duplicates(plan: Plan, pairs: Sequence[Sequence[int]]) -> None:
    """Put copies in one group, along with all that shares a group with either."""
    keys = [one.facts.group.casefold() or number for number, one in enumerate(plan.sequences)]
    joined_to: dict[str | int, str | int] = {}

    def leader(key: str | int) -> str | int:
        while key in joined_to:
            key = joined_to[key]
        return key

    for one, other in pairs:
        if leader(keys[one]) != leader(keys[other]):
            joined_to[leader(keys[other])] = leader(keys[one])
    leaders = {leader(key) for key in joined_to}
    taken = {key for key in keys if isinstance(key, str)}
    names: dict[str | int, str] = {}
    for key, sequence in zip(keys, plan.sequences, strict=True):
        if leader(key) in leaders:
            own = (
                f"copies of {sequence.name}" if sequence.name.casefold() in taken else sequence.name
            )
            sequence.facts.group = names.setdefault(leader(key), sequence.facts.group or own)
    copies = [" = ".join(plan.sequences[one].name for one in pair) for pair in pairs]
    plan.note("Identical or nearly identical recordings, which now share a group", copies)


def index_of(plan: Plan, given_order: Sequence[str]) -> Index:
    """With one spelling for each label, and the stages in order."""
    planned = plan.sequences
    order = given_order or plan.stage_order
    stage = spellings((entry.stage for one in planned for entry in one.entries), order)
    group = spellings(one.facts.group for one in planned)
    grade = spellings(value for one in planned for value in one.facts.grades.values())
    sequences = []
    for one in planned:
        grades = {title: grade[value] for title, value in one.facts.grades.items()}
        sequences.append(
            IndexedSequence(
                name=one.name,
                times=[float(entry.time) for entry in one.entries],
                stages=[stage[entry.stage] for entry in one.entries],
                files=[entry.file for entry in one.entries],
                facts=replace(one.facts, group=group[one.facts.group], grades=grades),
                frame_numbers=one.frame_numbers().tolist() if plan.timed else [],
            )
        )
    courses = [
        [(time, stage) for time, stage in zip(one.times, one.stages, strict=True) if stage]
        for one in sequences
    ]
    return Index(sequences, stage_order(courses, order), plan.timed, plan.notes, plan.unreadable)


def add_checks(index: Index, own_groups: Sequence[str]) -> None:
    """`own_groups` are those that the user chose, and not Morphogen."""
    index.notes += group_notes(own_groups)
    names = [one.name for one in index.sequences]
    index.notes += gap_notes(names, [np.array(one.times) for one in index.sequences], index.timed)


def as_plan(index: Index, root: Path) -> Plan:
    """To lay further tables over. Its frames cannot be decoded."""
    plan = Plan(root, [], index.stage_names, list(index.notes), list(index.unreadable))
    for one in index.sequences:
        rows = zip(one.files, one.times, one.frame_numbers or one.times, one.stages, strict=True)
        entries = [
            Entry(moment_in(file), file, time, step, stage) for file, time, step, stage in rows
        ]
        if index.timed and not one.frame_numbers:
            for position, entry in enumerate(entries):
                entry.step = position
        plan.sequences.append(PlannedSequence(one.name, entries, index.timed, facts=one.facts))
    return plan


def as_dataset(index: Index, store: Array, pixels: Pixels, keep_excluded: bool) -> Dataset:
    lengths = [len(one.times) for one in index.sequences]
    starts = np.cumsum([0, *lengths[:-1]])
    sequences = [
        TimeLapse(
            name=one.name,
            frames=store[start : start + len(one.times)],
            times=np.array(one.times, float),
            stages=one.stages,
            group=one.facts.group,
            grades=one.facts.grades,
            files=one.files,
            split=one.facts.split,
            conditions=one.facts.conditions,
            excluded=one.facts.exclude,
            frame_numbers=one.frame_numbers,
        )
        for one, start in zip(index.sequences, starts.tolist(), strict=True)
    ]
    dataset = Dataset(sequences, store, starts, pixels, index.stage_names, index.timed)
    dataset = replace(dataset, notes=index.notes, unreadable=index.unreadable)
    excluded = [one.name for one in index.sequences if one.facts.exclude]
    if keep_excluded or not excluded:
        return dataset
    require(len(excluded) < len(sequences), "A table excludes every sequence of the data.")
    kept = dataset.subset(i for i, one in enumerate(index.sequences) if not one.facts.exclude)
    stages = {stage for sequence in kept for stage in sequence.stages}
    return replace(
        kept,
        stage_names=[stage for stage in index.stage_names if stage in stages],
        notes=[*index.notes, listing_note("Sequences that a table excludes", excluded)],
    )
