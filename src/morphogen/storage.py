"""Output folders: each says what it is, is written atomically, and replaces nothing unasked."""

import json
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from morphogen.errors import MorphogenError, require

MANIFEST = "morphogen.json"
FORMAT_VERSION = 1

PathLike = str | os.PathLike[str]


def cache_folder() -> Path:
    return Path(os.environ.get("MORPHOGEN_CACHE") or user_cache_path("morphogen"))


def _partial(path: Path) -> Path:
    return path.with_name(f".{path.stem[:40]}.{uuid.uuid4().hex[:8]}.partial{path.suffix}")


@contextmanager
def atomic_file(path: Path) -> Iterator[Path]:
    """Yield a path to write to. `path` changes only once that file is complete and on disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = _partial(path)
    try:
        yield partial
        with partial.open("rb+") as written:
            os.fsync(written.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """Yield a folder to fill. Once it is complete, it takes the place of `path`."""
    path = path.resolve()
    partial, old = _partial(path), _partial(path)
    partial.mkdir(parents=True)
    try:
        yield partial
        if path.is_dir() and not any(path.iterdir()):
            # The empty folder may be someone's working directory, or a mount point.
            for child in sorted(partial.iterdir(), key=lambda child: child.name == MANIFEST):
                shutil.move(child, path / child.name)
            return
        if path.exists():
            path.rename(old)
        partial.rename(path)
    finally:
        shutil.rmtree(partial, ignore_errors=True)
        if path.exists():
            shutil.rmtree(old, ignore_errors=True)


def write_json(path: Path, content: Any) -> None:
    with atomic_file(path) as partial:
        partial.write_text(json.dumps(content, indent=1, allow_nan=False), encoding="utf-8")


def write_manifest(folder: Path, kind: str, content: dict[str, Any]) -> None:
    write_json(folder / MANIFEST, {"kind": kind, "format_version": FORMAT_VERSION, **content})


def kind_of(folder: Path) -> str | None:
    """What Morphogen stored in this folder, if anything."""
    return str(_manifest(folder)["kind"]) if (folder / MANIFEST).is_file() else None


def read_manifest(folder: Path, kind: str) -> dict[str, Any]:
    require(folder.exists(), f"{folder} does not exist.")
    found = kind_of(folder)
    holds = f"it holds a {found}" if found else f"it has no {MANIFEST}"
    require(found == kind, f"{folder} is not a {kind}: {holds}.")
    return _manifest(folder)


def _manifest(folder: Path) -> dict[str, Any]:
    try:
        content: dict[str, Any] = json.loads((folder / MANIFEST).read_text(encoding="utf-8"))
        newer = content["format_version"] > FORMAT_VERSION and content["kind"]
    except (ValueError, KeyError, TypeError) as error:
        raise MorphogenError(f"{folder / MANIFEST} is damaged ({error}).") from error
    require(not newer, f"{folder} was written by a newer Morphogen. Upgrade to open it.")
    return content


def require_free(path: Path) -> None:
    """Refuse a path that holds anything already."""
    taken = any(path.iterdir()) if path.is_dir() else path.exists()
    require(not taken, f"{path} already exists and is not overwritten. Choose another --out.")


def require_new_files(path: Path, *endings: str) -> list[Path]:
    """A CSV file and its companions, which share its name. None of them may exist."""
    require(path.suffix.lower() == ".csv", f"--out must name a .csv file, not {path}.")
    paths = [path, *(path.with_name(path.stem + ending) for ending in endings)]
    for one in paths:
        require(
            not one.exists(), f"{one} already exists and is not overwritten. Choose another --out."
        )
    return paths
