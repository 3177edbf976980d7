import numpy as np
import pytest
from PIL import Image
from scipy.spatial.transform import Rotation

from neuro_perception.errors import InputError
from neuro_perception.notes import Notes
from neuro_perception.recordings.frames import Choices
from neuro_perception.recordings.recording import open_recording
from neuro_perception.recordings.sweeps import read_sweeps
from neuro_perception.sensors.camera import Camera

P = {
    2: np.array([[70, 0, 30, 4.5], [0, 71, 17, 0.2], [0, 0, 1, 0.003]]),
    3: np.array([[72, 0, 30, -34], [0, 71, 17, 2.2], [0, 0, 1, 0.002]]),
}
RECTIFY = Rotation.from_rotvec([0.01, -0.02, 0.03]).as_matrix()
VELODYNE = np.array([[0, -1, 0, 0.01], [0, 0, -1, -0.08], [1, 0, 0, -0.27]])
POINT = np.array([10, 1, -1, 1], np.float32)
DRIVE = "2011_09_26_drive_0001_sync"


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, dict):
        lines = [f"{key}: {' '.join(map(str, np.ravel(value)))}" for key, value in content.items()]
        path.write_text("\n".join(["calib_time: 09-Jan-2012 13:57:47", *lines]))
    elif path.suffix == ".png":
        Image.fromarray(content).save(path)
    else:
        content.tofile(path, sep=" " if path.suffix == ".txt" else "")


def put_day(day):
    cameras = {"R_rect_00": RECTIFY, "R_rect_02": np.eye(3), "R_rect_03": np.eye(3)}
    for camera, p in P.items():
        cameras |= {f"P_rect_0{camera}": p, f"S_rect_0{camera}": [64.0, 36.0]}
    put(day / "calib_cam_to_cam.txt", cameras)
    put(day / "calib_velo_to_cam.txt", {"R": VELODYNE[:, :3], "T": VELODYNE[:, 3]})


@pytest.fixture
def day(tmp_path):
    put_day(folder := tmp_path / "2011_09_26")
    for frame in range(2):
        put(folder / DRIVE / f"velodyne_points/data/{frame:010d}.bin", POINT)
    return folder


@pytest.fixture
def split(tmp_path):
    folder = tmp_path / "object/training"
    for name in ("000001", "000002"):
        put(folder / f"velodyne/{name}.bin", POINT)
        put(folder / f"image_2/{name}.png", np.zeros((36, 64), np.uint8))
        calibration = {"P2": P[2], "P3": P[3], "R0_rect": RECTIFY, "Tr_velo_to_cam": VELODYNE}
        put(folder / f"calib/{name}.txt", calibration)
    return folder


def read(path, notes=None, **choices):
    return dict(open_recording(path, Choices(**choices), notes or Notes()).frames)


@pytest.mark.parametrize("layout", ["day", "split"])
@pytest.mark.parametrize("camera", [2, 3])
def test_points_land_where_the_devkit_puts_them(request, layout, camera):
    frame, _ = read(request.getfixturevalue(layout), kitti_camera=camera).values()
    ours = np.reshape(frame.camera.p, (3, 4)) @ frame.lidar_to_camera @ POINT
    np.testing.assert_allclose(ours, P[camera] @ [*(RECTIFY @ VELODYNE @ POINT), 1])
    assert (frame.camera.width, frame.camera.height) == (64, 36)


def test_frames_have_their_pictures_and_do_without_a_bad_one(day, split, tmp_path):
    picture, notes = np.full((36, 64, 3), (1, 2, 3), np.uint8), Notes()
    put(day / DRIVE / "image_02/data/0000000001.png", picture)
    projected = tmp_path / "train" / DRIVE / "proj_depth/velodyne_raw/image_02"
    put(projected / "0000000001.png", np.ones((36, 64), np.uint16))
    put(tmp_path / "val/velodyne_raw/a_velodyne_raw_1.png", np.ones((36, 64), np.uint16))
    put(tmp_path / "val/intrinsics/a_image_1.txt", P[2][:, :3])
    put(tmp_path / "val/image/a_image_1.png", picture)
    for path in (day, tmp_path / "train", tmp_path / "val"):
        np.testing.assert_array_equal([*read(path).values()][-1].image, picture)
    assert read(split)["000001"].image.shape == (36, 64)
    assert read(day, notes)["0000000000"].image is None
    assert "0000000000.png: No such file" in notes.messages[0]
    assert not notes.incomplete


def test_any_folder_above_or_inside_a_drive_will_do(day, monkeypatch):
    monkeypatch.chdir(day / DRIVE)
    inner = day / DRIVE / "velodyne_points"
    for path in (day.parent, day, day / DRIVE, inner, inner / "data", type(day)()):
        found = read(path)
        assert list(found) == ["0000000000", "0000000001"]
        assert found["0000000001"].camera.k[0] == 70
        assert len(list(read_sweeps(path))) == 2


def test_several_drives_keep_their_frames_apart(day):
    put(day / "2011_09_26_drive_0002_sync/velodyne_points/data/0000000000.bin", POINT)
    assert list(read(day))[1:] == [f"{DRIVE}_0000000001", "2011_09_26_drive_0002_sync_0000000000"]


def test_a_missing_calibration_is_named_and_the_user_can_give_one(day):
    (day / "calib_velo_to_cam.txt").unlink()
    assert "calib_velo_to_cam.txt is missing" in str(read(day)["0000000000"])
    assert read(day, lidar_to_camera=np.eye(4))["0000000000"].camera.k[0] == 70


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("P2:", "P9:", "no line `P2:`"),
        ("70.0", "70,0", "must be numbers"),
        ("70.0", "", "11 numbers, not 12"),
        ("70.0", "nan", "NaN"),
        ("70.0", "0", "uncalibrated"),
        ("P3:", "P2:", "disagree"),
        ("-1.0", "-3.0", "not a rotation"),
    ],
)
def test_a_bad_calibration_costs_one_frame(split, old, new, words):
    path = split / "calib/000001.txt"
    path.write_text(path.read_text().replace(old, new))
    bad, good = read(split).values()
    assert words in str(bad)
    assert "000001.txt" in str(bad)
    assert good.camera.width == 64


def test_a_calibration_saved_on_windows(split):
    path = split / "calib/000001.txt"
    path.write_text(path.read_text().partition("\n")[2], "utf-8-sig", newline="\r\n")
    first, second = read(split).values()
    assert first.camera == second.camera


def test_without_images_the_usual_size_is_assumed_aloud(split):
    (split / "image_2/000001.png").unlink()
    assert read(split, notes := Notes())["000001"].camera.width == 1242
    assert "assuming" in notes.messages[0]


SPARSE = np.zeros((36, 64), np.uint16)
SPARSE[3, 4] = 40_000


@pytest.mark.parametrize("name", [f"{DRIVE}_velodyne_raw_0000000005_image_02", "0000000000"])
def test_the_depth_selection_layout(tmp_path, name):
    put(tmp_path / f"velodyne_raw/{name}.png", SPARSE)
    assert "give --camera" in str(read(tmp_path)[name])
    put(tmp_path / f"intrinsics/{name.replace('velodyne_raw', 'image')}.txt", P[2][:, :3])
    frame = read(tmp_path)[name]
    assert (frame.depth[3, 4], np.count_nonzero(frame.depth)) == (156.25, 1)
    assert frame.camera == Camera.pinhole(64, 36, 70, 71, 30, 17)
    other = Camera.pinhole(10, 10, 5, 5, 5, 5)
    assert "is 64x36, but the camera is 10x10" in str(read(tmp_path, camera=other)[name])


def test_the_projected_layout_finds_the_days_calibration(tmp_path):
    folder = tmp_path / "val" / DRIVE / "proj_depth/velodyne_raw"
    put(folder / "image_02/0000000005.png", SPARSE)
    put(folder / "image_03/0000000006.png", SPARSE)
    assert read(tmp_path, notes := Notes())["0000000005"].camera.k[0] == 720
    assert "assuming a focal length" in notes.messages[0]
    put_day(tmp_path / "2011_09_26")
    for path in (tmp_path, tmp_path / "val", folder.parent, folder):
        assert read(path)["0000000005"].camera.k[0] == 70
    assert read(tmp_path, kitti_camera=3)["0000000006"].camera.k[0] == 72
    assert list(read(folder / "image_03")) == ["0000000006"]


def test_bad_depth_images_are_named(tmp_path):
    put(tmp_path / "velodyne_raw/a.png", SPARSE.astype(np.uint8))
    put(cut := tmp_path / "velodyne_raw/b.png", SPARSE)
    cut.write_bytes(cut.read_bytes()[:50])
    put(tmp_path / "velodyne_raw/c.png", np.zeros((1, 20_000), np.uint16))
    eight_bit, truncated, wide = map(str, read(tmp_path).values())
    assert "must be 16-bit" in eight_bit
    assert "b.png is not a usable PNG" in truncated
    assert "the limits are" in wide


def test_a_folder_of_nothing_known_is_refused(tmp_path):
    with pytest.raises(InputError, match="is not a bag"):
        read(tmp_path)


def test_real_raw_and_object_calibrations_of_one_day_agree(real_data):
    raw, objects = read(real_data / "kitti-raw"), read(real_data / "kitti-object")
    assert (len(raw), len(objects)) == (6, 4)
    assert raw["0000000000"].camera == objects["000001"].camera
    np.testing.assert_allclose(raw["0000000000"].lidar_to_camera, objects["000001"].lidar_to_camera)
