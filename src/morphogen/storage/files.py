"""Single files, which are either complete or unchanged."""

import itertools
import json
import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from platformdirs import user_cache_path

PathLike = str | os.PathLike[str]
T = TypeVar("T")

# Names that only Morphogen gives. Nothing else is ever taken for litter.
PARTIAL = ".morphogen-partial"
_PARTIAL_FILE = re.compile(rf"\..*\.\d+{re.escape(PARTIAL)}(\.[^.]*)?")
_PARTIAL_FILE_OF_VERSION_1 = re.compile(
    r"\.(model|checkpoint|morphogen|preview|scores|benefit)\.[0-9a-f]{8}\.partial"
    r"\.(safetensors|json|png)"
)

_LONGEST_STEM = 40  # Leaves room within the file system's limit on a name.
_ABANDONED_SECONDS = 3600  # No file that is being written rests this long.
_SHARING_ERRORS = (5, 32, 33)  # Windows: access denied, file in use, and region locked.
_PAUSES = (0.01, 0.03, 0.1, 0.3, 0.6, 1.0, 1.0)  # A virus scanner lets go within seconds.


def cache_folder() -> Path:
    """Where Morphogen keeps what it can make again. MORPHOGEN_CACHE chooses it."""
    return Path(os.environ.get("MORPHOGEN_CACHE") or user_cache_path("morphogen"))


def patiently(action: Callable[..., T], *arguments: object) -> T:
    """Call `action`, such as `os.replace`, again for a few seconds while Windows holds the file."""
    for pause in _PAUSES:
        try:
            return action(*arguments)
        except PermissionError as error:
            if getattr(error, "winerror", None) not in _SHARING_ERRORS:
                raise
        time.sleep(pause)
    return action(*arguments)


@contextmanager
def atomic_file(path: Path) -> Iterator[Path]:
    """Yield a path to write to. `path` changes only once that file is complete and on disk.

    This replaces `path`, so it is for Morphogen's own files. A command's results go through
    `output_files` or `output_folder`.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = _new_partial_file(path)
    try:
        yield partial
        with partial.open("rb+") as written:
            os.fsync(written.fileno())
        patiently(os.replace, partial, path)
    except BaseException:
        with suppress(OSError):
            patiently(os.unlink, partial)
        raise


def _new_partial_file(path: Path) -> Path:
    """The first numbered name that no other writer has. Abandoned ones are used again."""
    numbers = itertools.count()
    while True:
        name = f".{path.stem[:_LONGEST_STEM]}.{next(numbers)}{PARTIAL}{path.suffix}"
        partial = path.with_name(name)
        with suppress(OSError):
            if time.time() - partial.stat().st_mtime > _ABANDONED_SECONDS:
                partial.unlink()
        with suppress(FileExistsError):
            partial.touch(exist_ok=False)
            return partial


def is_partial_file(name: str) -> bool:
    """Whether `atomic_file` gave this name."""
    return bool(_PARTIAL_FILE.fullmatch(name) or _PARTIAL_FILE_OF_VERSION_1.fullmatch(name))


def write_json(path: Path, content: Any) -> None:
    with atomic_file(path) as partial:
        partial.write_text(json.dumps(content, indent=1, allow_nan=False), encoding="utf-8")
