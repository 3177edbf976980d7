"""Times that never fall."""

import ctypes

from neuro_perception.runtime.native import address, library
from neuro_perception.sensors.events import EVENT, MAX_TIME_US, Events, Tally

TOLERANCE_US = 100_000  # A smaller fall is an event out of order. A larger step is a leap.


class Timeline:
    """A stray takes its neighbour's time. After a restart, time goes on from where it was."""

    def __init__(self, tally: Tally) -> None:
        self.offset_us = 0
        self.last_us = -MAX_TIME_US
        self._tally = tally

    def order(self, events: Events, is_last: bool = True) -> int:
        """Add the offset and put the times right, in place, and return how many are done.

        That is all of them, unless more are to come and are needed to judge a leap.
        """
        state = (ctypes.c_int64 * 5)(self.offset_us, self.last_us, TOLERANCE_US)
        start = address(events, EVENT, (len(events),))
        done: int = library().np_order_events(state, start, len(events), is_last)
        self.offset_us, self.last_us, _, strays, jumps = state
        self._tally["strays"] += strays
        self._tally["time_resets"] += jumps
        return done
