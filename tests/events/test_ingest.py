"""The noise filter, the orientation and shedding."""

import numpy as np
import pytest
from event_examples import SIZE, events_of, scene

from neuro_perception import InputError
from neuro_perception.events.filter.config import IngestConfig
from neuro_perception.events.filter.ingest import EventIngest, NoiseFilter
from neuro_perception.events.images import event_frame
from neuro_perception.sensors.events import (
    EventBatch,
    Tally,
    in_portions,
    join_batches,
    join_events,
    make_events,
)
from neuro_perception.simulation.events import in_order, moving_discs, sensor_noise

OFF = {"min_support": 0, "hot_pixel_hz": 0}
SMALL = 96, 64


def passed(events, size=SIZE, **settings):
    return NoiseFilter(size, IngestConfig(**settings)).filter(events.copy())


def noise(start_s, end_s, hz, hot=0, size=SMALL):
    span = round(start_s * 1e6), round(end_s * 1e6)
    return sensor_noise(size, span, hz, hot, np.random.default_rng(span))


def shares_kept(signal, added, **settings):
    kept = set(passed(in_order(signal, added), **settings).tolist())
    return (np.mean([each in kept for each in part.tolist()]) for part in (signal, added))


@pytest.mark.parametrize("hz", [0.1, 1, 10])
def test_motion_passes_and_noise_does_not(hz):
    signal, added = moving_discs(SIZE, 0.5, 1, np.random.default_rng(0)), noise(0, 0.5, hz, 0, SIZE)
    of_signal, of_noise = shares_kept(signal, added)
    assert of_signal > 0.98 and of_noise < 0.08


def test_a_faint_edge_whose_events_are_far_apart_stands_out_from_noise():
    rng = np.random.default_rng(0)
    t = np.sort(rng.integers(10**6, size=1200))  # One event from every fifth pixel that it passes.
    x, y = 40 + t // 20_000, rng.integers(20, 140, len(t))
    edge = make_events(t, x, y, np.ones(len(t), int), SIZE, Tally())
    of_edge, of_noise = shares_kept(edge, noise(0, 1, 2, 0, SIZE), min_support=1)
    assert of_edge > 0.48 and of_noise < 0.1


@pytest.mark.parametrize(("age_us", "expected"), [(0, 1), (14_000, 1), (16_500, 0)])
def test_support_halves_in_a_half_life(age_us, expected):
    events = events_of(*[(0, 10, 10, 1)] * 4, (age_us, 11, 11, 0))
    # An event of the other polarity gets 1 / 1.4 of the usual support.
    assert (passed(events, hot_pixel_hz=0, min_support=2 / 1.4)["on"] == 0).sum() == expected


def test_support_does_not_reach_far_or_round_the_edge():
    burst = [(0, SIZE[0] - 1, 10, 1)] * 50
    probes = (1, 0, 10, 0), (1, 0, 12, 0), (1, SIZE[0] - 6, 10, 0), (1, SIZE[0] - 3, 10, 0)
    kept = passed(events_of(*burst, *probes))
    assert kept[kept["on"] == 0].tolist() == [probes[-1]]


@pytest.mark.parametrize("period_us", [100_000, 1_000_000])
def test_a_lone_slow_pixel_never_passes_however_quiet_the_rest(period_us):
    assert not len(passed(events_of(*((i * period_us, 9, 9, 1) for i in range(200))), (640, 480)))


def test_the_refractory_period_runs_from_the_last_event_that_was_taken():
    events = events_of(*((t, 5, 5, t % 2) for t in (0, 1, 999, 1000, 1500, 2001)), (2002, 6, 5, 0))
    assert passed(events, refractory_s=0.001, **OFF)["t"].tolist() == [0, 1000, 2001, 2002]


def test_it_calibrates_then_follows_hot_pixels_and_the_background():
    noise_filter = NoiseFilter(SMALL, IngestConfig())
    noise_filter.filter(noise(0, 1.5, 0.5, hot=5))
    assert not noise_filter.report().calibrated
    assert noise_filter.report().hot_pixels == 5
    assert noise_filter.report().background_hz == pytest.approx(0.5, rel=0.2)

    noise_filter.filter(noise(1.5, 12, 8, hot=2))  # Night falls, and other pixels run hot.
    report = noise_filter.report()
    assert report.calibrated and report.hot_pixels == 2
    assert report.background_hz == pytest.approx(8, rel=0.2)
    assert report.half_life_us == pytest.approx(6250, rel=0.2)


def test_a_hot_pixel_is_muted_and_a_flickering_patch_is_not():
    times = range(0, 10**6, 1000)
    hot = events_of(*((t, 5, 5, 0) for t in times))
    patch = events_of(*((t, x, y, 1) for t in times for x in (40, 41, 42) for y in (30, 31, 32)))
    kept = passed(in_order(hot, patch), SMALL)
    assert kept["t"][kept["on"] == 0].max() < 100_000
    assert kept["on"].sum() > 0.99 * len(patch)
    assert (passed(hot, SMALL, hot_pixel_hz=0)["t"] > 100_000).sum() > 890


def test_batches_pauses_and_loops_change_nothing():
    events = scene(0.4)
    whole = passed(events)
    noise_filter = NoiseFilter(SIZE, IngestConfig())
    parts = [noise_filter.filter(part) for part in np.array_split(events.copy(), 77)]
    assert join_events(parts).tolist() == whole.tolist()
    for shift_us in (10**12, 0):
        events["t"] += shift_us - events["t"][0]
        again = noise_filter.filter(events.copy())
        assert len(again) == pytest.approx(len(whole), rel=0.002)


@pytest.mark.parametrize("rotation", [0, 90, 180, 270])
@pytest.mark.parametrize("flips", [(), (1,), (2,), (1, 2)])
@pytest.mark.parametrize("roi", [(0, 0, 0, 0), (100, 50, 120, 0)])
def test_orientation_agrees_with_numpy(roi, flips, rotation):
    events = scene(0.02)
    x, y, width, _ = roi
    cropped = event_frame(events, SIZE)[:, y:, x:][:, :, : width or None]
    expected = np.rot90(np.flip(cropped, flips), -rotation // 90, axes=(1, 2))
    config = IngestConfig(
        roi=roi, flip_y=1 in flips, flip_x=2 in flips, rotation_deg=rotation, **OFF
    )
    batch = EventIngest(config, Tally()).process(EventBatch(events, SIZE))
    assert expected.any()
    np.testing.assert_array_equal(event_frame(batch.events, batch.size), expected)


def test_bad_settings_are_named():
    with pytest.raises(InputError, match="0, 90, 180 or 270"):
        IngestConfig(rotation_deg=45)
    ingest = EventIngest(IngestConfig(roi=(300, 0, 100, 0)), Tally())
    with pytest.raises(InputError, match="does not fit the 346x260 sensor"):
        ingest.process(EventBatch(scene(0.001), SIZE))


def test_a_flood_is_shed_evenly_and_counted():
    flood, tally = noise(0, 0.5, 200), Tally()
    ingest = EventIngest(IngestConfig(max_rate=1e5, **OFF), tally)
    parts = [ingest.process(EventBatch(p, SMALL)).events for p in np.array_split(flood.copy(), 50)]
    kept = join_events([*parts, ingest.close_before(50).events])
    assert len(kept) == pytest.approx(5e4, rel=0.03) and tally["shed"] == len(flood) - len(kept)
    for name in ("t", "x", "y", "on"):
        assert kept[name].mean() == pytest.approx(flood[name].mean(), rel=0.03)


@pytest.mark.parametrize(("max_rate", "share"), [(0.5, 0.1), (1.1, 1.0)])
def test_a_hurry_sheds_a_flood_further_and_nothing_else(max_rate, share):
    flood, tally = noise(0, 0.5, 200), Tally()
    ingest = EventIngest(IngestConfig(max_rate=max_rate * len(flood) / 0.5, **OFF), tally)
    for part in np.array_split(flood, 50):
        ingest.process(EventBatch(part, SMALL), hurry=True)
    ingest.close_before(50, hurry=True)
    assert tally["shed"] == len(flood) - tally["events_out"]
    assert tally["shed"] == pytest.approx((1 - share) * len(flood), rel=0.02)


def test_the_sensors_size_may_change():
    ingest = EventIngest(IngestConfig(), tally := Tally())
    for size in (SMALL, SIZE, SMALL):
        batch = ingest.process(EventBatch(scene(size=size), size))
        assert batch.size == size and batch.events["x"].max() > size[0] / 5
    assert tally["size_changes"] == 2


def test_a_portion_is_handed_on_before_the_rest_is_read():
    source = (EventBatch(events_of((t, 0, 0, 0)), SIZE) for t in range(6))
    portions = in_portions(source, 2)
    assert next(portions).events["t"].tolist() == [0, 1]
    assert next(source).events["t"].tolist() == [2]
    assert [batch.events["t"].tolist() for batch in portions] == [[3, 4], [5]]


def test_batches_are_joined_unless_the_size_changes_or_time_falls():
    shapes = (1, SIZE), (2, SIZE), (0, SIZE), (3, SMALL), (3, SMALL)
    joined = join_batches([EventBatch(events_of((t, 0, 0, 0)), size) for t, size in shapes])
    assert [batch.events["t"].tolist() for batch in joined] == [[1, 2], [0], [3, 3]]
