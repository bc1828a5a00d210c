"""Sequences and labels from tables: frames.csv, sequences.csv and the user's own."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np

from morphogen.data import layouts, patterns
from morphogen.data.options import ReadOptions
from morphogen.data.plan import Entry, Plan, PlannedSequence, start_at_zero
from morphogen.data.scan import MEDIA
from morphogen.data.tables import Table, tidy
from morphogen.data.tables.facts import row_facts
from morphogen.data.times import Times
from morphogen.errors import require


def _folded(name: str) -> str:
    return tidy(name).casefold()


def _bare(name: str) -> str:
    folded = _folded(name)
    return folded.rpartition(".")[0].removesuffix(".ome") if folded.endswith(MEDIA) else folded


def _last(name: str, parts: int) -> str:
    return "/".join(_bare(name).split("/")[-parts:])


class Lookup:
    """Finds a name as it was typed, by ever looser keys, but never picks between candidates."""

    def __init__(self, names: Iterable[str], keys: Sequence[Callable[[str], str]]) -> None:
        self.names, self.keys = set(names), keys
        self.indexes: dict[int, dict[str, list[str]]] = {}

    def find(self, typed: str, where: str) -> str | None:
        if typed in self.names:
            return typed
        for level, key in enumerate(self.keys):
            if level not in self.indexes:
                self.indexes[level] = defaultdict(list)
                for name in sorted(self.names):
                    self.indexes[level][key(name)].append(name)
            if found := self.indexes[level].get(key(typed)):
                require(len(found) == 1, f"{where}: '{typed}' could be {' or '.join(found[:2])}.")
                return found[0]
        return None


def _locate_files(plan: Plan, table: Table, media: Sequence[str]) -> list[str | None]:
    lookup = Lookup(media, [_folded, _bare])
    by_name = Lookup(media, [lambda name: _last(name, 1)])
    files: list[str | None] = []
    for line, cell in zip(table.lines, table.cells("file"), strict=True):
        typed, where = cell.replace("\\", "/").removeprefix("./"), f"{table.path}, line {line}"
        found = lookup.find(typed, where)
        if not found and typed:
            beside = [p for p in (plan.root / typed, table.path.parent / typed) if p.is_file()]
            if beside and (path := beside[0].resolve()).is_relative_to(plan.root.resolve()):
                found = path.relative_to(plan.root.resolve()).as_posix()
            elif beside:
                plan.outside_files.append(path)
                found = path.as_posix()
        # A path from another computer ends with ours; a bare name may lie in any subfolder.
        parts = typed.split("/")
        for start in range(1, len(parts)):
            found = found or lookup.find("/".join(parts[start:]), where)
        files.append(found or (by_name.find(typed, where) if len(parts) == 1 else None))
    require(
        any(files),
        f"None of the files in {table.path}, such as '{table.cells('file')[0]}', "
        f"is in {plan.root}.",
    )
    return files


def from_frame_table(plan: Plan, table: Table, media: Sequence[str], options: ReadOptions) -> None:
    """A table with a row for each frame, or for each stack."""
    require(table.rows, f"{table.path} has a header but no rows.")
    files = _locate_files(plan, table, media)
    if "sequence" not in table:
        # Then the names say what belongs together, and the table adds times and labels.
        (patterns.from_pattern if options.pattern else layouts.from_names)(plan, media, options)
    named = {entry.file: (s, entry) for s in plan.sequences for entry in s.entries}
    sequences = {sequence.name: sequence for sequence in plan.sequences}
    role = "time" if "time" in table else "step"
    parsed = table.times(role) if role in table else Times(np.full(len(files), np.nan))
    times, stamps = parsed.hours, parsed.are_dates
    if "frames" in table.cells("time_unit"):
        role = "step"
    has_times = bool(np.isfinite(times).any())
    frames, stages, names = _frame_numbers(table), table.labels("stage"), table.cells("sequence")
    rows: dict[str, list[Entry]] = defaultdict(list)
    owners: list[PlannedSequence | None] = []
    absent, nameless = [], []
    for i, (file, cell) in enumerate(zip(files, table.cells("file"), strict=True)):
        name = named[file][0].name if file in named else names[i]
        owners.append(None)
        if not file:
            absent.append(cell or f"line {table.lines[i]}")
            plan.unreadable.append((cell, name, "the file is missing"))
        elif not name:
            nameless.append(cell)
        else:
            owners[-1] = sequences.setdefault(name, PlannedSequence(name))
            rows[name].append(Entry(file, times[i], stages[i], frames[i]))
    for name, entries in rows.items():
        _merge(plan, sequences[name], entries, has_times, table, options)
        sequences[name].timed = role == "time" if has_times else sequences[name].timed
        if stamps:
            start_at_zero(sequences[name])
    plan.sequences = [s for s in sequences.values() if s.name in rows or not has_times]
    _describe(table, owners)
    _require_one_spelling(table, list(rows))
    used = {entry.file for sequence in plan.sequences for entry in sequence.entries}
    unlisted = [file for file in (named or media) if file not in used]
    plan.note(f"Rows of {table.path.name} without an image", absent)
    plan.note(f"Rows of {table.path.name} without a sequence, left out", nameless)
    plan.note(f"Images that {table.path.name} does not list, left out", unlisted)


def _merge(
    plan: Plan,
    sequence: PlannedSequence,
    entries: list[Entry],
    has_times: bool,
    table: Table,
    options: ReadOptions,
) -> None:
    files = [entry.file for entry in entries]
    if not sequence.entries:
        sequence.stack = len({*files}) == 1 and bool(layouts.stacks_among(plan, files[:1], options))
    if sequence.stack and len(entries) > 1 and entries[0].frame is None:
        for frame, entry in enumerate(sorted(entries, key=lambda entry: entry.time)):
            entry.frame = frame
    keys = Counter((entry.file, entry.frame if sequence.stack else None) for entry in entries)
    (file, _), count = keys.most_common(1)[0]
    require(count == 1, f"{table.path} lists {file} {count} times. Keep one row for each frame.")
    if sequence.entries and not (sequence.stack or has_times):
        stages = {entry.file: entry.stage for entry in entries}
        for entry in sequence.entries:
            entry.stage = stages.get(entry.file) or entry.stage
        return
    if not (has_times or sequence.stack):
        _order_without_times(entries)
    sequence.entries = entries


def _order_without_times(entries: list[Entry]) -> None:
    """By frame number; else by the rows' order, unless a spreadsheet sorted t10 before t2."""
    files = [entry.file for entry in entries]
    skeletons = {re.sub(r"\d+", "", _bare(file)) for file in files}
    position = {
        f: i for i, f in enumerate(layouts.natural(files) if len(skeletons) == 1 else files)
    }
    numbered = all(entry.frame is not None for entry in entries)
    for entry in entries:
        entry.time = entry.frame or 0 if numbered else position[entry.file]


def _frame_numbers(table: Table) -> list[int | None]:
    """Positions in stacks. They count from 1, as in Fiji, unless the table has a frame 0."""
    cells = table.labels("frame")
    for line, cell in zip(table.lines, cells, strict=True):
        require(
            not cell or (cell.isdecimal() and len(cell) < 10),
            f"{table.path}, line {line}: the frame '{cell}' is not a whole number.",
        )
    first = min(1, min((int(cell) for cell in cells if cell), default=math.inf))
    return [int(cell) - int(first) if cell else None for cell in cells]


def _require_one_spelling(table: Table, names: list[str]) -> None:
    seen: dict[str, str] = {}
    for name in names:
        other = seen.setdefault(name.casefold(), name)
        require(
            other == name,
            f"{table.path}: the sequences '{other}' and '{name}' differ only in letter case. "
            "Spell them alike, or name them apart.",
        )


def from_sequence_table(plan: Plan, table: Table) -> None:
    """A table with a row for each sequence: its group and grades."""
    require(
        "stage" not in table,
        f"{table.path} has stages but no column 'file'. Choose one with --column file=NAME.",
    )
    sequences = {sequence.name: sequence for sequence in plan.sequences}
    # Spreadsheets turn 007 into 7.
    keys = [_folded, _bare, lambda name: _last(name, 1), lambda name: _last(name, 1).lstrip("0")]
    lookup = Lookup(sequences, keys)
    typed = [cell.replace("\\", "/") for cell in table.cells("sequence")]
    exact = set(typed) & set(sequences)
    found = [lookup.find(name, str(table.path)) if name else None for name in typed]
    found = [None if f in exact and f != t else f for f, t in zip(found, typed, strict=True)]
    require(any(found), f"No sequence in {table.path}, such as '{typed[0]}', is in {plan.root}.")
    _describe(table, [sequences[name] if name else None for name in found])
    unknown = [name for name, match in zip(typed, found, strict=True) if not match]
    plan.note(f"Rows of {table.path.name} without frames", unknown)
    plan.note(f"Sequences that {table.path.name} does not list", sorted({*sequences} - {*found}))


def _describe(table: Table, owners: Sequence[PlannedSequence | None]) -> None:
    for i, (sequence, facts) in enumerate(zip(owners, row_facts(table), strict=True)):
        if sequence:
            layouts.describe(sequence, facts.group, facts.grades, table.where(i))
            sequence.split = facts.split or sequence.split
            if "file" not in table:
                sequence.conditions |= facts.conditions


def find_table(root: Path, files: Sequence[str], name: str) -> Path | None:
    """frames.csv or sequences.csv, in any letter case and table format."""
    found = [file for file in files if re.fullmatch(rf"{name}\.(csv|tsv|xlsx)", file, re.I)]
    require(len(found) < 2, f"{root} has both {' and '.join(found[:2])}. Keep one.")
    return root / found[0] if found else None
