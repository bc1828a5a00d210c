"""What a layout says about a folder, before any pixel is decoded."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(slots=True)
class Entry:
    """A file that holds one frame, one frame of a stack (`frame`), or a whole stack."""

    file: str
    time: float = math.nan
    stage: str = ""
    frame: int | None = None


@dataclass
class PlannedSequence:
    name: str
    entries: list[Entry] = field(default_factory=list)
    stack: bool = False
    timed: bool = False  # Times are hours, and not just frame numbers.
    group: str = ""
    grades: dict[str, str] = field(default_factory=dict)
    split: str = ""
    conditions: dict[str, str] = field(default_factory=dict)


@dataclass
class Plan:
    root: Path
    sequences: list[PlannedSequence] = field(default_factory=list)
    stage_order: Sequence[str] = ()
    notes: list[str] = field(default_factory=list)
    unreadable: list[tuple[str, str, str]] = field(default_factory=list)  # file, sequence, why
    outside_files: list[Path] = field(default_factory=list)

    def note(self, what: str, names: Sequence[str]) -> None:
        """Record things that were left out or assumed, by name."""
        if names:
            self.notes.append(f"{what} ({len(names)}): {', '.join(names)}")


def start_at_zero(sequence: PlannedSequence) -> None:
    """Turn timestamps into hours since the sequence's first frame."""
    first = min((e.time for e in sequence.entries if not math.isnan(e.time)), default=0)
    for entry in sequence.entries:
        entry.time = round(entry.time - first, 9)
