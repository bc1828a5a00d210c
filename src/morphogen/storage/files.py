"""Single files, which are either complete or unchanged."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from morphogen.storage.claims import claim_file
from morphogen.storage.disk import patiently

_WAIT_SECONDS = 120  # For another writer of the same file, as two commands may be in the cache.


@contextmanager
def atomic_file(path: Path) -> Iterator[Path]:
    """Yield a path to write to. `path` changes only once that file is complete and on disk.

    This replaces `path`, so it is for Morphogen's own files. A command's results go through
    `output_files` or `output_folder`.
    """
    with claim_file(path, _WAIT_SECONDS) as workspace, workspace.filling() as new:
        partial = new / path.name
        yield partial
        with partial.open("rb+") as written:
            os.fsync(written.fileno())
        patiently(os.replace, partial, path)
        workspace.settle()


def write_json(path: Path, content: Any) -> None:
    with atomic_file(path) as partial:
        partial.write_text(json.dumps(content, indent=1, allow_nan=False), encoding="utf-8")
