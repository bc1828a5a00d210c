"""The three ways in which a command writes: a folder, a set of files, a folder to resume in."""

import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from morphogen.errors import require
from morphogen.storage.claims import claim, claim_file
from morphogen.storage.disk import PathLike
from morphogen.storage.manifests import Manifest, kind_of
from morphogen.storage.workspace import LOCK, PARTIAL

M = TypeVar("M", bound=Manifest)

# A folder with only these is empty to its owner. File managers leave the last three.
_UNSEEN = (LOCK, PARTIAL, ".DS_Store", "Thumbs.db", "desktop.ini")


@contextmanager
def output_folder(path: PathLike, replacing: Collection[str] | None = None) -> Iterator[Path]:
    """Claim `path`, and yield a hidden folder to fill. At the end, its entries move into `path`.

    Enter it before the command's work, and close or unmap its files before leaving. On an error
    nothing is left. Whatever else appears in `path` meanwhile stays there.

    Args:
        path: The command's --out.
        replacing: The entries of an earlier output in `path` that this one supersedes. One that
            changes meanwhile is kept. With None, `path` must be empty.

    Raises:
        MorphogenError: `path` is taken, or another command is writing it.
    """
    with claim(path) as workspace:
        if replacing is None:
            require_free(Path(path))
        before = {name: _stamps(workspace.folder / name) for name in replacing or ()}
        with workspace.filling() as new:
            yield new
            workspace.commit(
                name
                for name, stamps in before.items()
                if stamps and stamps == _stamps(workspace.folder / name)
            )


@contextmanager
def output_files(path: PathLike, *endings: str) -> Iterator[list[Path]]:
    """Claim a CSV file and its companions, and yield hidden paths to write them to.

    Those that were written appear together at the end, under the names of the hidden paths.

    Args:
        path: The command's --out, such as stages.csv.
        endings: What follows its stem in each companion's name, such as "-onsets.csv".

    Raises:
        MorphogenError: One of the files exists, or another command is writing them.
    """
    with claim_file(Path(path)) as workspace:
        paths = _require_new_files(Path(path), *endings)
        with workspace.filling() as new:
            yield [new / one.name for one in paths]
            workspace.commit([])


@contextmanager
def resumable_folder(path: PathLike, manifest_type: type[M]) -> Iterator[M | None]:
    """Claim a folder that is written in place, and yield the manifest of an earlier start, if any.

    Write the manifest before anything else, and each file with `atomic_file` or `write_checked`.

    Raises:
        MorphogenError: `path` holds something else, or another command is writing it.
    """
    with claim(path):
        if kind_of(Path(path)) == manifest_type.kind:
            yield manifest_type.read(path)
        else:
            require_free(Path(path))
            yield None


def _stamps(path: Path) -> dict[Path, tuple[int, int]]:
    """The size and time of change of a file, or of all that a folder holds."""
    found = {one: one.lstat() for one in (path, *path.rglob("*")) if os.path.lexists(one)}
    return {one: (stat.st_size, stat.st_mtime_ns) for one, stat in found.items()}


def _seen_entries(folder: Path) -> list[str]:
    return [name for name in os.listdir(folder) if name not in _UNSEEN]


def is_written(path: Path) -> bool:
    """Whether an `output_folder` holds its output, for a command that goes on where it stopped."""
    with claim(path):
        return bool(_seen_entries(path))


def require_free(path: Path) -> None:
    """Refuse a path that holds anything already."""
    taken = _seen_entries(path) if path.is_dir() else path.exists()
    require(not taken, f"{path} already exists and is not overwritten. Choose another --out.")


def _require_new_files(path: Path, *endings: str) -> list[Path]:
    """A CSV file and its companions, which share its name. None of them may exist."""
    require(path.suffix.lower() == ".csv", f"--out must name a .csv file, not {path}.")
    paths = [path, *(path.with_name(path.stem + ending) for ending in endings)]
    for one in paths:
        require(
            not one.exists(), f"{one} already exists and is not overwritten. Choose another --out."
        )
    return paths
