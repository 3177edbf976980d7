"""The fill follows the sensor's own pattern, and a model of version 1 keeps its own fill."""

import dataclasses
import hashlib

import numpy as np
import pytest

from neuro_perception import Camera, DepthCompleter, DepthConfig
from neuro_perception.depth.completion.model import NAMED_MODELS
from neuro_perception.depth.completion.reference.stages import ReferenceStages
from neuro_perception.depth.completion.stages import FEATURE_CHANNELS, HEAD_CHANNELS
from neuro_perception.depth.completion.view import Gaps
from neuro_perception.depth.config import DepthSettings, SyncConfig
from neuro_perception.depth.sync.synchroniser import GivenRig, Synchroniser
from neuro_perception.notes import Notes
from neuro_perception.runtime.model_file import load_model, save_model
from neuro_perception.sensors.transforms import optical_mount, turn_matrix
from neuro_perception.simulation.scenes.frames import simulate_frame
from neuro_perception.simulation.scenes.lidar import AVIA, MID_360, UNEVEN, VLP_16
from neuro_perception.simulation.scenes.scene import Scene

CAMERA = Camera.pinhole(320, 240, 200, 200, 160, 120)
FREE = DepthConfig(model="free")
MOUNT = optical_mount(0.0, (0, 0, 0))


def wall_seen_by(lidar):
    rays = lidar.beams(np.random.default_rng(0), 0.0, 0.8).directions
    return 3 * rays / rays[:, :1]


def filled(sparse, head=32):
    stages, cells = ReferenceStages(*sparse.shape), [side // 4 for side in sparse.shape]
    features = np.empty((*cells, FEATURE_CHANNELS), np.int8)
    stages.prepare(sparse, np.zeros(3, np.float32), Gaps(254, 2), features)
    return np.isfinite(stages.blend(np.full((*cells, HEAD_CHANNELS), head, np.int8))[0])


@pytest.mark.parametrize("lidar", UNEVEN, ids=lambda lidar: str(lidar.lasers))
def test_a_wall_has_no_holes_between_the_rings_of_a_real_sensor(lidar):
    points = wall_seen_by(lidar)
    depth = DepthCompleter(FREE).complete(points, CAMERA, MOUNT).depth
    np.testing.assert_allclose(depth[120 - 53 : 120 + 90], 3, rtol=0.05)
    assert np.isnan(depth[:10, 100:220]).all()


def test_a_rosette_leaves_no_holes_in_a_wall():
    depth = DepthCompleter(FREE).complete(wall_seen_by(AVIA), CAMERA, MOUNT).depth
    y, x = np.mgrid[-120:120, -160:160]
    np.testing.assert_allclose(depth[np.hypot(y, x) < 115], 3, rtol=0.05)


def test_a_gap_is_filled_where_the_rings_are_far_apart_and_not_where_they_saw_nothing():
    sparse = np.zeros((200, 200), np.float32)
    sparse[[*range(0, 101, 4), 140, 190], ::2] = 5
    sparse[20:70, 60:120] = 0
    valid = filled(sparse)
    assert valid[100:].all() and not valid[26:62, 70:110].any()


def test_the_network_can_call_a_pixel_sky_but_never_a_return():
    sparse = np.zeros((40, 40), np.float32)
    sparse[[0, 9, 18, 27, 39], ::3] = [[9], [5], [9], [5], [9]]
    valid = filled(sparse, head=-128)
    assert valid[sparse > 0].all() and not valid[3:7].any()
    assert filled(sparse).all()


def test_the_network_has_no_say_on_a_flat_wall_until_near_its_edge():
    sparse = np.zeros((40, 96), np.float32)
    sparse[[0, 9, 18, 27, 39], ::3] = np.where(np.arange(0, 96, 3) < 72, 5, 9)
    valid = filled(sparse, head=-128)
    assert valid[:, :64].all() and not valid[3:7, 66:78].any()


def test_less_of_the_sky_gets_a_depth_than_with_version_1():
    shares = {"free": 0, "": 0, "kitti-v1": 0}
    for number in range(2):
        frame = simulate_frame(Scene("validation", number, "street"), number, VLP_16, CAMERA)
        for model in shares:
            completer = DepthCompleter(DepthConfig(model=model))
            depth = completer.complete(frame.sweep.points, CAMERA, frame.lidar_to_camera).depth
            shares[model] += np.isfinite(depth[np.isnan(frame.depth)]).mean()
    assert shares["free"] < 0.9 * shares["kitti-v1"] and shares[""] < shares["kitti-v1"]


def test_the_file_says_which_fill_a_network_gets(tmp_path):
    save_model(
        dataclasses.replace(load_model(NAMED_MODELS["free"]), processing_version=1), tmp_path / "m"
    )
    completer = DepthCompleter(DepthConfig(model=str(tmp_path / "m")))
    depth = completer.complete(wall_seen_by(UNEVEN[3]), CAMERA, MOUNT).depth
    assert np.isnan(depth[195, 160]) and np.isfinite(depth[120, 160])


@pytest.mark.parametrize(
    ("model", "digest"),
    [
        ("kitti-v1", "08f66664264d44af"),
        ("pruned-v1", "9b7bb0afdaa71ec1"),
        ("simulation", "e9c1cf237868aa00"),
        ("depthnet-ds", "5642055b1affba8c"),
    ],
)
def test_the_first_releases_models_give_the_bits_that_they_gave(model, digest):
    y, x = np.mgrid[:150, :200]
    is_return = np.isin(y, [20, 60, 64, 68, 72, 76, 80, 100, 140]) & (x % 3 == 0)
    sparse = np.where(is_return, (40 + x // 50 * 30 + y // 8) / 8, 0)
    camera = Camera.pinhole(200, 150, 300, 300, 100, 75)
    result = DepthCompleter(DepthConfig(model=model)).complete_sparse(sparse, camera)
    bits = result.depth.tobytes() + result.confidence.tobytes()
    assert hashlib.sha256(bits).hexdigest().startswith(digest)


@pytest.mark.parametrize(("step_m", "counts"), [(0.0, [1, 2, 3, 3]), (0.1, [1, 1, 1, 1])])
def test_a_livox_joins_its_sweeps_without_odometry_only_at_rest(step_m, counts):
    scene, rng = Scene("validation", 0, "room"), np.random.default_rng(0)
    pose = scene.viewpoint(rng)
    sweeps = [
        MID_360.sweep(scene, pose @ turn_matrix((0, 0, 0), (step_m * n, 0, 0)), rng)
        for n in range(4)
    ]
    messages = [
        (n, dataclasses.replace(each, stamp_ns=10**8 * n, is_repeating=False))
        for n, each in enumerate(sweeps, start=1)
    ]
    sync = Synchroniser(DepthSettings(sync=SyncConfig(livox_sweeps=3)), Notes())
    frames = sync.frames([(0, GivenRig(CAMERA, lidar_to_camera=MOUNT)), *messages])
    assert [round(len(each.sweep.points) / len(sweeps[0].points)) for each in frames] == counts
