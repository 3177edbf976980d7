import numpy as np
import pytest
from scipy.spatial.transform import Rotation, Slerp

from neuro_perception.errors import InputError
from neuro_perception.sensors.transforms import (
    MAX_FRAMES,
    MAX_SAMPLES,
    TransformTree,
    checked_transform,
    transform_matrix,
)

SECOND = 10**9


def shift(x):
    return transform_matrix((x, 0, 0), (0, 0, 0, 1))


def random_pose(random):
    rotation, pose = Rotation.from_quat(random.normal(size=4)), np.eye(4)
    pose[:3] = np.c_[rotation.as_matrix(), random.normal(size=3)]
    return rotation, pose


def test_matrices_agree_with_scipy():
    random = np.random.default_rng(0)
    for _ in range(20):
        rotation, pose = random_pose(random)
        ours = transform_matrix(pose[:3, 3], rotation.as_quat() * 1.01)
        np.testing.assert_allclose(ours, pose, atol=1e-12)
        np.testing.assert_array_equal(checked_transform(pose[:3].tolist()), pose)


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: transform_matrix((0, 0, 0), (0, 0, 0, 0)), "length 0"),
        (lambda: transform_matrix((0, 0), (0, 0, 0, 1)), "not 2 and 4"),
        (lambda: transform_matrix((np.nan, 0, 0), (0, 0, 0, 1)), "NaN"),
        (lambda: checked_transform(np.eye(3)), "3x4 or 4x4"),
        (lambda: checked_transform("left"), "must hold numbers"),
        (lambda: checked_transform(shift(1).T), "transposed"),
        (lambda: checked_transform(np.diag([1, -1, 1, 1])), "not a rotation"),
        (lambda: TransformTree().add("a", "/a", np.eye(4), 0, True), "two different frames"),
    ],
)
def test_what_is_no_rigid_transform_is_refused(make, words):
    with pytest.raises(InputError, match=words):
        make()


def test_a_chain_ignores_what_lies_above_the_common_frame():
    random, tree = np.random.default_rng(1), TransformTree()
    lidar, mount, optical = (random_pose(random)[1] for _ in range(3))
    tree.add("odom", "base", shift(1), 0, static=False)  # Long out of date.
    tree.add("/base", "/lidar", lidar, 0, static=True)
    tree.add("base", "mount", mount, 0, static=True)
    tree.add("mount", "optical", optical, 0, static=True)
    expected = np.linalg.inv(mount @ optical) @ lidar
    np.testing.assert_allclose(tree.lookup("/optical", "lidar", 99 * SECOND), expected)


def test_interpolation_agrees_with_scipy():
    random = np.random.default_rng(2)
    for _ in range(100):
        (first, start), (last, end), tree = (
            random_pose(random),
            random_pose(random),
            TransformTree(),
        )
        tree.add("a", "b", end, 1000, static=False)
        tree.add("a", "b", start, 0, static=False)
        stamp = int(random.integers(1001))
        pose = tree.lookup("a", "b", stamp)
        turned = Slerp([0, 1000], Rotation.concatenate([first, last]))(stamp).as_matrix()
        np.testing.assert_allclose(pose[:3, :3], turned, atol=1e-9)
        np.testing.assert_allclose(pose[:, 3], (start + (end - start) * stamp / 1000)[:, 3])


def test_a_moving_frame_is_held_only_briefly():
    tree = TransformTree()
    tree.add("a", "b", shift(1), 100 * SECOND, static=False)
    assert tree.lookup("a", "b", 100 * SECOND + SECOND // 10)[0, 3] == 1
    with pytest.raises(InputError, match=r"'b' to 'a'.* 1.000 s before its oldest transform$"):
        tree.lookup("a", "b", 99 * SECOND)
    with pytest.raises(InputError, match=r"37.000 s after .* two clocks"):
        tree.lookup("a", "b", 137 * SECOND)


def test_each_failure_is_named():
    tree = TransformTree()
    with pytest.raises(InputError, match="no transforms"):
        tree.lookup("a", "b", 0)
    for parent, child in ("ab", "cd", "xy", "yx"):
        tree.add(parent, child, shift(1), 0, static=True)
    for source, words in [
        ("z", "no frame 'z'; it has a, b, c"),
        ("d", "separate trees, under 'c' and 'a'"),
        ("x", "loop"),
        ("", "empty"),
    ]:
        with pytest.raises(InputError, match=words):
            tree.lookup("b", source, 0)
    tree.add("a", "x", shift(2), 0, static=True)  # A new parent ends the loop.
    assert tree.lookup("b", "y", 0)[0, 3] == 2


def test_a_jump_back_keeps_only_static_frames():
    tree = TransformTree()
    tree.add("a", "fixed", shift(1), 0, static=True)
    tree.add("a", "moving", shift(2), 0, static=False)
    tree.clear_dynamic()
    assert tree.lookup("a", "fixed", 0)[0, 3] == 1
    with pytest.raises(InputError, match="no frame 'moving'"):
        tree.lookup("a", "moving", 0)


def test_one_stamp_from_the_future_does_not_block_a_frame():
    tree = TransformTree()
    for stamp, x in ((10**6, 9), (1, 1), (3, 3)):
        tree.add("a", "b", shift(x), stamp * SECOND, static=False)
    assert tree.lookup("a", "b", 2 * SECOND)[0, 3] == 2


@pytest.mark.parametrize(("count", "step"), [(MAX_SAMPLES + 1, 1), (13, SECOND)])
def test_history_is_bounded(count, step):
    tree = TransformTree()
    for index in range(count):
        tree.add("a", "b", np.eye(4), index * step, static=False)
    assert tree.lookup("a", "b", step, tolerance_ns=0)[0, 0] == 1
    with pytest.raises(InputError, match="before its oldest"):
        tree.lookup("a", "b", 0, tolerance_ns=0)


def test_passing_frames_give_way_and_static_ones_stay():
    tree = TransformTree()
    tree.add("a", "lidar", shift(1), 0, static=True)
    for index in range(MAX_FRAMES):
        tree.add("a", f"object{index}", np.eye(4), 0, static=False)
    assert tree.lookup("object1", "lidar", 0)[0, 3] == 1
    with pytest.raises(InputError, match="no frame 'object0'"):
        tree.lookup("object0", "lidar", 0)
