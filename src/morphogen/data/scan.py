"""List a source folder, and sum it up so that any change shows."""

import hashlib
import os
from array import array
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from operator import attrgetter
from pathlib import Path

from morphogen.data import tables
from morphogen.data.options import MAX_FRAMES
from morphogen.errors import require
from morphogen.storage import MANIFEST

STILLS = (".png", ".jpg", ".jpeg", ".bmp", ".webp")
TIFFS = (".tif", ".tiff", ".btf")
VIDEOS = (".mp4", ".avi", ".mov", ".mkv", ".m4v", ".webm")
ARRAYS = (".npy", ".npz")
VENDOR = (".nd2", ".czi", ".lif", ".zarr")
MEDIA = (*STILLS, ".gif", *TIFFS, *VIDEOS, *ARRAYS, *VENDOR)
_MEDIA, _WATCHED = frozenset(MEDIA), frozenset((*MEDIA, *tables.SUFFIXES))
_CLUTTER = ("thumbs.db", "desktop.ini", "__macosx", "@eadir")


@dataclass(frozen=True)
class Listing:
    """Files under `root`, as relative paths with forward slashes."""

    root: Path
    media: list[str]
    others: list[str]
    signature: str


def scan(source: Path) -> Listing:
    require(source.exists(), f"{source} does not exist.")
    if source.is_file() or source.suffix.lower() == ".zarr":
        inside = source.rglob("*") if source.is_dir() else [source]
        return Listing(source.parent, [source.name], [], signature_of(inside))
    media: list[str] = []
    others: list[str] = []
    summary, visited, pending = hashlib.sha256(), set(), [""]
    while pending:
        prefix = pending.pop()
        folder = (source / prefix).resolve()
        if folder in visited or (prefix and (folder / MANIFEST).exists()):
            continue  # A link back to a folder already seen, or Morphogen's own output.
        visited.add(folder)
        watched, stamps = [], array("q")
        with _entries(folder) as entries:
            for entry in sorted(entries, key=attrgetter("name")):
                name = entry.name
                lower = name.lower()
                if lower[0] == "." or lower in _CLUTTER or lower[:2] == "~$":
                    continue
                suffix = lower[lower.rfind(".") :]
                if suffix == ".zarr":
                    media.append(prefix + name)
                    watched.append(signature_of((folder / name).rglob("*")))
                elif entry.is_dir():
                    pending.append(f"{prefix}{name}/")
                else:
                    (media if suffix in _MEDIA else others).append(prefix + name)
                    if suffix in _WATCHED and entry.is_file():
                        stat = entry.stat()
                        watched.append(name)
                        stamps.extend((stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns))
        summary.update(os.fsencode("\n".join([prefix, *watched])) + stamps if watched else b"")
        require(
            len(media) <= MAX_FRAMES,
            f"{source} holds more than {MAX_FRAMES:,} images, the limit. Use a part of it.",
        )
    return Listing(source, media, others, summary.hexdigest())


@contextmanager
def _entries(folder: Path) -> Iterator[Iterable[os.DirEntry[str]]]:
    """Through an open folder where the system allows it: then no file's path is walked again."""
    with ExitStack() as stack:
        where: int | Path = folder
        if os.scandir in os.supports_fd:
            stack.callback(os.close, where := os.open(folder, os.O_RDONLY))
        yield stack.enter_context(os.scandir(where))


def signature_of(files: Iterable[Path]) -> str:
    stats = [(str(file), file.stat()) for file in sorted(files) if file.is_file()]
    text = repr([(name, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for name, s in stats])
    return hashlib.sha256(text.encode()).hexdigest()
