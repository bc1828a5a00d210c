"""A folder that training may resume in: only with the same data and settings."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from morphogen.errors import require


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
