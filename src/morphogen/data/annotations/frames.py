"""Tables with a row for each frame, or for each stack."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from operator import attrgetter

import numpy as np

from morphogen.data.annotations.frame_columns import frame_numbers, require_one_spelling, row_times
from morphogen.data.annotations.matching import locate_files
from morphogen.data.annotations.midnight import past_midnight
from morphogen.data.annotations.sequences import describe, note_unused
from morphogen.data.layouts.plan import Entry, Plan, PlannedSequence
from morphogen.data.tables import Table
from morphogen.data.tables.facts import condition_columns, exclusions, facts_from
from morphogen.data.times import Times
from morphogen.errors import require


@dataclass(slots=True)
class FrameRow:
    row: int
    file: str
    sequence: str
    time: float
    stage: str
    frame: int | None  # Its position in a stack.


class FrameTable:
    """A table's rows whose files exist. The others are named."""

    def __init__(self, plan: Plan, table: Table, media: Sequence[str]) -> None:
        self.plan = plan
        self.table = table
        self.times, self.timed = row_times(table)
        files = locate_files(plan, table, media)
        names = table.cells("sequence")
        times = self.times.hours.tolist()
        stages = table.labels("stage")
        frames = frame_numbers(table)
        self.rows = []
        absent = []
        for row, (file, cell) in enumerate(zip(files, table.cells("file"), strict=True)):
            if file:
                self.rows.append(
                    FrameRow(row, file, names[row], times[row], stages[row], frames[row])
                )
            else:
                absent.append(cell or f"line {table.lines[row]}")
                plan.unreadable.append((cell, names[row], "the file is missing"))
        plan.note(f"Rows of {table.path.name} without an image", absent)
        self.has_times = bool(np.isfinite(self.times.hours).any())

    def forget_times(self) -> None:
        self.times = Times(self.times.hours)
        self.has_times = False
        for row in self.rows:
            row.time = math.nan

    def sequences_by_file(self) -> dict[str, list[str]]:
        """What the column `sequence` says, in the order of the rows."""
        found: dict[str, list[str]] = {}
        for row in self.rows:
            if row.sequence and row.sequence not in found.setdefault(row.file, []):
                found[row.file].append(row.sequence)
        nameless = [row.file for row in self.rows if not row.sequence]
        self.plan.note(f"Rows of {self.table.path.name} without a sequence, left out", nameless)
        require_one_spelling(self.table, [row.sequence for row in self.rows])
        return found

    def apply(self, names_sequences: bool) -> None:
        """Give the plan's frames their rows. Where those give times, other frames are left out."""
        by_file = defaultdict(list)
        for row in self.rows:
            by_file[row.file].append(row)
        excluded = exclusions(self.table)
        unlisted: list[str] = []
        dropped: list[str] = []
        owned = []
        for sequence in self.plan.sequences:
            pairs = self._pairs(sequence, by_file, names_sequences)
            for entry, row in pairs:
                entry.stage = row.stage or entry.stage
            unlisted += self._give_times(sequence, pairs, names_sequences)
            unwanted = {id(entry): entry.file for entry, row in pairs if excluded[row.row]}
            sequence.entries = [entry for entry in sequence.entries if id(entry) not in unwanted]
            dropped += dict.fromkeys(unwanted.values())
            owned.append((sequence, [row.row for _, row in pairs]))
        if self.times.are_dates or (self.times.may_be_clock and past_midnight(self.plan.sequences)):
            for sequence in self.plan.sequences:
                if sequence.times_table:
                    sequence.start_at_zero()
        self._describe(owned)
        self.plan.note(f"Images that {self.table.path.name} does not list, left out", unlisted)
        self.plan.note(f"Frames that {self.table.path.name} excludes", dropped)

    def _pairs(
        self, sequence: PlannedSequence, by_file: dict[str, list[FrameRow]], is_named: bool
    ) -> list[tuple[Entry, FrameRow]]:
        """Each of a sequence's rows with its frame, in the order of the rows."""
        entries_in = defaultdict(list)
        for entry in sequence.entries:
            entries_in[entry.file].append(entry)
        whole_file = sequence.name.rpartition("/")[0]  # The name, where a file has several series.
        pairs = []
        for file, entries in entries_in.items():
            rows = by_file.get(file, [])
            if is_named:
                own = [row for row in rows if row.sequence == sequence.name]
                rows = own or [row for row in rows if row.sequence == whole_file]
            if len(entries) == len(rows) == 1:
                pairs.append((entries[0], rows[0]))
            elif rows:
                pairs += self._in_stack(entries, rows)
        return sorted(pairs, key=lambda pair: pair[1].row)

    def _in_stack(self, entries: list[Entry], rows: list[FrameRow]) -> list[tuple[Entry, FrameRow]]:
        path = self.table.path
        file = rows[0].file
        if len(rows) == 1 and rows[0].frame is None:  # It speaks of the whole stack.
            whole = FrameRow(rows[0].row, file, "", math.nan, rows[0].stage, None)
            return [(entry, whole) for entry in entries]
        repeats = len(rows) if len(entries) == 1 else 1
        if rows[0].frame is None:
            placed = list(enumerate(sorted(rows, key=attrgetter("time"))))
        else:
            placed = [(row.frame, row) for row in rows if row.frame is not None]
            repeats = max(repeats, *Counter(frame for frame, _ in placed).values())
        require(repeats == 1, f"{path} lists {file} {repeats} times. Keep one row for each frame.")
        require(
            max(frame for frame, _ in placed) < len(entries),
            f"{path} lists more frames than the {len(entries)} in {file}.",
        )
        return [(entries[frame], row) for frame, row in placed]

    def _give_times(
        self, sequence: PlannedSequence, pairs: list[tuple[Entry, FrameRow]], is_named: bool
    ) -> list[str]:
        """Returns what is left out for lack of a row."""
        are_stills = len({entry.file for entry in sequence.entries}) == len(sequence.entries)
        if any(not math.isnan(row.time) for _, row in pairs) or (self.has_times and not pairs):
            for entry, row in pairs:
                entry.time = row.time
            listed = {id(entry) for entry, _ in pairs}
            unlisted = Counter(one.file for one in sequence.entries if id(one) not in listed)
            sequence.entries = [entry for entry, _ in pairs]
            sequence.timed = self.timed
            sequence.times_table = self.table.path if self.timed else None
            return [file if n == 1 else f"{n} frames of {file}" for file, n in unlisted.items()]
        if is_named and are_stills and all(row.frame is not None for _, row in pairs):
            for entry, row in [] if sequence.timed else pairs:
                entry.time = entry.step = row.frame or 0
        return []

    def _describe(self, owned: list[tuple[PlannedSequence, list[int]]]) -> None:
        table = self.table
        conditions = condition_columns(table)
        note_unused(self.plan, table, table.titles("step") if "time" in table else [])
        if conditions or any(role in table for role in ("group", "grade", "split")):
            facts = facts_from(table.without("exclude"), conditions)
            rows = [(sequence, facts[row]) for sequence, own in owned for row in own]
            describe(self.plan, table.path, rows)
