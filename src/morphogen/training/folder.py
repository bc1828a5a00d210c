"""A folder that training may resume in: one writer, the same data, the same settings."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from morphogen.errors import require
from morphogen.storage import claim, kind_of, read_manifest, require_free


def earlier_manifest(folder: Path, kind: str) -> dict[str, Any] | None:
    """The manifest of an earlier start, or None for a free folder. Anything else is refused."""
    if kind_of(folder) == kind:
        return read_manifest(folder, kind)
    require_free(folder)
    return None


def require_same_settings(
    folder: Path, stored: Mapping[str, Any], given: Mapping[str, Any]
) -> None:
    for name, value in given.items():
        require(
            stored[name] == value,
            f"{folder} was started with --{name.replace('_', '-')} "
            f"{'unset' if stored[name] is None else stored[name]}, not {value}. "
            "Use the same to resume it, or choose another --out.",
        )


def require_same_data(folder: Path, stored: Mapping[str, str], now: Mapping[str, str]) -> None:
    changed = [part for part in {**stored, **now} if stored.get(part) != now.get(part)]
    require(
        not changed,
        f"The data is not what {folder} was started on: its {', '.join(changed)} changed. "
        "Choose another --out.",
    )


sole_writer = claim
