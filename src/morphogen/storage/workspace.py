"""The hidden place where output is made, and from which it moves into view.

A workspace lies inside the folder that receives the output, so every move is a rename within one
file system. Renaming `new` to `ready` is the moment at which the output counts. After a kill,
`settle` undoes what came before that moment, or completes what came after it.
"""

import itertools
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from morphogen.errors import MorphogenError
from morphogen.storage.disk import patiently

MANIFEST = "morphogen.json"
# Endings that only Morphogen gives. Nothing else is ever taken for litter.
LOCK = ".morphogen-lock"
PARTIAL = ".morphogen-partial"


@dataclass(frozen=True)
class Workspace:
    folder: Path
    prefix: str = ""  # Tells apart the sets of files that share a folder.

    @property
    def lock(self) -> Path:
        return self.folder / f"{self.prefix}{LOCK}"

    @property
    def root(self) -> Path:
        return self.folder / f"{self.prefix}{PARTIAL}"

    @property
    def new(self) -> Path:
        """The output, while it is being written."""
        return self.root / "new"

    @property
    def ready(self) -> Path:
        """The complete output, while it moves into the folder."""
        return self.root / "ready"

    @property
    def old(self) -> Path:
        """The earlier output that it replaces."""
        return self.root / "old"

    @contextmanager
    def filling(self) -> Iterator[Path]:
        """Yield the empty folder `new`, and settle if anything goes wrong."""
        try:
            self.new.mkdir(parents=True)
            yield self.new
        except BaseException:
            with suppress(OSError, MorphogenError):  # The first error says more.
                self.settle()
            raise

    def commit(self, replaced: Iterable[str]) -> None:
        """Put the new output in the folder, in place of the entries named in `replaced`.

        Raises:
            MorphogenError: Something else took one of its names. Both are kept.
        """
        self.old.mkdir()
        for name in sorted(replaced, key=lambda name: name != MANIFEST):
            patiently(os.rename, self.folder / name, self.old / name)
        self._require_room(self.new)
        patiently(os.rename, self.new, self.ready)
        self.settle()

    def settle(self) -> None:
        """Leave the folder with all of the new output or all of the old, and remove the rest."""
        if self.ready.is_dir():
            self._move_into_view(self.ready)
            # With `ready` gone, anything still in `old` would be brought back.
            if self.old.is_dir():
                patiently(shutil.rmtree, self.old)
        elif self.old.is_dir():
            self._move_into_view(self.old)
        if self.root.is_dir():
            patiently(shutil.rmtree, self.root)

    def _move_into_view(self, source: Path) -> None:
        self._require_room(source)
        # The manifest says that a folder is complete, so it comes last.
        for name in sorted(os.listdir(source), key=lambda name: name == MANIFEST):
            patiently(os.rename, source / name, self.folder / name)

    def _require_room(self, source: Path) -> None:
        taken = [name for name in os.listdir(source) if os.path.lexists(self.folder / name)]
        if not taken:
            return
        places = (self.folder / f"morphogen-result-{number}" for number in itertools.count(1))
        place = next(place for place in places if not os.path.lexists(place))
        patiently(os.rename, source, place)
        raise MorphogenError(
            f"{self.folder / min(taken)} was written by something else meanwhile, and is not "
            f"overwritten. Morphogen's result is in {place}."
        )
