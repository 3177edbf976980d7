"""Serialised messages into events in ROS time."""

import numpy as np
import pytest
from event_examples import ARRAY, PACKET, SIZE, event_array, events_of, packet, scene, words

from neuro_perception import InputError
from neuro_perception.events.decoding.packets import PacketDecoder, SensorClock, Timeline
from neuro_perception.events.decoding.records import encode_libcaer
from neuro_perception.messages.events import parse_event_message
from neuro_perception.notes import Notes
from neuro_perception.recordings.bags.bag import Bag
from neuro_perception.sensors.events import Tally, join_events
from neuro_perception.simulation.events import evt3_words

EPOCH_US = 1_700_000_000_000_000


def hear(decoder, data, kind=PACKET, ros1=False):
    return decoder.decode(parse_event_message(data, kind, ros1=ros1))


def mono(events):
    t, x, y, on = (events[name].astype(np.uint64) for name in ("t", "x", "y", "on"))
    return (1000 * t + 2**32 * x + 2**48 * y + 2**63 * on).astype("<u8").tobytes()


@pytest.mark.parametrize("ros1", [False, True])
@pytest.mark.parametrize("frame", ["", "a", "cam0", "camera_"])  # Each shifts CDR's padding.
def test_every_message_gives_the_same_events(frame, ros1):
    events = scene(0.002)
    expected = [(t + EPOCH_US, *rest) for t, *rest in events.tolist()]
    stamp, where = 1000 * expected[1][0], {"frame": frame, "ros1": ros1}
    payloads = {
        "evt3": evt3_words(events).tobytes(),
        "libcaer": encode_libcaer(events, 0),
        "mono": mono(events),
    }
    for encoding, data in payloads.items():
        message = packet(data, encoding, stamp, base=123_456_000, **where)
        batch = hear(PacketDecoder(Tally()), message, ros1=ros1)
        assert (batch.events.tolist(), batch.size) == (expected, SIZE), encoding
    for count in (0, 1, 2, len(events)):
        message = event_array(events_of(*expected[:count]), **where)
        batch = hear(PacketDecoder(Tally()), message, ARRAY, ros1)
        assert (batch.events.tolist(), batch.size) == (expected[:count], SIZE)


def test_libcaer_is_written_as_its_header_lays_it_out():
    data = encode_libcaer(events_of((1005, 3, 2, 1)), 1000)
    assert np.frombuffer(data, "<u4").tolist() == [3 << 17 | 2 << 2 | 0b11, 5]


def test_a_prophesee_array_may_have_its_sides_swapped():
    data = event_array(events_of((1, 600, 2, 1)), size=(480, 640))
    assert parse_event_message(data, "prophesee_event_msgs/msg/EventArray").size == (640, 480)


@pytest.mark.parametrize(
    ("data", "fault"),
    [
        (packet(b"", "evt21"), "'evt21' is unknown: set the driver to evt3"),
        (packet(b"", size=(0, 0)), "size is 0x0"),
        (packet(b"", size=(70_000, 5)), "1 to 2,048"),
        (packet(bytes(100))[:-10], "shorter than its fields say"),
        (packet(bytes(17 << 20)), "the limit is"),
        (b"", "damaged"),
    ],
    ids=range(6),
)
def test_a_bad_message_names_its_fault(data, fault):
    with pytest.raises(InputError, match=fault):
        hear(PacketDecoder(Tally()), data)


def test_damaged_messages_give_ordered_events_inside_the_sensor_or_an_input_error():
    rng, events, decoder, decoded = (
        np.random.default_rng(0),
        scene(0.001),
        PacketDecoder(Tally()),
        0,
    )
    payload = evt3_words(events).tobytes()
    samples = [
        (packet(payload, e), PACKET) for e in ("evt3", "evt2", "libcaer_cmp", "libcaer", "mono")
    ]
    for sample, kind in [*samples, (event_array(events), ARRAY)] * 200:
        data = np.frombuffer(sample, np.uint8).copy()
        data[rng.integers([60, len(data), len(data)])] = rng.integers(256, size=3)
        try:
            batch = hear(decoder, data.tobytes(), kind)
        except InputError:
            continue
        found, decoded = batch.events, decoded + len(batch.events)
        assert (found["x"] < batch.size[0]).all() and (found["y"] < batch.size[1]).all()
        assert (np.diff(found["t"]) >= 0).all()
    assert decoded > 10_000


def test_after_a_lost_packet_the_old_row_and_time_are_not_used():
    decoder = PacketDecoder(tally := Tally())
    hear(decoder, packet(words(0x8001, 0x6002, 0x0005, 0x2001), seq=1))
    assert len(hear(decoder, packet(words(0x2002), seq=2)).events) == 1
    after = hear(decoder, packet(words(0x2003, 0x8002, 0x6000, 0x0009, 0x2004), seq=5))
    assert after.events[["x", "y"]].tolist() == [(4, 9)]
    assert tally["lost_packets"] == 2


def test_ros_time_holds_across_wraps_a_long_loss_a_restart_and_a_loop():
    decoder = PacketDecoder(tally := Tally())
    # Seconds of ROS time, seconds of the sensor's, and the packet's number.
    steps = [(t, t + 3, t + 1) for t in range(40)]
    steps += [(90, 93, 500), (91, 94, 501), (95, 0, 1), (96, 1, 2), (0, 3, 1), (1, 4, 2)]
    for ros_s, sensor_s, seq in steps:
        data = evt3_words(events_of((sensor_s * 10**6, 1, 1, 1))).tobytes()
        batch = hear(decoder, packet(data, stamp_ns=1000 * EPOCH_US + ros_s * 10**9, seq=seq))
        assert batch.events["t"].tolist() == [EPOCH_US + ros_s * 10**6]
    assert tally["time_resets"] == 1


def test_a_late_packet_after_a_loss_does_not_move_a_clock_that_has_wrapped():
    decoder = PacketDecoder(Tally())
    for second, late_us in [*((s, 0) for s in range(20)), (21, 15_000)]:
        data = evt3_words(events_of((second * 10**6, 1, 1, 1))).tobytes()
        stamp_us = EPOCH_US + second * 10**6 + late_us
        batch = hear(decoder, packet(data, stamp_ns=1000 * stamp_us, seq=second + 1))
    assert batch.events["t"][0] - EPOCH_US == pytest.approx(21 * 10**6, abs=500)


def test_stamps_that_stand_still_leave_the_sensors_spacing():
    decoder, times = PacketDecoder(Tally()), [0, 4000, 2_000_000]
    messages = [packet(evt3_words(events_of((t, 1, 1, 1))).tobytes()) for t in times]
    assert [hear(decoder, message).events["t"][0] for message in messages] == times


@pytest.mark.parametrize("ppm", [-100, 0, 100])
def test_the_clock_follows_drift_and_not_delays(ppm):
    rng, clock = np.random.default_rng(0), SensorClock()
    true_us = np.arange(0, 120_000_000, 4000)
    delay = 300 + rng.exponential(2000, len(true_us))
    delay[10_000:10_075] += np.arange(300_000, 0, -4000)  # The host stalls, and catches up.
    sensor_us = np.rint(true_us * (1 + ppm / 1e6)).astype(int).tolist()
    stamps = (EPOCH_US + true_us + delay.astype(int)).tolist()
    mapped = [t + clock.offset_us(t, stamp) for t, stamp in zip(sensor_us, stamps, strict=True)]
    assert np.abs(np.array(mapped) - EPOCH_US - true_us)[100:].max() < 1000


def test_the_clock_follows_a_small_step_once_it_lasts():
    clock = SensorClock()
    offsets = [clock.offset_us(t, t + 200_000 * (t > 0)) for t in range(0, 1_200_000, 10_000)]
    assert offsets[50] < 1000 and offsets[-1] == 200_000


@pytest.mark.parametrize(
    ("given", "ordered", "counted"),
    [
        ([5, 9, 8, 12], [5, 9, 9, 12], {"strays": 1}),
        ([5, 10**9, 8, 12], [5, 5, 8, 12], {"strays": 1}),
        ([5, 10**9, -(10**9), 10**8, 12], [5, 5, 5, 5, 12], {"strays": 3}),
        ([10**9, 3, 10**9 + 2], [10**9, 10**9, 10**9 + 2], {"strays": 1}),
        ([10**9, 10**9 + 1, 3, 7], [10**9, 10**9 + 1, 10**9 + 1, 10**9 + 5], {"time_resets": 1}),
        ([5, 10**9, 10**9 + 1], [5, 10**9, 10**9 + 1], {}),
    ],
)
def test_times_are_put_right(given, ordered, counted):
    timeline, events = Timeline(tally := Tally()), events_of(*((t, 0, 0, 0) for t in given))
    timeline.last_us = given[0]
    timeline.order(events)
    assert (events["t"].tolist(), +tally) == (ordered, counted)


def real_events(path):
    decoder = PacketDecoder(tally := Tally())
    with Bag(path, Notes()) as bag:
        messages = [parse_event_message(r.data, r.type) for r in bag.records(bag.topics)]
    return join_events([decoder.in_sensor_time(message).events for message in messages]), +tally


def test_real_evt3_has_the_sums_that_the_ros_decoder_gives(real_data):
    events, tally = real_events(real_data / "events/evt3-bag")
    assert (len(events), events["on"].sum()) == (343_474, 125_183)
    triggers = range(7_139_840, 9_217_841, 500)  # Its sum of times takes in this 1 kHz square wave.
    assert events["t"].sum() + sum(triggers) == 2_885_601_049_874
    assert tally == {"triggers": len(triggers)}


def test_real_libcaer_has_them_too_and_crosses_its_wrap(real_data):
    events, tally = real_events(real_data / "events/libcaer-bag")
    assert [events[name].sum() for name in ("x", "y", "on")] == [111_651_612, 82_801_007, 181_908]
    assert np.abs(np.diff(events["t"])).max() < 10_000 and not tally
