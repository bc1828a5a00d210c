"""Take frames from an earlier store of the same files, in place of decoding them again."""

import threading
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from morphogen.data.formats.reader import Moment
from morphogen.data.store.frame_file import FRAMES, HEADER_BYTES, RESIZED
from morphogen.data.store.records import DAMAGE, read_record
from morphogen.data.store.resizing import Frame, Traits

LEDGER = "decoded.json"


def key_of(moment: Moment) -> str:
    """The same for the same pixels, as long as the source's files do not change."""
    pieces = (f"{p.file}:{p.series}:{p.frame}" for planes in moment.layers for p in planes)
    return "|".join(pieces) + (f"|{len(moment.layers)}" if moment.has_channel_files else "")


@dataclass
class Ledger:
    """Which source each row of a store came from."""

    keys: list[str] = field(default_factory=list)
    channels: list[int] = field(default_factory=list)
    kinds: list[int] = field(default_factory=list)  # Positions in `traits`. Most rows share one.
    traits: list[Traits] = field(default_factory=list)
    is_converted: bool = False  # Then the rows are in RESIZED, and FRAMES has lost some of them.


class Earlier:
    """The frames of an earlier store. Without one, or with a damaged one, there are none."""

    def __init__(self, folder: Path | None, size: int) -> None:
        self.size = size
        self.ledger = Ledger()
        self._lock = threading.Lock()
        self._file = None
        try:
            if folder:
                ledger = read_record(folder / LEDGER, Ledger)
                self._file = (folder / (RESIZED if ledger.is_converted else FRAMES)).open("rb")
                self.ledger = ledger
        except DAMAGE:
            pass
        self._row_of = {key: row for row, key in enumerate(self.ledger.keys)}
        depths = [1 if traits.dtype == "uint8" else 4 for traits in self.ledger.traits]
        lengths = np.array(self.ledger.channels, int) * np.array(depths, int)[self.ledger.kinds]
        self._offsets = HEADER_BYTES + np.cumsum([0, *lengths]) * size * size

    def close(self) -> None:
        if self._file:
            self._file.close()

    def frame(self, key: str) -> Frame | None:
        row = self._row_of.get(key)
        if row is None or self._file is None:
            return None
        start, end = self._offsets[row : row + 2].tolist()
        with self._lock:
            self._file.seek(start)
            content = self._file.read(end - start)
        if len(content) < end - start:
            return None
        traits = self.ledger.traits[self.ledger.kinds[row]]
        values = np.frombuffer(content, np.uint8 if traits.dtype == "uint8" else np.float32)
        return Frame(values.reshape(self.size, self.size, -1), traits)
