"""The C allocator's settings, for a process that serves."""

import ctypes
import platform

M_ARENA_MAX = -8


def share_freed_memory() -> None:
    """Call it before any thread starts. glibc would keep what each thread frees for that thread alone."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(M_ARENA_MAX, 1)
