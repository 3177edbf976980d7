"""A process's tie to its parent, and its allocator."""

import ctypes
import signal

TIED = "NEURO_PERCEPTION_ENDS_WITH_PARENT"  # Set for a node that is to make the tie itself.
_PR_SET_PDEATHSIG = 1
_prctl = ctypes.CDLL(None).prctl  # Looked up now: that is not safe between fork and exec.


def end_with_parent() -> None:
    """Call this in the child. A parent that is killed then leaves nothing behind."""
    _prctl(_PR_SET_PDEATHSIG, signal.SIGTERM)


_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # From glibc's malloc.h.


def reuse_large_blocks() -> None:
    """glibc hands each freed message back to the kernel, which costs 2,000 page faults a sweep."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        mallopt(_M_TRIM_THRESHOLD, 128 << 20)
