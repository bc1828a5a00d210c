"""Keep count of what decoded frames show: their depth, channels, range and likeness."""

from dataclasses import dataclass, field

import numpy as np

from morphogen.data.layouts.plan import Entry
from morphogen.data.store.duplicates import find_duplicates
from morphogen.data.store.frame_file import FrameFile
from morphogen.data.store.resizing import Traits
from morphogen.data.store.reuse import Ledger
from morphogen.data.store.scale import shared_range
from morphogen.data.timelapse import Array, Pixels
from morphogen.errors import MorphogenError


@dataclass
class Job:
    """Some frames of one sequence to decode, and then what came of them."""

    sequence: int
    first: int  # Counted through the whole plan.
    entries: list[Entry]
    keys: list[str] = field(default_factory=list)
    traits: list[Traits] = field(default_factory=list)
    damaged: dict[int, str] = field(default_factory=dict)
    block: Array | None = None
    sketches: Array | None = None


class Tally:
    """What the frames so far have shown."""

    def __init__(self, sequence_count: int) -> None:
        self.ledger = Ledger()
        self.kinds: dict[Traits, int] = {}
        self.by_sequence: list[list[Traits]] = [[] for _ in range(sequence_count)]
        self.sketches: list[Array] = []
        self.damaged: dict[int, str] = {}
        self.with_nan: list[int] = []
        self.depths: dict[str, str] = {}  # An example file for each.
        self.channels: dict[int, str] = {}

    def add(self, job: Job) -> None:
        self.damaged |= job.damaged
        if job.block is None or job.sketches is None:
            return
        read = [pair for pair in enumerate(job.entries, job.first) if pair[0] not in job.damaged]
        for (place, entry), traits in zip(read, job.traits, strict=True):
            if traits not in self.kinds:
                self.kinds[traits] = len(self.kinds)
                self._note_depth(traits.dtype, entry.file)
            if traits.had_nan:
                self.with_nan.append(place)
        self.channels.setdefault(job.block.shape[-1], job.entries[0].file)
        self.by_sequence[job.sequence] += job.traits
        self.sketches.append(job.sketches)
        self.ledger.keys += job.keys
        self.ledger.channels += [job.block.shape[-1]] * len(job.keys)
        self.ledger.kinds += [self.kinds[traits] for traits in job.traits]

    def _note_depth(self, dtype: str, file: str) -> None:
        self.depths.setdefault("float32" if dtype.startswith("float") else dtype, file)
        if len(self.depths) > 1:
            found = " and ".join(f"{file} is {depth}" for depth, file in self.depths.items())
            raise MorphogenError(f"{found}, so they share no intensity scale. Convert one.")

    def pixels(self, file: FrameFile, given: Pixels | None) -> Pixels:
        if len(self.channels) > 1 and 2 in self.channels:
            found = " and ".join(f"{name} has {n} channels" for n, name in self.channels.items())
            raise MorphogenError(f"{found}. Choose the same ones in all with --channel.")
        (dtype,) = self.depths
        fluorescence = any(traits.fluorescence for traits in self.kinds)
        low, high = np.array([[0.0], [255.0]])
        if dtype != "uint8":
            low, high = shared_range([own for own in self.by_sequence if own], fluorescence)
        is_coloured = fluorescence or file.is_coloured(float((high - low).max()))
        channels = max(self.channels) if is_coloured else 1
        if given and given.dtype == dtype != "uint8" and len(given.low) in (1, channels):
            low, high = np.array([given.low, given.high])
        sizes = {
            traits.micrometres and round(traits.micrometres * traits.side / file.size, 6)
            for traits in self.kinds
        }
        micrometres = sizes.pop() if len(sizes) == 1 else None
        return Pixels(channels, dtype, low.tolist(), high.tolist(), fluorescence, micrometres)

    def duplicates(self, store: Array) -> list[list[int]]:
        present = [number for number, own in enumerate(self.by_sequence) if own]
        lengths = [len(self.by_sequence[number]) for number in present]
        pairs = find_duplicates(store, lengths, np.concatenate(self.sketches))
        return [[present[one] for one in pair] for pair in pairs]
