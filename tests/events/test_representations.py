import math

import numpy as np
import pytest
import torch
from event_examples import SIZE, events_of, scene

from neuro_perception.events.images import TimeSurface, event_frame
from neuro_perception.events.voxels import Voxeliser
from neuro_perception.events.windows import Windows
from neuro_perception.nodes.events.sources import Pacer
from neuro_perception.sensors.events import EVENT, EventBatch
from neuro_perception.training.rendering import render_bilinear


@pytest.mark.parametrize("pieces", [1, 53])
def test_voxels_equal_a_dense_histogram(pieces):
    events = np.r_[scene(0.035, start_us=3000), events_of(*[(10**9 + 7500, 1, 2, 1)] * 300)]
    voxeliser = Voxeliser(SIZE)
    grids = [grid for part in np.array_split(events, pieces) for grid in voxeliser.add(part)]
    grids += voxeliser.flush() + voxeliser.flush()
    assert [grid.start_us for grid in grids] == [0, 10_000, 20_000, 30_000, 10**9]
    for grid in grids:
        own = events[events["t"] // 10_000 * 10_000 == grid.start_us]
        expected, found = np.zeros((2, *grid.shape), int)
        np.add.at(expected, (own["t"] % 10_000 // 2500, own["on"], own["y"], own["x"]), 1)
        found.put(grid.indices, grid.counts)
        np.testing.assert_array_equal(found, expected.clip(max=255))
        assert len(grid.indices) == np.count_nonzero(expected)


@pytest.mark.parametrize("pieces", [1, 7, 500])
def test_a_full_window_is_thinned_evenly_however_it_comes(pieces):
    events, windows = np.zeros(1100, EVENT), Windows(most=100)
    events["x"], events["t"] = np.arange(1100), np.repeat([0, 10_000, 20_000], [799, 100, 201])
    found = [each for part in np.array_split(events, pieces) for each in windows.add(part)]
    assert [(w.stride, w.events["x"].tolist()) for w in (*found, *windows.flush())] == [
        (8, [*range(0, 799, 8)]),
        (1, [*range(799, 899)]),
        (4, [*range(899, 1100, 4)]),
    ]


def test_frames_count_and_surfaces_fade():
    events = events_of((0, 2, 1, 1), (1000, 2, 1, 1), (3000, 0, 0, 0))
    assert event_frame(events, (3, 2)).tolist() == [[[1, 0, 0], [0, 0, 0]], [[0, 0, 0], [0, 0, 2]]]
    surface = TimeSurface((3, 2))
    surface.add(events)
    image = surface.at(3000, decay_us=2000)
    assert (image[0, 0, 0], image[1, 1, 2]) == pytest.approx((1, math.exp(-1)))
    assert np.count_nonzero(image) == 2 and not surface.at(-5, 2000).any()


def test_bilinear_rendering_shares_an_event_among_its_neighbours():
    position = torch.tensor([[0.5, 1.0, 0.25], [1.0, 0.0, 2.5]])
    grid = render_bilinear(position, torch.tensor([1, 0]), (2, 2, 3))
    assert grid[:, 1, 1].tolist() == [[0.375, 0.125, 0]] * 2
    assert grid[1, 0, 0, 2] == 0.5 and grid.sum() == 1.5  # The other half is outside.


def test_bilinear_rendering_has_the_right_gradient():
    torch.manual_seed(0)
    position = (4 * torch.rand(12, 3, dtype=torch.float64) - 0.5).requires_grad_()
    on = torch.randint(2, (12,))
    assert torch.autograd.gradcheck(lambda p: render_bilinear(p, on, (3, 3, 4)), position)


def test_a_replay_gives_each_event_when_it_is_due_and_loops_forwards():
    def passes():
        for _ in range(2):
            yield EventBatch(events_of(), SIZE)
            yield EventBatch(events_of((500, 0, 0, 0), (600, 0, 0, 0), (900, 0, 0, 0)), SIZE)

    replay = Pacer(passes(), start_us=10_000)

    def due(elapsed_us):
        batches = iter(lambda: replay.next_batch(elapsed_us), None)
        return [t for batch in batches for t in batch.events["t"].tolist()]

    assert [due(101), due(300), due(501)] == [[10_000, 10_100], [], [10_400, 10_400, 10_500]]
    assert not replay.has_ended
    assert due(math.inf) == [10_800] and replay.has_ended
