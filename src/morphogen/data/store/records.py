"""Typed records in JSON files."""

import json
from pathlib import Path
from typing import TypeVar

import msgspec

from morphogen.storage import atomic_file

T = TypeVar("T")

# A damaged or missing record raises one of these.
DAMAGE = (OSError, ValueError, EOFError, msgspec.ValidationError)


def write_record(path: Path, record: object) -> None:
    # Python's own JSON keeps file names that are no valid Unicode; msgspec's refuses them.
    with atomic_file(path) as partial:
        partial.write_text(json.dumps(msgspec.to_builtins(record)), encoding="utf-8")


def read_record(path: Path, kind: type[T]) -> T:
    return msgspec.convert(json.loads(path.read_bytes()), kind, str_keys=True)
