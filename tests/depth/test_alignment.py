import tracemalloc
from dataclasses import replace

import cv2
import numpy as np
import pytest

from neuro_perception.depth.alignment import check as check_module
from neuro_perception.depth.alignment.check import AlignmentCheck
from neuro_perception.depth.alignment.match import step_of
from neuro_perception.depth.alignment.monitor import DELAY_NS, AlignmentMonitor
from neuro_perception.depth.alignment.scan import Scan
from neuro_perception.depth.alignment.solver import solve
from neuro_perception.depth.alignment.sweep_edges import find_edges
from neuro_perception.depth.completion.config import DepthConfig
from neuro_perception.errors import InputError
from neuro_perception.sensors.camera import Camera
from neuro_perception.sensors.transforms import (
    optical_mount,
    quaternion_of,
    transform_matrix,
    turn_matrix,
)
from neuro_perception.simulation.scenes.frames import simulate_frame
from neuro_perception.simulation.scenes.lidar import HDL_64, MID_360, VLP_16
from neuro_perception.simulation.scenes.scene import Scene

CAMERA = Camera.pinhole(720, 280, 450, 450, 360, 120)
POSE = turn_matrix((0, 0, 0), (0, 0, 1.8))
ERROR = 1.0, -2.0, 2.5
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.fixture(scope="module")
def scenes():
    return [Scene("validation", number, "street") for number in range(6)]


@pytest.fixture(scope="module")
def shots(scenes):
    return [simulate_frame(scene, n, camera=CAMERA, pose=POSE) for n, scene in enumerate(scenes)]


def checked(shots, error=(0, 0, 0), config=None):
    check = AlignmentCheck(config or DepthConfig())
    for shot in shots:
        given = turn_matrix(error) @ shot.lidar_to_camera
        check.add(shot.sweep.points, shot.camera, given, shot.image)
    return check


def with_points(shot, points):
    return replace(shot, sweep=replace(shot.sweep, points=points))


def assert_mends(found, error, within=0.25):
    assert found.status == "misaligned", found.reason
    assert found.error_deg == pytest.approx(error, abs=within)
    np.testing.assert_allclose(
        found.correction @ turn_matrix(error), np.eye(4), atol=np.radians(within)
    )


def assert_cannot_tell(found, why):
    assert found.status == "unknown"
    assert found.reason.startswith("cannot tell")
    assert why in found.reason
    assert found.remedy and not found.has_error
    np.testing.assert_array_equal(found.correction, np.eye(4))


@pytest.mark.parametrize("error", [(0, 0, 0), (0.15, -0.15, 0.4)])
def test_a_good_calibration_is_left_alone(shots, error):
    found = checked(shots[:3], error).estimate()
    assert (found.status, found.frames) == ("aligned", 3)
    np.testing.assert_array_equal(found.correction, np.eye(4))


@pytest.mark.parametrize("error", [(0.5, 0, 0), (0, -0.5, 0), (0, 0, 1.5), (-3, 3, -3)])
def test_an_error_is_found_and_mended(shots, error):
    assert_mends(checked(shots[:3], error).estimate(), error)


@pytest.mark.parametrize("lidar", [VLP_16, replace(MID_360, columns=20_000)])
def test_sparse_rings_and_none_at_all(scenes, shots, lidar):
    rng = np.random.default_rng(0)
    sweeps = [lidar.sweep(scene, POSE, rng, lidar.beams(rng, half_angle=0.9)) for scene in scenes]
    sparse = [replace(shot, sweep=sweep) for shot, sweep in zip(shots, sweeps, strict=True)]
    assert_mends(checked(sparse, ERROR).estimate(), ERROR, within=0.4)


def test_order_and_missing_returns_change_nothing(shots):
    junk = np.tile([[np.nan, 1, 1], [np.inf, 0, 0], [0, 0, 0], [1e30, 1e30, 0]], (500, 1))
    mixed = np.random.default_rng(0).permutation(np.r_[shots[0].sweep.points, junk])
    found = checked([with_points(shots[0], mixed)], ERROR).estimate()
    assert found.error_deg == pytest.approx(
        checked(shots[:1], ERROR).estimate().error_deg, abs=1e-3
    )
    assert found.status == "misaligned"


def test_a_sweep_sheared_by_driving_does_not_pass_for_yaw(shots):
    def sheared(shot):
        x, y, z = shot.sweep.points.T
        return with_points(shot, np.c_[x + 0.3 * np.arctan2(y, x), y, z])

    found = checked(map(sheared, shots[:3])).estimate()
    assert found.status == "aligned"
    assert abs(found.error_deg[1]) < 0.04


def test_a_mono_camera_on_its_side_with_the_lidar_facing_away(shots):
    camera = Camera.pinhole(280, 720, 450, 450, 120, 719 - 360)

    def turned(shot):
        mount = turn_matrix((0, 0, -90)) @ shot.lidar_to_camera @ turn_matrix((0, 0, 180))
        moved = with_points(shot, shot.sweep.points * (-1, -1, 1))
        return replace(
            moved, camera=camera, lidar_to_camera=mount, image=np.rot90(shot.image[..., 1])
        )

    assert_mends(checked(map(turned, shots[:3]), ERROR).estimate(), ERROR)


def test_a_large_raw_image_through_its_lens(shots):
    camera = replace(Camera.pinhole(1400, 540, 1000, 1000, 700, 240), d=(-0.25, 0.06, 0, 0, 0))
    k, new_k = np.reshape(camera.k, (3, 3)), np.reshape(CAMERA.k, (3, 3))
    maps = cv2.initInverseRectificationMap(
        k, np.array(camera.d), np.eye(3), new_k, (1400, 540), cv2.CV_32FC1
    )
    raw = [
        replace(shot, camera=camera, image=cv2.remap(shot.image, *maps, cv2.INTER_LINEAR))
        for shot in shots[:3]
    ]
    check = checked(raw, ERROR, DepthConfig(image="raw", crop=(0, 0, 64, 64), scale=0.5))
    assert_mends(check.estimate(), ERROR)
    assert check.overlay().shape == (270, 700, 3)


def test_it_cannot_tell_without_edges_that_belong_together(scenes, shots):
    shot = shots[0]
    night = simulate_frame(scenes[0], camera=CAMERA, pose=POSE, light=0.001)
    noise = np.random.default_rng(0).integers(0, 256, shot.image.shape, np.uint8)
    rays = HDL_64.beams(np.random.default_rng(0), half_angle=1.0).directions
    wall = 9 * rays / rays[:, :1]
    for why, frames in (
        ("no sweep", []),
        ("dark or featureless", [night]),
        ("dark or featureless", [replace(shot, image=np.full_like(shot.image, 200))]),
        ("hardly any return", [with_points(shot, np.empty((0, 3)))]),
        ("too few outlines", [with_points(shot, wall)]),
        ("no one rotation", [replace(shot, image=noise)]),
        ("no one rotation", [replace(shot, image=shots[1].image)] * 4),
    ):
        assert_cannot_tell(checked(frames, ERROR).estimate(), why)
    assert_cannot_tell(checked(shots[:3], (-17, 30, 25)).estimate(), "far off")


def test_old_frames_and_other_cameras_are_forgotten(shots, monkeypatch):
    monkeypatch.setattr(check_module, "FRAMES", 2)
    check = checked(shots[:2], ERROR)
    assert check.estimate().status == "misaligned"
    for shot in shots[:2]:
        check.add(shot.sweep.points, CAMERA, shot.lidar_to_camera, shot.image)
    assert (check.estimate().status, check.estimate().frames) == ("aligned", 2)
    check.add(shot.sweep.points, CAMERA.cropped(0, 0, 600, 0), POSE, shot.image[:, :600])
    assert check.estimate().frames == 1
    check.reset()
    assert check.estimate().frames == 0
    with pytest.raises(InputError, match="no overlay"):
        check.overlay()


def test_the_monitor_corrects_nothing_before_its_third_frame(shots):
    monitor = AlignmentMonitor(DepthConfig(), CAMERA, turn_matrix(ERROR) @ shots[0].lidar_to_camera)
    for second, shot in enumerate(shots[:2]):
        monitor.examine(second * 10**9, shot.sweep.points, shot.image)
    assert monitor.verdict.status == "misaligned"
    np.testing.assert_array_equal(monitor.correction_at(10**10), np.eye(4))
    monitor.examine(10**10, shots[2].sweep.points, shots[2].image)
    np.testing.assert_array_equal(monitor.correction_at(10**10 + DELAY_NS - 1), np.eye(4))
    correction = monitor.correction_at(10**10 + DELAY_NS)
    np.testing.assert_allclose(correction @ turn_matrix(ERROR), np.eye(4), atol=0.01)


def test_a_huge_frame_leaves_little_behind(shots):
    camera, image = CAMERA.resized(5760, 2240), np.zeros((2240, 5760), np.uint8)
    points, check = np.tile(shots[0].sweep.points, (8, 1)), AlignmentCheck()
    tracemalloc.start()
    check.add(points, camera, shots[0].lidar_to_camera, image)
    kept, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert kept < 8e6


def test_the_corrected_overlay_shows_the_edges_where_they_belong(shots):
    def marks(image):
        return (image[..., 0] != image[..., 2]).astype(np.uint8)

    truth = cv2.dilate(marks(checked(shots[:1]).overlay()), np.ones((3, 3))) > 0
    check = checked(shots[2::-1], ERROR)
    assert truth[marks(check.overlay(corrected=True)) > 0].mean() > 0.8
    assert truth[marks(check.overlay()) > 0].mean() < 0.3


@pytest.mark.parametrize("size", [(1, 1), (31, 200), (32, 32), (2000, 33)])
def test_odd_images_and_sweeps_are_no_trouble(size):
    rng, check = np.random.default_rng(0), AlignmentCheck()
    camera = Camera.pinhole(*size, *[40 + size[0] // 10] * 2, *(np.array(size) - 1) / 2)
    line = np.c_[np.full(500, 5.0), np.linspace(-2, 2, 500), np.zeros(500)]
    for points in ([], np.tile((5.0, 0, 0), (500, 1)), line, rng.normal(0, 5, (5000, 4))):
        check.add(
            points, camera, optical_mount(0, (0, 0, 0)), rng.integers(0, 255, size[::-1], "u1")
        )
        assert check.estimate().status == "unknown"
        assert check.overlay(corrected=True).shape == (*size[::-1], 3)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"image": np.zeros((10, 10), np.uint8)}, "720x280"),
        ({"image": np.zeros((280, 720), np.float32)}, "uint8"),
        ({"points": np.zeros((9, 2))}, "shape"),
        ({"points": [["a", "b", "c"]]}, "numbers"),
        ({"lidar_to_camera": np.zeros((4, 4))}, "transform"),
    ],
)
def test_bad_input_is_named(change, message):
    good = {"points": [], "lidar_to_camera": np.eye(4), "image": np.zeros((280, 720), np.uint8)}
    with pytest.raises(InputError, match=message):
        AlignmentCheck().add(camera=CAMERA, **(good | change))


@pytest.mark.parametrize("laser_height", [0.0, 0.2])
def test_depth_edges_trace_a_board_and_not_the_ground(laser_height):
    rays = replace(HDL_64, elevations_deg=(-15, 5)).beams(np.random.default_rng(0), 0, 0.5)[0]
    x, y, z = rays.T.astype(float)
    is_board = (np.abs(8 * y / x) < 1) & (np.abs(8 * z / x + 0.5) < 0.5)
    ranges = np.where(is_board, 8 / x, np.minimum(40 / x, 1.8 / np.maximum(-z, 1e-6)))
    edges = find_edges(Scan(rays * ranges[:, None] + (0, 0, laser_height)), 5000)
    x, y, z = (edges.points - (0, 0, laser_height)).T
    assert np.abs(x - 8).max() < 0.02
    for distance in (y - 1, y + 1, z, z + 1):
        assert (np.abs(distance) < 0.03).sum() > 15
    assert np.abs(np.maximum(np.abs(y) - 1, np.abs(z + 0.5) - 0.5)).max() < 0.04


def road(elevations_deg):
    """Rays onto flat ground 1.8 m below, and their ranges."""
    up, round_ = np.meshgrid(np.radians(elevations_deg), np.radians(np.arange(-30, 30, 0.2)))
    rays = np.stack([np.cos(up) * np.cos(round_), np.cos(up) * np.sin(round_), np.sin(up)], -1)
    rays = rays.reshape(-1, 3)
    return rays, 1.8 / np.maximum(-rays[:, 2], 1e-9)


def test_uneven_rings_give_edges_on_a_pole_and_a_lane_mark_and_none_on_the_road():
    rays, ranges = road(np.r_[-25, -19, -14:-6, np.linspace(-6, 2, 49), 3, 5, 8, 11, 15])
    is_pole = (np.abs(15 * rays[:, 1] / rays[:, 0] - 3) < 0.1) & (ranges > 15 / rays[:, 0])
    ranges = np.where(is_pole, 15 / rays[:, 0], ranges)
    points = (rays * ranges[:, None])[ranges < 1000]
    x, y, _ = find_edges(Scan(points), 5000).points.T
    is_on_pole = np.hypot(x - 15, y - 3) < 0.2
    assert is_on_pole.sum() > 60 and is_on_pole[x < 100].all()

    edges = find_edges(Scan(points, np.where(np.abs(points[:, 1] + 2) < 0.3, 60.0, 10.0)), 5000)
    marks = edges.take(edges.is_signed & (edges.points[:, 0] < 30))
    assert len(marks.points) > 30
    offsets = marks.points[:, 1] + 2
    assert np.abs(np.abs(offsets) - 0.3).max() < 0.15
    along_rings = np.abs(marks.normals[:, 1]) > 0.8
    assert (marks.normals[:, 1] * offsets < 0)[along_rings].all()  # Towards the paint.


def test_intensity_finds_an_error_where_depth_has_no_edge():
    rng = np.random.default_rng(0)
    paint = rng.random((200, 200)) < 0.3

    def shade(rays):  # Of a painted wall 9 m ahead.
        return np.where(paint[tuple((rays[:, 1:] / rays[:, :1] * 20 + 100).astype(int).T)], 200, 60)

    pose = optical_mount(0, (0, 0, 0))
    v, u = np.indices((280, 720)).reshape(2, -1)
    image = shade(np.c_[np.full(len(u), 450), 360 - u, 120 - v]).reshape(280, 720).astype("u1")
    rays = HDL_64.beams(rng, half_angle=0.8).directions
    for columns in (3, 4):
        check = AlignmentCheck()
        points = np.c_[9 * rays / rays[:, :1], shade(rays)][:, :columns]
        check.add(points, CAMERA, turn_matrix(ERROR) @ pose, image)
        if columns == 3:
            assert_cannot_tell(check.estimate(), "too few outlines")
    assert_mends(check.estimate(), ERROR)


def with_w_first(pose):
    return transform_matrix(pose[:3, 3], np.roll(quaternion_of(pose), 1))


@pytest.mark.parametrize(
    ("slip", "words"),
    [
        (np.linalg.inv, "its inverse fits"),
        (with_w_first, "w first"),
        (lambda pose: optical_mount(0, (0, 0, 0)).T @ pose, "not its optical frame"),
        (lambda pose: turn_matrix((0, 0, 90)) @ pose, "on its side"),
        (lambda pose: pose @ turn_matrix((0, 0, 180)), "other axes for the LiDAR"),
        (lambda pose: turn_matrix((7, -11, 5)) @ pose, "turned far"),
    ],
)
def test_a_slip_in_the_transform_is_named_and_undone(shots, slip, words):
    mount = turn_matrix((3, -4, 25))  # Square to the camera, several slips would be one.
    shot, check = shots[0], AlignmentCheck()
    truth = shot.lidar_to_camera @ mount.T
    check.add(shot.sweep.points @ mount[:3, :3].T, CAMERA, slip(truth), shot.image)
    found = check.estimate()
    assert (found.status, found.cause, found.is_gross) == ("misaligned", "transform", True)
    assert words in found.reason
    np.testing.assert_allclose(found.correction @ slip(truth), truth, atol=0.01)


@pytest.mark.parametrize(
    "k", [(225, 225, 179.75, 59.75), (675, 675, 540.25, 180.25), (900, 900, 360, 120)]
)
def test_intrinsics_of_another_size_are_mended(shots, k):
    found = checked([replace(shots[0], camera=Camera.pinhole(720, 280, *k))]).estimate()
    assert (found.cause, found.is_gross, found.has_error) == ("intrinsics", True, False)
    assert found.camera.p == pytest.approx(CAMERA.p, abs=0.5)


def test_a_baseline_given_twice_is_not_blamed_on_the_yaw(shots):
    right = replace(CAMERA, p=(450, 0, 360, -450 * 0.2, *CAMERA.p[4:]))
    twice = [replace(shot, camera=right) for shot in shots[:2]]
    found = checked(twice).estimate()
    assert (found.status, found.cause, found.is_gross) == ("misaligned", "baseline", False)
    np.testing.assert_array_equal(found.correction, np.eye(4))
    from_left = turn_matrix((0, 0, 0), (0.2, 0, 0)) @ shots[0].lidar_to_camera
    once = [replace(shot, lidar_to_camera=from_left) for shot in twice]
    assert checked(once, (0, 0.6, 0)).estimate().cause == "rotation"


def solved(shots, error):
    frames = [
        check_module.gather(
            each.sweep.points, CAMERA, error @ each.lidar_to_camera, each.image, DepthConfig()
        )
        for each in shots
    ]
    return solve([each.evidence for each in frames])


def test_the_solver_leaves_alone_a_translation_that_far_things_do_not_show(shots):
    far = [
        with_points(s, s.sweep.points[np.linalg.norm(s.sweep.points, axis=1) > 45])
        for s in shots[:4]
    ]
    error = turn_matrix((4, -6, 3), (0.05, 0.05, 0.05))
    found = solved(far, error)
    is_unseen = np.isnan(found.uncertainty)
    assert is_unseen[3:].any() and not is_unseen[:3].any()
    assert not found.step[is_unseen].any()
    assert np.abs(step_of(found.correction @ error)[:3]).max() < 0.7


def test_the_solver_finds_nothing_in_another_place_s_image(shots):
    sparse = with_points(shots[0], shots[0].sweep.points[shots[0].sweep.ring % 4 == 0])
    assert solved([replace(sparse, image=shots[1].image)], np.eye(4)) is None
    assert solved([with_points(sparse, np.empty((0, 3)))], np.eye(4)) is None
