"""Paths, and the file system's quirks."""

import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from platformdirs import user_cache_path

PathLike = str | os.PathLike[str]
T = TypeVar("T")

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
