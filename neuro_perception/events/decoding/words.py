"""Decodes the encodings whose words depend on those before them."""

import ctypes

import numpy as np

from neuro_perception.runtime.native import library
from neuro_perception.sensors.events import EVENT, Events, Size, Tally, check_sensor_size

WORD_BYTES = {"evt2": 4, "evt3": 2, "libcaer_cmp": 2}  # In the order of C's codes.
_COUNTS = "outside", "unknown_words", "triggers"
_NOWHERE = 1 << 14  # A line or a base that has not been given yet.


def decoder_state(encoding: str, size: Size) -> list[int]:
    """A fresh `np_decoder`."""
    code = list(WORD_BYTES).index(encoding)
    return [code, *check_sensor_size(size), *[0] * 7, _NOWHERE, _NOWHERE, 0]


class WordDecoder:
    """One camera's stream, which may be cut anywhere. Times are the sensor's, unwrapped."""

    def __init__(self, encoding: str, size: Size, tally: Tally) -> None:
        state = decoder_state(encoding, size)
        self._state = (ctypes.c_int64 * len(state))(*state)
        self._word_bytes, self._tally = WORD_BYTES[encoding], tally
        self.rest = b""  # The start of a word whose end has not come yet.

    def decode(self, data: bytes) -> Events:
        """The events in the next bytes of the stream."""
        data = self.rest + data
        size = len(data) - len(data) % self._word_bytes
        self.rest = data[size:]
        events = np.empty(library().np_decode_room(self._state, data, size), EVENT)
        count = library().np_decode(self._state, data, size, events.ctypes.data)
        if any(counts := self._state[3:6]):
            self._tally.update(dict(zip(_COUNTS, counts, strict=True)))
            self._state[3:6] = [0, 0, 0]
        return events[:count]
