"""The C allocator, for a process that handles megabytes many times a second."""

import ctypes

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # From glibc's malloc.h.


def reuse_large_blocks() -> None:
    """glibc hands each freed message back to the kernel, which costs 2,000 page faults a sweep."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        mallopt(_M_TRIM_THRESHOLD, 128 << 20)
