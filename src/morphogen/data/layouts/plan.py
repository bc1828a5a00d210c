"""What is known about a folder's sequences before their frames are decoded."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from natsort import natsorted, ns

from morphogen.data.formats.reader import Moment
from morphogen.data.tables.facts import Facts
from morphogen.data.timelapse import Array


def natural(names: Iterable[str]) -> list[str]:
    """Sorted as people expect: t2 before t10, whatever the letter case."""
    return natsorted(names, alg=ns.IGNORECASE)


def listing_note(what: str, names: Sequence[str]) -> str:
    return f"{what} ({len(names)}): {', '.join(names)}"


@dataclass(slots=True)
class Entry:
    """One frame."""

    moment: Moment
    file: str  # The first of those that hold it.
    time: float = math.nan
    step: float = math.nan  # Its number in its name or stack, where it has one.
    stage: str = ""


@dataclass
class PlannedSequence:
    name: str
    entries: list[Entry] = field(default_factory=list)
    timed: bool = False  # Times are hours, and not just frame numbers.
    times_table: Path | None = None  # The table that gave those hours.
    facts: Facts = field(default_factory=Facts)
    micrometres: float | None = None

    def frame_numbers(self) -> Array:
        """What its times would be without hours: the frames' own numbers, or 0, 1, 2."""
        steps = np.array([entry.step for entry in self.entries], float)
        do_rise = np.isfinite(steps).all() and (np.diff(steps) > 0).all()
        return steps if do_rise else np.arange(len(steps), dtype=float)

    def start_at_zero(self) -> None:
        """Turn timestamps into hours since the first frame."""
        first = min((entry.time for entry in self.entries if not math.isnan(entry.time)), default=0)
        for entry in self.entries:
            entry.time = round(entry.time - first, 9)


@dataclass
class Plan:
    root: Path
    sequences: list[PlannedSequence] = field(default_factory=list)
    stage_order: Sequence[str] = ()
    notes: list[str] = field(default_factory=list)
    unreadable: list[tuple[str, str, str]] = field(default_factory=list)  # File, sequence, why.
    outside_files: list[Path] = field(default_factory=list)  # Images that a table lists elsewhere.
    tables: list[Path] = field(default_factory=list)  # Those that were read.
    had_planes: bool = False  # Whether --plane had anything to choose from.

    @property
    def timed(self) -> bool:
        return all(sequence.timed for sequence in self.sequences)

    def note(self, what: str, names: Sequence[str]) -> None:
        """Record things that were left out or assumed, by name."""
        if names:
            self.notes.append(listing_note(what, names))

    def leave_out(self, problems: Sequence[tuple[str, str, str]]) -> None:
        self.unreadable += problems
        self.note("Frames or files left out", [f"{file} ({why})" for file, _, why in problems])
