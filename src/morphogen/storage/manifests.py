"""morphogen.json, which says what a folder holds and in which version of the format."""

import hashlib
import json
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, ClassVar, Self

from morphogen.errors import MorphogenError, require
from morphogen.storage.disk import PathLike, patiently
from morphogen.storage.files import write_json
from morphogen.storage.workspace import MANIFEST as MANIFEST
from morphogen.storage.workspace import Workspace

FORMAT_VERSION = 2
USUAL_REMEDY = "Restore the folder from a backup, or make it again with another --out."
_WEIGHT_FILES = "*.safetensors"

Content = dict[str, Any]


@dataclass(frozen=True)
class Envelope:
    """What every manifest has, whatever its kind."""

    kind: str
    format_version: int
    morphogen_version: str = "0.1.0"  # The one release that did not record it.
    # SHA-256, by file name. A file has two while it is being replaced, and none in version 1.
    checksums: dict[str, list[str]] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Manifest:
    """The typed record of one kind of folder. Subclass it as a frozen, keyword-only dataclass.

    Fields may be anything that JSON can hold, other dataclasses included. Their names must differ
    from `Envelope`'s. Stored keys that are no field are ignored.
    """

    kind: ClassVar[str]
    remedy: ClassVar[str] = USUAL_REMEDY  # What to do when the folder is damaged.

    @classmethod
    def migrate(cls, content: Content, version: int) -> Content:
        """Turn content of format `version` into that of the next. By default nothing changed."""
        return content

    @classmethod
    def read(cls, folder: PathLike) -> Self:
        """The folder's manifest, migrated in memory. The folder is not changed.

        Raises:
            MorphogenError: It is missing, damaged, of another kind, or from a newer Morphogen.
        """
        import msgspec  # Here, since --help has no use for it.

        content = read_manifest(Path(folder), cls.kind, cls.remedy)
        try:
            for version in range(content["format_version"], FORMAT_VERSION):
                content = cls.migrate(content, version)
            return msgspec.convert(content, cls, str_keys=True)
        except KeyError as error:
            raise _damaged(Path(folder), f"it lacks {error}", cls.remedy) from error
        except (msgspec.ValidationError, TypeError, ValueError, AttributeError) as error:
            raise _damaged(Path(folder), error, cls.remedy) from error

    def write(self, folder: PathLike) -> None:
        import msgspec

        write_manifest(Path(folder), self.kind, msgspec.to_builtins(self))


@cache
def morphogen_version() -> str:
    from importlib.metadata import version

    return version("morphogen")


def kind_of(folder: Path) -> str | None:
    """What Morphogen stored in this folder, if anything."""
    if (folder / MANIFEST).is_file():
        return str(stored_content(folder)["kind"])
    workspace = Workspace(folder)
    require(
        not (workspace.ready.is_dir() or workspace.old.is_dir()),
        f"{folder} is incomplete. Repeat the command that wrote it.",
    )
    return None


def read_manifest(folder: Path, kind: str, remedy: str = USUAL_REMEDY) -> Content:
    """A manifest as it is stored. `Manifest.read` also migrates and checks it."""
    require(folder.exists(), f"{folder} does not exist.")
    if not (folder / MANIFEST).is_file() and not kind_of(folder):
        raise MorphogenError(f"{folder} is not a {kind}: it has no {MANIFEST}.")
    content = stored_content(folder, remedy)
    require(content["kind"] == kind, f"{folder} is not a {kind}: it holds a {content['kind']}.")
    return content


def write_manifest(folder: Path, kind: str, content: Content) -> None:
    """Write `content` in today's envelope. Weight files keep their checksums, or gain them."""
    checksums = stored_checksums(folder)
    for file in sorted(folder.glob(_WEIGHT_FILES)):
        if file.name not in checksums and not file.name.startswith("."):
            checksums[file.name] = [checksum_of(file.read_bytes())]
    envelope = vars(Envelope(kind, FORMAT_VERSION, morphogen_version(), checksums))
    own = {key: value for key, value in content.items() if key not in envelope}
    write_json(folder / MANIFEST, envelope | own)


def stored_content(folder: Path, remedy: str = USUAL_REMEDY) -> Content:
    """The manifest's content, of which only the envelope is checked."""
    import msgspec

    try:
        content: Content = json.loads(patiently((folder / MANIFEST).read_bytes))
        envelope = msgspec.convert(content, Envelope)
    except (ValueError, msgspec.ValidationError) as error:
        raise _damaged(folder, error, remedy) from error
    require(
        envelope.format_version <= FORMAT_VERSION,
        f"{folder} was written by a newer Morphogen. Upgrade to open it.",
    )
    if envelope.format_version < 1:
        raise _damaged(folder, f"there is no format version {envelope.format_version}", remedy)
    return content


def checksum_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def stored_checksums(folder: Path) -> dict[str, list[str]]:
    if not (folder / MANIFEST).is_file():
        return {}
    return dict(stored_content(folder).get("checksums", {}))


def _damaged(folder: Path, reason: object, remedy: str) -> MorphogenError:
    return MorphogenError(f"{folder / MANIFEST} is damaged ({reason}). {remedy}")
