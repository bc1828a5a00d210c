"""List a source folder, and sum it up so that any change shows."""

import hashlib
import os
from collections.abc import Iterable
from dataclasses import dataclass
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
    summary = hashlib.sha256()
    visited = set()
    pending = [""]
    while pending:
        prefix = pending.pop()
        folder = source / prefix
        with os.scandir(folder) as found:
            entries = {entry.name: entry for entry in found}
        ancestry = folder.resolve()
        if ancestry in visited or (prefix and MANIFEST in entries):
            continue  # A link back to a folder already seen, or Morphogen's own output.
        visited.add(ancestry)
        stats = []
        for name in sorted(entries):
            entry, lower = entries[name], name.lower()
            if lower.startswith((".", "~$")) or lower in _CLUTTER:
                continue
            if lower.endswith(".zarr"):
                media.append(prefix + name)
                stats.append(signature_of(Path(entry.path).rglob("*")))
            elif entry.is_dir():
                pending.append(f"{prefix}{name}/")
            else:
                is_media = lower.endswith(MEDIA)
                (media if is_media else others).append(prefix + name)
                if (is_media or lower.endswith(tables.SUFFIXES)) and entry.is_file():
                    stat = entry.stat()
                    stats.append(f"{name} {stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns}")
        summary.update(os.fsencode("\n".join([prefix, *stats])) if stats else b"")
        require(
            len(media) <= MAX_FRAMES,
            f"{source} holds more than {MAX_FRAMES:,} images, the limit. Use a part of it.",
        )
    return Listing(source, media, others, summary.hexdigest())


def signature_of(files: Iterable[Path]) -> str:
    stats = [(str(file), file.stat()) for file in sorted(files) if file.is_file()]
    text = repr([(name, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for name, s in stats])
    return hashlib.sha256(text.encode()).hexdigest()
