"""A child's tie to its parent."""

import ctypes
import signal

TIED = "NEURO_PERCEPTION_ENDS_WITH_PARENT"  # Set for a node that is to make the tie itself.
_PR_SET_PDEATHSIG = 1
_prctl = ctypes.CDLL(None).prctl  # Looked up now: that is not safe between fork and exec.


def end_with_parent() -> None:
    """Call this in the child. A parent that is killed then leaves nothing behind."""
    _prctl(_PR_SET_PDEATHSIG, signal.SIGTERM)
