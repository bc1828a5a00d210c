"""Files that their folder's manifest vouches for, so that damaged or swapped ones are refused."""

from pathlib import Path

from morphogen.errors import MorphogenError
from morphogen.storage.disk import patiently
from morphogen.storage.files import atomic_file, write_json
from morphogen.storage.manifests import (
    MANIFEST,
    USUAL_REMEDY,
    checksum_of,
    stored_checksums,
    stored_content,
)


def write_checked(path: Path, content: bytes) -> None:
    """Write a file atomically, and record its checksum in the manifest beside it, if there is one.

    The manifest accepts both the old and the new file until the new one is in place, so a kill
    at any moment leaves a folder that opens.
    """
    if not (path.parent / MANIFEST).is_file():
        with atomic_file(path) as partial:
            partial.write_bytes(content)
        return
    new = checksum_of(content)
    old = stored_checksums(path.parent).get(path.name)
    with atomic_file(path) as partial:
        partial.write_bytes(content)
        if old:
            _record(path, [*old, new])
    _record(path, [new])


def _record(path: Path, accepted: list[str]) -> None:
    content = stored_content(path.parent)
    content.setdefault("checksums", {})[path.name] = accepted
    write_json(path.parent / MANIFEST, content)


def read_checked(path: Path, remedy: str = USUAL_REMEDY) -> bytes:
    """A file's content. It is read and not mapped, so that Windows lets it be replaced.

    Raises:
        MorphogenError: It differs from what the manifest beside it records.
    """
    before = stored_checksums(path.parent).get(path.name)
    content = patiently(path.read_bytes)
    if not before:
        return content
    # Training may have replaced the file since the manifest was read.
    after = stored_checksums(path.parent).get(path.name, [])
    if checksum_of(content) not in before + after:
        raise MorphogenError(
            f"{path} is damaged, or belongs to another folder: its checksum is wrong. {remedy}"
        )
    return content
