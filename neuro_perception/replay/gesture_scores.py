"""Gestures that were found, against those that were made."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from neuro_perception.events.gestures.model import NONE
from neuro_perception.events.gestures.vote import Gesture
from neuro_perception.replay.labels import Label

GRACE_S = 0.5  # A gesture may be recognised this long after its end.


def on_event_clock(labels: Sequence[Label], first_s: float) -> list[Label]:
    """Labels that all end before the recording starts count from its start."""
    shift = first_s if all(label.end_s < first_s for label in labels) else 0
    return [Label(name, start + shift, end + shift) for name, start, end in labels]


def spelt_as(labels: Sequence[Label], known: Sequence[str]) -> list[Label]:
    """`Swipe left` is the model's `swipe_left`."""
    spellings = {_plain(name): name for name in known}
    return [each._replace(name=spellings.get(_plain(each.name), each.name)) for each in labels]


def score_gestures(
    found: Sequence[Gesture], labels: Sequence[Label], duration_s: float
) -> dict[str, Any]:
    """A label's answer is the first gesture recognised during it. Any other is a false alarm."""
    made = [label for label in labels if label.name != NONE]
    starts, ends = (np.array([label[index] for label in made]) for index in (1, 2))
    answers: dict[int, Gesture] = {}
    confusion: dict[str, Counter[str]] = defaultdict(Counter)
    for gesture in found:
        time_s = gesture.recognised_us / 1e6
        spans = np.flatnonzero((starts <= time_s) & (time_s <= ends + GRACE_S)).tolist()
        if waiting := [index for index in spans if index not in answers]:
            answers[max(waiting, key=lambda index: made[index].name == gesture.label)] = gesture
        else:
            confusion[NONE][gesture.label] += 1
    delays = []
    for index, label in enumerate(made):
        answer = answers.get(index)
        confusion[label.name][answer.label if answer else NONE] += 1
        if answer and answer.label == label.name:
            delays.append(answer.recognised_us / 1e3 - 1e3 * label.start_s)
    false_alarms = len(found) - len(answers)
    scores: dict[str, Any] = {
        "labelled": len(made),
        "right": len(delays),
        "wrong": len(answers) - len(delays),
        "missed": len(made) - len(answers),
        "false_alarms": false_alarms,
        "false_alarms_per_hour": round(3600 * false_alarms / max(duration_s, 0.01), 2),
    }
    if made:
        scores["accuracy"] = round(len(delays) / len(made), 4)
    if delays:
        scores["delay_ms"] = {
            "p50": round(float(np.median(delays)), 1),
            "max": round(max(delays), 1),
        }
    return scores | {"confusion": {name: dict(row) for name, row in sorted(confusion.items())}}


def _plain(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", name.casefold())
