"""Returns freed memory to the operating system."""

import ctypes
import platform


def release_freed_memory() -> None:
    """Trim glibc's per-thread arenas, which hold hundreds of megabytes after a fit of a million rows."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
