"""Windows' rule, on Linux: what is open or mapped cannot be renamed, replaced or deleted."""

import errno
import os
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

_enforced = False
_hooked = False


def sharing_error(path):
    error = PermissionError(errno.EACCES, "The file is in use", str(path))
    error.winerror = 32
    return error


def _files_in_use():
    with open("/proc/self/maps", errors="surrogateescape") as maps:
        names = {line[line.index("/") : -1] for line in maps if "/" in line}
    for descriptor in os.listdir("/proc/self/fd"):
        with suppress(OSError):
            names.add(os.readlink(f"/proc/self/fd/{descriptor}"))
    return names


def _full_path(path, folder_descriptor):
    path = Path(os.fsdecode(path))
    if folder_descriptor not in (None, -1):
        path = os.readlink(f"/proc/self/fd/{folder_descriptor}") / path
    return str(path.parent.resolve() / path.name)


def _audit(event, arguments):
    if not _enforced or event not in ("os.rename", "os.remove"):
        return
    if event == "os.rename":
        source, target, source_folder, target_folder = arguments
        paths = [_full_path(source, source_folder), _full_path(target, target_folder)]
    else:
        paths = [_full_path(*arguments)]
    # Morphogen and filelock remove a lock file in one way on Windows and in another elsewhere.
    if paths[0].endswith("lock") or "filelock" in paths[0]:
        return
    for name in _files_in_use():
        if any(name == path or name.startswith(path + "/") for path in paths):
            raise sharing_error(name)


@contextmanager
def windows_rule(enforced=True):
    """Within this, every rename, replace and delete of this process is checked."""
    global _enforced, _hooked
    if not _hooked and sys.platform == "linux":
        sys.addaudithook(_audit)
        _hooked = True
    before = _enforced
    _enforced = enforced
    try:
        yield
    finally:
        _enforced = before
