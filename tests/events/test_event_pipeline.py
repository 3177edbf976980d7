"""The public `EventPipeline`."""

import dataclasses
import functools

import numpy as np
import pytest
from gesture_files import filmed

from neuro_perception import EventPipeline, InputError

FIELDS = [("t", "i8"), ("x", "u2"), ("y", "u2"), ("p", "u1")]


@functools.cache
def swipe():
    batch = filmed("swipe_right")[1]
    return batch.size, batch.events.astype(FIELDS)


def results(parts, **settings):
    """All that the parts give, joined."""
    pipeline = EventPipeline(*swipe()[0], **settings)
    pipeline.snapshot_hz = {"preview": 15, "saliency": 15}
    found = [*map(pipeline.process, parts), pipeline.finish()]
    names = "gestures", "ended", "objects", "wake"
    joined = {name: [x for each in found for x in getattr(each, name)] for name in names}
    joined["pictures"] = [(*s[:2], s.content.tobytes()) for each in found for s in each.snapshots]
    joined["kept"] = [row for each in found for b in each.filtered for row in b.events.tolist()]
    return joined


@pytest.mark.parametrize("max_rate", [1e7, 2e4])
def test_packets_may_be_cut_in_any_way(max_rate):
    events, rng = swipe()[1], np.random.default_rng(0)
    whole = results([events], max_rate=max_rate)
    assert [each.label for each in whole["gestures"]] == ["swipe_right"] or max_rate < 1e7
    assert all(whole[name] for name in ("objects", "pictures", "kept", "wake"))
    assert (len(whole["kept"]) < len(events) / 2) == (max_rate < 1e7)
    at_windows = np.flatnonzero(np.diff(events["t"] // 10_000)) + 1
    at_random = [np.sort(rng.integers(len(events), size=count)) for count in (1, 9, 999)]
    for cuts in (at_windows, at_windows - 1, np.arange(500), *at_random):
        assert results(np.split(events, cuts), max_rate=max_rate) == whole


@pytest.mark.parametrize(
    "fields",
    [
        [("x", "i2"), ("y", "i2"), ("p", "?"), ("t", "i4")],
        [("t", ">u8"), ("x", "u8"), ("y", "i8"), ("p", "i1"), ("more", "f4")],
    ],
)
def test_fields_may_have_any_whole_type_and_stay_as_they_are(fields):
    events = swipe()[1]
    given = np.zeros(2 * len(events), fields)[::2]
    for name in "txy":
        given[name] = events[name]
    given["p"] = 2 * events["p"].astype(int) - 1 if given["p"].dtype != bool else events["p"]
    given.flags.writeable = False
    assert results([given]) == results([events])


def test_a_result_stays_as_it_was_returned_and_finish_gives_what_was_under_way():
    size, events = swipe()
    [gesture] = results([events])["gestures"]
    pipeline = EventPipeline(*size)
    result = pipeline.process(events[events["t"] < gesture.recognised_us])
    last = pipeline.finish()
    assert not result.gestures and last.gestures == (gesture,)
    assert last.ended[0].end_us >= gesture.end_us == gesture.recognised_us
    for frozen in (last, gesture, result.objects[0]):
        with pytest.raises(dataclasses.FrozenInstanceError):
            frozen.confidence = 0
    with pytest.raises(InputError, match="has finished"):
        pipeline.process(events)


@pytest.mark.parametrize(
    ("events", "cause"),
    [
        (np.zeros((3, 4), int), "it has no fields"),
        (np.zeros(3, FIELDS[:3]), "its fields are t, x, y"),
        (np.zeros(3, [("t", "f8"), *FIELDS[1:]]), "t must be whole numbers"),
        (np.array([(0, 64, 0, 1)], FIELDS), "x runs from 64 to 64, but the sensor is 64x48"),
        (np.array([(1_700_000_000 * 10**9, 0, 0, 1)], FIELDS), "too large to be microseconds"),
        (np.array([(10**6, 0, 0, 1), (0, 0, 0, 1)], FIELDS), "t falls by 1,000,000"),
    ],
)
def test_bad_events_are_named(events, cause):
    with pytest.raises(InputError, match=cause):
        EventPipeline(64, 48).process(events)


def test_bad_settings_are_named():
    with pytest.raises(InputError, match="did you mean min_confidence"):
        EventPipeline(64, 48, min_confidance=0.9)
    with pytest.raises(InputError, match="each side must be"):
        EventPipeline(64, 0)
