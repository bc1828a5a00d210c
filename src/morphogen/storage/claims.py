"""One writer at a time for each output."""

import os
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from morphogen.errors import MorphogenError, require
from morphogen.storage.disk import PathLike, patiently
from morphogen.storage.workspace import LOCK, MANIFEST, PARTIAL, Workspace

# Long enough for another command that only clears litter, and too short to notice.
_WAIT_SECONDS = 0.2
_LONGEST_PREFIX = 50  # Leaves room within the file system's limit on a name, at 4 bytes a letter.
# What the first release left in its own folders when it was killed during a save.
_LITTER_OF_VERSION_1 = re.compile(
    r"\.(model|checkpoint|morphogen|preview|scores|benefit)\.[0-9a-f]{8}\.partial"
    r"\.(safetensors|json|png)"
)


class _Held(threading.local):
    def __init__(self) -> None:
        self.locks: set[Path] = set()


_held = _Held()


@contextmanager
def claim(folder: PathLike) -> Iterator[Workspace]:
    """Be the only writer of `folder`, and clear what a killed command left there.

    The folder is made if need be, and removed again if it stays empty. A thread may claim a
    folder that it already holds.

    Raises:
        MorphogenError: Another command is writing there, or `folder` is a file.
    """
    path = Path(folder)
    require(
        path.is_dir() or not path.exists(),
        f"{path} already exists and is not overwritten. Choose another --out.",
    )
    workspace = Workspace(path.resolve())
    if workspace.lock in _held.locks:
        yield workspace
        return
    with _holding(workspace, path, _WAIT_SECONDS):
        _clear_abandoned(workspace.folder)
        if (path / MANIFEST).is_file():
            for name in filter(_LITTER_OF_VERSION_1.fullmatch, os.listdir(path)):
                patiently(os.unlink, path / name)
        yield workspace


@contextmanager
def claim_file(path: Path, wait_seconds: float = _WAIT_SECONDS) -> Iterator[Workspace]:
    """Like `claim`, for one file and its companions. The rest of its folder stays free."""
    workspace = Workspace(path.parent.resolve(), f".{path.name[:_LONGEST_PREFIX]}")
    with _holding(workspace, path, wait_seconds):
        _clear_abandoned(workspace.folder)
        yield workspace


def _clear_abandoned(folder: Path) -> None:
    """Settle each workspace in the folder whose command is gone."""
    for name in os.listdir(folder):
        if not (name.startswith(".") and name.endswith((LOCK, PARTIAL))):
            continue
        workspace = Workspace(folder, name.removesuffix(LOCK).removesuffix(PARTIAL))
        if workspace.lock not in _held.locks:
            with suppress(MorphogenError, OSError), _holding(workspace, folder, 0):
                pass


@contextmanager
def _holding(workspace: Workspace, shown: Path, wait_seconds: float) -> Iterator[None]:
    with _existing(workspace.folder), _locked(workspace.lock, shown, wait_seconds):
        workspace.settle()
        yield


@contextmanager
def _existing(folder: Path) -> Iterator[None]:
    missing = [one for one in (folder, *folder.parents) if not one.exists()]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        yield
    finally:
        for made in missing:
            with suppress(OSError):
                made.rmdir()


@contextmanager
def _locked(path: Path, shown: Path, wait_seconds: float) -> Iterator[None]:
    """The lock lies with the output, so it holds between users and between a cluster's nodes."""
    from filelock import FileLock, Timeout  # Here, since --help has no use for it.

    lock = FileLock(path)
    try:
        lock.acquire(timeout=wait_seconds)
    except Timeout as error:
        raise MorphogenError(
            f"Another command is writing {shown}. Wait for it, or choose another --out."
        ) from error
    _held.locks.add(path)
    try:
        yield
    finally:
        _held.locks.discard(path)
        # Removed while it is held, or the next writer could lock a file that is about to go.
        # Windows refuses that, and there filelock removes it on release.
        with suppress(OSError):
            path.unlink()
        lock.release()
