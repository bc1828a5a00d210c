"""List a source folder, and sum it up so that any change shows."""

import hashlib
import os
from array import array
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from operator import attrgetter
from pathlib import Path

from morphogen.data.formats import suffixes
from morphogen.data.options import MAX_FRAMES
from morphogen.errors import MorphogenError, require
from morphogen.storage import MANIFEST

_MEDIA = frozenset(suffixes.MEDIA)
_CLUTTER = ("thumbs.db", "desktop.ini", "__macosx", "@eadir", "$recycle.bin")
_SPREAD_MARKS = (".ome.", "ndtiffstack")  # Such a file may go on in its neighbours.


@dataclass
class Listing:
    """Files under `root`, as relative paths with forward slashes."""

    root: Path
    media: list[str] = field(default_factory=list)
    indexes: list[str] = field(default_factory=list)  # Metadata that ties media files together.
    others: list[str] = field(default_factory=list)
    closed_folders: list[str] = field(default_factory=list)
    sizes: dict[str, int] = field(default_factory=dict)  # Of the media, in bytes.
    signature: str = ""  # Of all that pixels and their order come from. Tables are no part of it.


def scan(source: Path) -> Listing:
    """List a folder and its subfolders, or stand for a single file.

    Raises:
        MorphogenError: `source` is missing, cannot be opened, or holds too many images.
    """
    require(source.exists(), f"{source} does not exist.")
    if source.is_file() or source.suffix.lower() == suffixes.ZARR:
        return Listing(source.parent, [source.name], signature=signature_of(_files_of(source)))
    listing = Listing(source)
    summary = hashlib.sha256()
    visited = set()
    pending = [""]
    while pending:
        prefix = pending.pop()
        folder = (source / prefix).resolve()
        try:
            if folder in visited or (prefix and (folder / MANIFEST).exists()):
                continue  # A link back to a folder already seen, or Morphogen's own output.
            visited.add(folder)
            summary.update(_scan_folder(listing, folder, prefix, pending))
        except OSError as error:
            if not prefix:
                raise MorphogenError(f"{source} cannot be read ({error.strerror}).") from error
            listing.closed_folders.append(prefix.rstrip("/"))
        require(
            len(listing.media) <= MAX_FRAMES,
            f"{source} holds more than {MAX_FRAMES:,} images, the limit. Use a part of it.",
        )
    listing.signature = summary.hexdigest()
    return listing


def _scan_folder(listing: Listing, folder: Path, prefix: str, pending: list[str]) -> bytes:
    """Add one folder's files to the listing, and return what identifies its media."""
    watched = []
    stamps = array("q")
    with _entries(folder) as entries:
        for entry in sorted(entries, key=attrgetter("name")):
            name = entry.name
            lower = name.lower()
            if lower[0] == "." or lower in _CLUTTER or lower[:2] == "~$":
                continue
            suffix = lower[lower.rfind(".") :]
            if suffix == suffixes.ZARR:
                listing.media.append(prefix + name)
                watched.append(signature_of(_files_of(folder / name)))
            elif entry.is_dir():
                pending.append(f"{prefix}{name}/")
            elif suffix in _MEDIA or suffixes.is_index(name):
                (listing.media if suffix in _MEDIA else listing.indexes).append(prefix + name)
                watched.append(name)
                if entry.is_file():
                    stat = entry.stat()
                    listing.sizes[prefix + name] = stat.st_size
                    stamps.extend((stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns))
            else:
                listing.others.append(prefix + name)
    return os.fsencode("\n".join([prefix, *watched])) + stamps if watched else b""


@contextmanager
def _entries(folder: Path) -> Iterator[Iterable[os.DirEntry[str]]]:
    """Through an open folder where the system allows it: then no file's path is walked again."""
    with ExitStack() as stack:
        where: int | Path = folder
        if os.scandir in os.supports_fd:
            where = os.open(folder, os.O_RDONLY)
            stack.callback(os.close, where)
        yield stack.enter_context(os.scandir(where))


def _files_of(source: Path) -> Iterable[Path]:
    if source.is_dir():
        return source.rglob("*")
    if any(mark in source.name.lower() for mark in _SPREAD_MARKS):
        return source.resolve().parent.glob(f"*{source.suffix}")
    return [source]


def signature_of(files: Iterable[Path]) -> str:
    stats = [(file.name, file.stat()) for file in sorted(files) if file.is_file()]
    text = repr([(name, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for name, s in stats])
    return hashlib.sha256(text.encode()).hexdigest()
