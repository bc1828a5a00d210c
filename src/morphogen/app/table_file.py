"""The onset table on disk, which the user may also edit by hand while the page is open."""

import itertools
import logging
import os
import shutil
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec

from morphogen.data.tables import OnsetTable, read_onsets, write_onsets
from morphogen.data.timelapse import digest
from morphogen.errors import MorphogenError, require
from morphogen.storage import atomic_file, cache_folder

log = logging.getLogger(__name__)


@dataclass
class Notes:
    """What is worth keeping between sittings, and has no place in the table."""

    stages: list[str] = field(default_factory=list)
    grades: list[str] = field(default_factory=list)
    reviewed: list[str] = field(default_factory=list)  # Sequences that had a proposal, in turn.


class TableFile:
    """Raises MorphogenError if `path` cannot hold the table."""

    def __init__(self, path: Path) -> None:
        require(
            path.suffix.lower() == ".csv" and not path.is_dir(),
            f"--out takes the name of a CSV file, such as onsets.csv, not {path}.",
        )
        folder = next(folder for folder in path.absolute().parents if folder.exists())
        require(
            os.access(folder, os.W_OK),
            f"{folder} cannot be written to. Choose another place for the labels with --out.",
        )
        self.path = path
        self._notes = cache_folder() / "label" / f"{digest(str(path.resolve()))}.json"
        self._seen: tuple[int, ...] = ()
        self._unit = ""
        self._needs_copy = False

    def has_changed(self) -> bool:
        """Whether something else has written the file since it was last read or written here."""
        return self._stamp() != self._seen

    def read(self) -> OnsetTable:
        """Raises MorphogenError if the file is something other than an onset table."""
        stamp = self._stamp()
        table = OnsetTable("", [])
        self._needs_copy = bool(
            stamp and self.path.stat().st_size
        ) and not self._writes_back_the_same(table)
        if self._needs_copy:
            table = read_onsets(self.path)
            self._needs_copy = not self._writes_back_the_same(table)
            require(
                not self._needs_copy or table.unit or any(row.stage for row in table.rows),
                f"{self.path} holds no onsets, and is not overwritten. Choose another --out.",
            )
        self._seen = stamp
        self._unit = table.unit
        return table

    def write(self, table: OnsetTable) -> None:
        """Raises MorphogenError if it could not be saved. The file is then as it was."""
        try:
            if self._needs_copy or self._unit not in ("", table.unit):
                self._keep_original()
            write_onsets(self.path, table)
        except OSError as error:
            raise MorphogenError(
                f"{self.path} could not be saved ({error.strerror}). "
                "If a spreadsheet has it open, close it there."
            ) from error
        self._seen = self._stamp()
        self._unit = table.unit

    def read_notes(self) -> Notes:
        try:
            return msgspec.json.decode(self._notes.read_bytes(), type=Notes)
        except (OSError, msgspec.DecodeError):
            return Notes()

    def write_notes(self, notes: Notes) -> None:
        with suppress(OSError), atomic_file(self._notes) as partial:  # No label depends on them.
            partial.write_bytes(msgspec.json.encode(notes))

    def _stamp(self) -> tuple[int, ...]:
        if not self.path.exists():
            return ()
        stat = self.path.stat()
        return (stat.st_mtime_ns, stat.st_size, stat.st_ino)

    def _writes_back_the_same(self, table: OnsetTable) -> bool:
        with TemporaryDirectory() as folder:
            trial = Path(folder) / self.path.name
            write_onsets(trial, table)
            return trial.read_bytes() == self.path.read_bytes()

    def _keep_original(self) -> None:
        """The user's own layout and remarks would not survive the first change."""
        endings = (f".original{number if number > 1 else ''}" for number in itertools.count(1))
        copies = (self.path.with_name(self.path.name + ending) for ending in endings)
        copy = next(copy for copy in copies if not copy.exists())
        with atomic_file(copy) as partial:
            shutil.copyfile(self.path, partial)
        self._needs_copy = False
        log.info("%s is rewritten in the long form. It is kept as it was in %s.", self.path, copy)
