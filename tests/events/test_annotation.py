"""The event picture for people."""

import numpy as np
from gesture_files import filmed

from neuro_perception import EventPipeline
from neuro_perception.messages.results import EventOutputs, snapshot_rates
from neuro_perception.sensors.events import EventBatch

WANTED = {"events/annotated"}


def pictures(parts):
    pipeline, outputs = EventPipeline(128, 128), EventOutputs()
    pipeline.snapshot_hz = snapshot_rates(WANTED, 10)
    events = np.array_split(filmed("swipe_right")[1].events, parts)
    results = [*(pipeline.feed(EventBatch(each, (128, 128))) for each in events), pipeline.finish()]
    found = [each for result in results for each in outputs.of(result, WANTED, "camera", "")]
    (gesture,) = (each for result in results for each in result.gestures)
    return gesture, {each.stamp_ns: each.values["data"].reshape(384, 384, 3) for each in found}


def test_it_shows_each_box_from_when_it_is_known_however_the_packets_are_cut():
    (gesture, whole), (_, cut) = pictures(1), pictures(57)
    np.testing.assert_equal(whole, cut)
    for stamp_ns, picture in whole.items():
        rows, columns = np.nonzero((picture == (255, 220, 0)).all(axis=2))
        assert bool(len(rows)) == (stamp_ns >= 1000 * gesture.recognised_us)
        if len(rows):
            assert abs((columns.min() + columns.max()) / 6 - gesture.box.x) < 2
    assert any((picture == (30, 255, 80)).all(axis=2).any() for picture in whole.values())
