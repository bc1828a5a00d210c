"""Keep the cache within bounds. A running job has its frames mapped, and does not notice."""

import os
import shutil
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout

SOURCE_NOTE = "source.txt"  # In each source's entry: the path that it was read from.

MOST_BYTES = 20 * 10**9
MOST_DAYS = 30
MOST_VARIANTS = 6  # Of each source: sizes, options and scales.
_NEGLIGIBLE_SHARE = 1e-4  # Measuring the whole cache would take longer than reading so little.


def remove(path: Path) -> None:
    """Whole or not at all: Windows refuses to rename a folder whose files are in use."""
    with suppress(OSError):
        if path.is_file():
            path.unlink()
            return
        doomed = path.with_name(f".old-{path.name}")
        shutil.rmtree(doomed, ignore_errors=True)
        path.rename(doomed)
        shutil.rmtree(doomed, ignore_errors=True)


def _last_used(path: Path) -> float:
    try:
        return path.stat().st_mtime
    except OSError:
        return 0


def keep_latest(paths: Iterable[Path], count: int = MOST_VARIANTS) -> None:
    for path in sorted(paths, key=_last_used, reverse=True)[count:]:
        remove(path)


def evict(root: Path, current: Path) -> None:
    """Remove entries whose source is gone, long unused ones, and the oldest beyond the bound."""
    entries = [path for path in root.glob("*") if path.is_dir() and path != current]
    used = _bytes_in(current)
    is_worth_measuring = used > MOST_BYTES * _NEGLIGIBLE_SHARE
    for entry in sorted(entries, key=_last_used, reverse=True):
        size = _bytes_in(entry) if is_worth_measuring else 0
        is_old = time.time() - _last_used(entry) > MOST_DAYS * 86_400
        if is_old or used + size > MOST_BYTES or _has_no_source(entry):
            _remove_unless_busy(entry)
        else:
            used += size


def _bytes_in(folder: Path) -> int:
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(OSError):
                total += os.stat(os.path.join(parent, name)).st_size
    return total


def _has_no_source(entry: Path) -> bool:
    try:
        return not os.path.exists((entry / SOURCE_NOTE).read_bytes())
    except OSError:
        return entry.name.startswith(".old-")


def lock_of(entry: Path) -> FileLock:
    return FileLock(entry.with_name(f"{entry.name}.lock"))


def _remove_unless_busy(entry: Path) -> None:
    lock = lock_of(entry)
    with suppress(Timeout, OSError):
        with lock.acquire(timeout=0):
            remove(entry)
        Path(lock.lock_file).unlink()
