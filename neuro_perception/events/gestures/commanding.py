"""Which gestures count as commands: a threshold for each label, and an arming gesture."""

import math
import re
from collections.abc import Sequence

from neuro_perception.errors import InputError
from neuro_perception.events.gestures.focus import Box
from neuro_perception.events.gestures.model import checked_label
from neuro_perception.settings import did_you_mean

_REACH = 2.0  # From the arming gesture's centre, in its box's longer sides: about an arm.
_LATE_US = 100_000  # A gesture is stamped with the end of its window, and so lies a little ahead.


def parse_thresholds(text: str) -> dict[str, float]:
    """From `wave=0.9, grab=off`. Off is a threshold that is never reached."""
    thresholds: dict[str, float] = {}
    for item in filter(str.strip, re.split("[,;]", text)):
        name, _, value = (part.strip() for part in item.rpartition("="))
        is_off = value.lower() == "off"
        is_number = re.fullmatch(r"\d*\.?\d+", value) and 0.5 <= float(value) <= 1
        if not name or not (is_off or is_number):
            raise InputError(
                f"thresholds must be like 'wave=0.9, grab=off', each 0.5 to 1, not {item.strip()!r}"
            )
        if (label := checked_label(name)) in thresholds:
            raise InputError(f"thresholds names {label} twice")
        thresholds[label] = math.inf if is_off else float(value)
    return thresholds


def check_known(setting: str, names: Sequence[str], gestures: Sequence[str]) -> None:
    """A misspelt label would leave a gesture on that was meant to be off."""
    for name in (name for name in names if name not in gestures):
        hint = did_you_mean(name, gestures) or f"; it knows {', '.join(gestures)}"
        raise InputError(f"{setting} names {name!r}, which is no gesture of the model{hint}")


class Arming:
    """After the arming gesture, others count for a while, and only near where it was made."""

    def __init__(self, label: str, seconds: float) -> None:
        self._label = label
        self._lasts_us = round(1e6 * seconds)
        self._since_us = 0
        self.place: Box | None = None  # What is listened to; None while it is not armed.

    def move_to(self, time_us: int, gesture_end_us: int | None) -> None:
        """The time runs from the end of the gesture under way, if any. Going back disarms too."""
        if gesture_end_us is not None:
            self._since_us = max(self._since_us, gesture_end_us)
        if not -_LATE_US <= time_us - self._since_us <= self._lasts_us:
            self.place = None

    def admits(self, label: str, box: Box, time_us: int) -> bool:
        """Whether a gesture that was just recognised counts."""
        if self.place and not self.place.holds(box.x, box.y):
            return False
        if label == self._label:
            side = 2 * _REACH * max(box.width, box.height)
            self.place = Box(box.x, box.y, side, side)
        if self.place:
            self._since_us = time_us
        return self.place is not None
