"""Everything that Morphogen stores: output folders and files, manifests and their migrations.

The rules, for every command: it claims its output when it starts, so a second command is refused;
it never removes or overwrites what Morphogen did not write; and when it is killed, repeating it
clears what was left behind.
"""

from morphogen.storage.checksums import read_checked, write_checked
from morphogen.storage.claims import claim
from morphogen.storage.disk import PathLike, cache_folder, patiently
from morphogen.storage.files import atomic_file, write_json
from morphogen.storage.manifests import (
    FORMAT_VERSION,
    MANIFEST,
    Manifest,
    kind_of,
    morphogen_version,
    read_manifest,
    write_manifest,
)
from morphogen.storage.outputs import (
    is_written,
    output_files,
    output_folder,
    require_free,
    resumable_folder,
)

__all__ = [
    "FORMAT_VERSION",
    "MANIFEST",
    "Manifest",
    "PathLike",
    "atomic_file",
    "cache_folder",
    "claim",
    "is_written",
    "kind_of",
    "morphogen_version",
    "output_files",
    "output_folder",
    "patiently",
    "read_checked",
    "read_manifest",
    "require_free",
    "resumable_folder",
    "write_checked",
    "write_json",
    "write_manifest",
]
