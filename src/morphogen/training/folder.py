"""A folder that training may resume in: one writer, the same data, the same settings."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from morphogen.data.timelapse import digest
from morphogen.errors import MorphogenError, require
from morphogen.storage import cache_folder, kind_of, read_manifest, require_free


def earlier_manifest(folder: Path, kind: str) -> dict[str, Any] | None:
    """The manifest of an earlier start, or None for a free folder. Anything else is refused."""
    if kind_of(folder) == kind:
        return read_manifest(folder, kind)
    require_free(folder)
    return None


def require_same_settings(
    folder: Path, stored: Mapping[str, Any], given: Mapping[str, Any]
) -> None:
    for name, value in given.items():
        require(
            stored[name] == value,
            f"{folder} was started with --{name.replace('_', '-')} "
            f"{'unset' if stored[name] is None else stored[name]}, not {value}. "
            "Use the same to resume it, or choose another --out.",
        )


def require_same_data(folder: Path, stored: Mapping[str, str], now: Mapping[str, str]) -> None:
    changed = [part for part in {**stored, **now} if stored.get(part) != now.get(part)]
    require(
        not changed,
        f"The data is not what {folder} was started on: its {', '.join(changed)} changed. "
        "Choose another --out.",
    )


@contextmanager
def sole_writer(folder: Path) -> Iterator[None]:
    path = cache_folder() / "locks" / digest(str(folder.resolve()))
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(path).acquire(timeout=0)
    except Timeout as error:
        raise MorphogenError(f"Another command is training in {folder}.") from error
    with lock:
        for leftover in folder.glob(".*.partial.*"):  # From a kill during a save.
            leftover.unlink()
        yield
