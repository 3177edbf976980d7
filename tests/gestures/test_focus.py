"""The crop, on patches of events."""

import numpy as np

from neuro_perception.events.gestures.focus import CROP_SHAPE, PATH, SURROUND, Focus
from neuro_perception.sensors.events import EVENT
from neuro_perception.training.spiking.batches import with_bystander, with_earlier_path


def after(focus, windows, *patches, stride=1):
    """The last window's voxels. A patch is its centre, its side and its events in a window."""
    rng, voxels = np.random.default_rng(0), np.zeros(CROP_SHAPE)
    for window in windows:
        places = [centre + side * (rng.random((n, 2)) - 0.5) for centre, side, n in patches]
        events = np.zeros(sum(map(len, places)), EVENT)
        events["x"], events["y"] = rng.permutation(np.concatenate(places)).T
        indices, counts = focus.step(window, events, stride)
    voxels.ravel()[indices] = counts
    return voxels


def test_the_crop_finds_a_patch_and_thins_it_whatever_its_gain():
    for events in (300, 30_000):
        voxels = after(focus := Focus((346, 260)), range(30), ((250, 80), 24, events))
        assert np.hypot(focus.crop.x - 250, focus.crop.y - 80) < 4 and 32 <= focus.crop.side < 70
        assert 110 <= voxels[..., :2].sum() <= 122 and not voxels[..., SURROUND].any()


def test_a_thinned_window_counts_for_all_that_it_stands_for():
    for stride, least, most in ((1, 26, 32), (4, 110, 122)):
        after(focus := Focus((346, 260)), range(30), ((250, 80), 24, 40_000))
        voxels = after(focus, [30], ((250, 80), 24, 10_000), stride=stride)
        assert least <= voxels[..., :2].sum() <= most


def test_what_moves_outside_the_crop_is_drawn_small_on_its_side():
    voxels = after(Focus((346, 260)), range(30), ((250, 80), 24, 900), ((150, 80), 24, 300))
    rows, columns = np.nonzero(voxels[..., SURROUND])
    assert 6 <= voxels[..., SURROUND].sum() <= 37
    assert abs(rows - 16).max() <= 4 and columns.max() < 8


def test_the_crop_closes_in_quickly_from_a_body_to_its_hand():
    focus, body = Focus((346, 260)), ((170, 130), 90, 300)
    after(focus, range(40), body)
    wide = focus.crop.side
    after(focus, range(40, 52), body, ((190, 110), 14, 300))
    assert wide > 120 and focus.crop.side < 0.5 * wide


def test_a_bystander_is_added_to_the_surround_alone_and_in_order():
    given = np.arange(50, dtype="i4"), np.zeros(50, "i4"), np.ones(50, "f4")
    for seed in range(20):
        step, index, counts = with_bystander(given, 50, np.random.default_rng(seed))
        assert (np.diff(step) >= 0).all() and (step.dtype, index.dtype) == ("i4", "i4")
        assert (index % CROP_SHAPE[2] == SURROUND).sum() == len(counts) - 50 >= 150
        assert index.max() < np.prod(CROP_SHAPE)


def test_the_path_shows_where_a_patch_came_from_until_a_pause_ends_it():
    focus = Focus((346, 260))
    for window in range(100):
        voxels = after(focus, [window], ((60 + 2 * window, 80), 20, 300))
    (rows, newer), (_, older) = (np.nonzero(voxels[..., PATH + part]) for part in (0, 1))
    assert abs(rows - 15.5).max() <= 1 and older.max() <= newer.min() < 8 and newer.max() >= 15
    voxels = after(focus, [160], ((260, 80), 20, 300))
    assert voxels[..., PATH:].sum() == 1


def test_an_earlier_path_fades_and_stays_in_the_paths_channels():
    given = np.zeros(1, "i4"), np.zeros(1, "i4"), np.ones(1, "f4")
    for seed in range(20):
        step, index, _ = with_earlier_path(given, 200, np.random.default_rng(seed))
        assert (index[1:] % CROP_SHAPE[2] >= PATH).all() and index.max() < np.prod(CROP_SHAPE)
        assert len(step) > 50 and step.max() < 144
