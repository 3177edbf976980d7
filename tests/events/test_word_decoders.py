"""Words written out by hand, and streams judged by other decoders."""

import itertools

import faery
import numpy as np
import pytest
from event_examples import SIZE, scene, words

from neuro_perception.events.decoding.words import WordDecoder
from neuro_perception.sensors.events import Tally, join_events
from neuro_perception.simulation.events import evt3_words

START = 0x8001, 0x6002, 0x0005  # 4,098 us, in row 5.


def decode(encoding, data):
    tally = Tally()
    return WordDecoder(encoding, SIZE, tally).decode(data).tolist(), +tally


def test_evt3_singles_and_vectors():
    events, tally = decode("evt3", words(*START, 0x2807, 0x3010, 0x4801, 0x5F81, 0xA001, 0x4001))
    assert events == [(4098, x, 5, x == 7) for x in (7, 16, 27, 28, 35, 36)]
    assert tally == {"triggers": 1}


def test_evt3_gives_nothing_before_a_high_and_then_a_low_time():
    early = 0x6009, 0x0005, 0x2001, 0x8001, 0x2002
    assert decode("evt3", words(*early, 0x6002, 0x2003))[0] == [(4098, 3, 5, 0)]


@pytest.mark.parametrize(
    ("first", "second", "high"),
    [(4095, 0, 4096), (4000, 100, 4196), (7, 7, 7), (7, 5, 5), (100, 4000, 4000)],
    ids=["wrap", "wrap in a gap", "repeat", "small step back", "long quiet"],
)
def test_evt3_high_times(first, second, high):
    events, _ = decode("evt3", words(0x8000 | first, 0x6123, 0x0001, 0x8000 | second, 0x2001))
    assert events == [(high * 4096 + 0x123, 1, 1, 0)]


def test_a_damaged_evt3_high_time_is_not_taken_for_a_wrap():
    events, tally = decode("evt3", words(*START, 0x8401, 0x8C77, 0x8002, 0x2001))
    assert (events, tally) == ([(8194, 1, 5, 0)], {"unknown_words": 1})


def test_evt3_skips_and_counts_what_is_damaged_but_not_padding():
    outside = 0x2000 | 346, 0x3000 | 344, 0x400F, 260, 0x2001, 0x0806
    events, tally = decode("evt3", words(*START, 0x9999, 0xE000, 0x7000, 0xB000, *outside, 0x2001))
    assert [event[1:3] for event in events] == [(344, 5), (345, 5), (1, 6)]
    assert tally == {"outside": 4, "unknown_words": 1}


def test_evt2_wraps_after_four_hours():
    def event(low, x, y, on):
        return on << 28 | low << 22 | x << 11 | y

    data = np.uint32(
        [event(1, 1, 1, 1), 0x8FFFFFFF, event(63, 3, 4, 1), 1 << 31, event(2, 5, 6, 0)]
    )
    assert decode("evt2", data.tobytes())[0] == [(2**34 - 1, 3, 4, 1), (2**34 + 2, 5, 6, 0)]


def test_libcaer_cmp_vectors_run_down_and_time_restarts_with_each_packet():
    decoder = WordDecoder("libcaer_cmp", SIZE, Tally())
    first = decoder.decode(words(0x0001, 0x1002, 0x2009, 0x3803, 0x4010, 0x5081, 0x5001))
    assert first.tolist() == [(4098, 9, y, y == 3) for y in (3, 16, 23, 24)]
    assert decoder.decode(words(0x2001, 0x3002)).tolist() == [(0, 1, 2, 0)]


def test_an_evt3_stream_may_be_cut_anywhere_and_faery_agrees(tmp_path):
    events = scene(start_us=2**24 - 20_000)
    data, rng = evt3_words(events).tobytes(), np.random.default_rng(0)
    cuts = [0, *sorted(rng.integers(len(data), size=500)), None]
    decoder = WordDecoder("evt3", SIZE, Tally())
    found = join_events([decoder.decode(data[a:b]) for a, b in itertools.pairwise(cuts)])
    assert found.tolist() == events.tolist()

    (tmp_path / "a.raw").write_bytes(b"% evt 3.0\n% geometry 346x260\n" + data)
    assert faery.events_stream_from_file(tmp_path / "a.raw").to_array().tolist() == found.tolist()
