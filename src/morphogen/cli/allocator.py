"""Memory settings for a process that is Morphogen's own. The API never changes them."""

import ctypes
import platform

_TRIM_THRESHOLD = -1  # mallopt's numbers for its settings.
_MMAP_THRESHOLD = -3


def reuse_freed_memory() -> None:
    """glibc hands each large tensor back to the kernel, and page faults then slow every step."""
    if platform.system() == "Linux" and platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_TRIM_THRESHOLD, 2**30)
        libc.mallopt(_MMAP_THRESHOLD, 2**25)
