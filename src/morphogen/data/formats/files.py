"""Open any supported file, and lend it to one thread at a time."""

import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path

from morphogen.data.formats import suffixes
from morphogen.data.formats.axes import View, view_of
from morphogen.data.formats.series import Series
from morphogen.data.options import ReadOptions
from morphogen.errors import MorphogenError

Opener = Callable[[Path, ExitStack], list[Series]]

# How a name ends, and the module and function that open it. Most modules are slow to import.
_OPENERS: tuple[tuple[str | tuple[str, ...], str, str], ...] = (
    (suffixes.TIFFS, "tiff", "open_tiff"),
    (suffixes.OME_COMPANION, "tiff", "open_companion"),
    (suffixes.MICRO_MANAGER_METADATA, "tiff", "open_listed"),
    (suffixes.VIDEOS, "video", "open_video"),
    (".npy", "arrays", "open_npy"),
    (".npz", "arrays", "open_npz"),
    (".nd2", "vendor", "open_nd2"),
    (".lif", "vendor", "open_lif"),
    (".czi", "vendor", "open_czi"),
    (suffixes.ZARR, "ome_zarr", "open_zarr"),
    ("", "pictures", "open_animation"),
)
_MOST_IDLE = 64  # Each may hold three files open, and macOS allows 256 in all.
# Files are gone through twice, for headers and for frames. Always closing the oldest would close
# each one just before its second turn.
_KEPT_LONGEST = 46


def open_series(path: Path, closing: ExitStack) -> list[Series]:
    """A file's series, which can be read until `closing` is closed."""
    name = path.name.lower()
    module, function = next(opener[1:] for opener in _OPENERS if name.endswith(opener[0]))
    try:
        opener: Opener = getattr(import_module(f"{__package__}.{module}"), function)
        return opener(path, closing)
    except ModuleNotFoundError as error:
        raise MorphogenError(
            f"Reading {path.name} needs the bioio extra. In Morphogen's folder, run "
            'pip install ".[bioio]".'
        ) from error


@dataclass
class OpenFile:
    path: Path
    options: ReadOptions
    series: list[Series]
    closing: ExitStack
    _views: dict[tuple[int, bool], View] = field(default_factory=dict)

    def view(self, number: int, is_stack: bool) -> View:
        if (number, is_stack) not in self._views:
            view = view_of(self.series[number], str(self.path), is_stack, self.options)
            self._views[number, is_stack] = view
        return self._views[number, is_stack]


class OpenFiles:
    """The files under `root`. Those last used stay open, so that their headers are read once."""

    def __init__(self, root: Path, options: ReadOptions, opener: Opener = open_series) -> None:
        self.root = root
        self.options = options
        self.opener = opener
        self._idle: list[OpenFile] = []
        self._lock = threading.Lock()
        weakref.finalize(self, _close_all, self._idle)

    def close(self) -> None:
        """Close what is open now. Files are opened again when they are asked for."""
        with self._lock:
            _close_all(self._idle)

    @contextmanager
    def lend(self, file: str) -> Iterator[OpenFile]:
        path = self.root / file
        opened = self._take(path) or self._open(path)
        try:
            yield opened
        finally:
            with self._lock:
                self._idle.append(opened)
                if len(self._idle) > _MOST_IDLE:
                    self._idle.pop(_KEPT_LONGEST).closing.close()

    def _take(self, path: Path) -> OpenFile | None:
        with self._lock:
            for place in reversed(range(len(self._idle))):
                if self._idle[place].path == path:
                    return self._idle.pop(place)
        return None

    def _open(self, path: Path) -> OpenFile:
        with ExitStack() as closing:
            series = self.opener(path, closing)
            return OpenFile(path, self.options, series, closing.pop_all())


def _close_all(idle: list[OpenFile]) -> None:
    while idle:
        idle.pop().closing.close()


def damage(error: Exception) -> str:
    """Why a file could not be read. Each codec has its own ways to fail, so any error counts.

    Raises:
        MorphogenError, MemoryError: These are not the file's fault, and are raised again.
    """
    if isinstance(error, MorphogenError | MemoryError):
        raise error
    reason = str(error).partition("\n")[0].partition(" '")[0].rstrip(":")
    return f"unreadable: {reason or type(error).__name__}"
