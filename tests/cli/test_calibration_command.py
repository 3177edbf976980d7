import json
import re
import shutil

import numpy as np
import pytest
from PIL import Image
from scipy.spatial.transform import Rotation

from neuro_perception.cli.main import main
from neuro_perception.recordings import alignment
from neuro_perception.sensors.camera import Camera
from neuro_perception.sensors.transforms import transform_matrix, turn_matrix
from neuro_perception.simulation.scenes.frames import simulate_frame
from neuro_perception.simulation.scenes.scene import Scene

POSE = turn_matrix((0, 0, 0), (0, 0, 1.8))


@pytest.fixture(scope="module")
def shots():
    """Two streets, each with its own camera and mount."""
    rigs = ((720, 450.0, (0.3, 0, -0.1)), (700, 430.0, (0.1, 0.1, -0.2)))
    return [
        simulate_frame(
            Scene("validation", number, "street"),
            camera=Camera.pinhole(width, 280, focal, focal, 350, 120),
            offset=offset,
            pose=POSE,
        )
        for number, (width, focal, offset) in enumerate(rigs)
    ]


def object_folder(root, shots, error=(0, 0, 0)):
    for folder in ("calib", "image_2", "velodyne"):
        (root / folder).mkdir(parents=True)
    for number, shot in enumerate(shots):
        name, given = f"{number:06d}", turn_matrix(error) @ shot.lidar_to_camera
        lines = {"P2": shot.camera.p, "R0_rect": np.eye(3).flat, "Tr_velo_to_cam": given[:3].flat}
        text = "".join(f"{key}: {' '.join(map(str, row))}\n" for key, row in lines.items())
        (root / f"calib/{name}.txt").write_text(text)
        Image.fromarray(shot.image).save(root / f"image_2/{name}.png", compress_level=1)
        np.pad(shot.sweep.points, ((0, 0), (0, 1))).tofile(root / f"velodyne/{name}.bin")
    return root


def report(capsys, *arguments, status=0):
    assert main(["calibration", *map(str, arguments), "--json"]) == status
    return json.loads(capsys.readouterr().out)


def test_frames_with_their_own_calibrations_are_judged_together(tmp_path, shots, capsys):
    folder, overlay = object_folder(tmp_path / "in", shots, (1, -0.7, 2)), tmp_path / "edges.png"
    found = report(capsys, folder, "--overlay", overlay)
    assert (found["status"], found["frames"]) == ("misaligned", 2)
    assert found["error_deg"] == pytest.approx({"pitch": 1, "yaw": -0.7, "roll": 2}, abs=0.25)
    mended = transform_matrix(found["lidar_to_camera"][:3], found["lidar_to_camera"][3:])
    np.testing.assert_allclose(mended, shots[-1].lidar_to_camera, atol=np.radians(0.25))
    assert "calibrations differ" in found["warnings"][0]
    with Image.open(overlay) as panels:
        assert panels.size == (700, 2 * 280)


def test_the_printed_flag_mends_a_single_frame(tmp_path, shots, capsys):
    folder = object_folder(tmp_path, shots[:1], (0, 2, 0))
    assert main(["calibration", str(folder)]) == 0
    verdict, advice, *_ = capsys.readouterr().out.splitlines()
    assert verdict.startswith("misaligned (1 frame): off by")
    assert report(capsys, folder, *advice.split()[1:])["status"] == "aligned"


def test_long_inputs_are_sampled_and_cut_short(tmp_path, shots, capsys, monkeypatch):
    monkeypatch.setattr(alignment, "FRAMES", 2)
    monkeypatch.setattr(alignment, "MAX_SWEEPS", 6)
    folder = object_folder(tmp_path, [shots[0]] * 4 + [shots[1]] * 3)
    (folder / "image_2/000003.png").unlink()  # So the next stands in.
    (folder / "velodyne/000006.bin").write_bytes(b"never read")
    found = report(capsys, folder)
    assert (found["status"], found["frames"]) == ("aligned", 2)
    assert found["lidar_to_camera"][:3] == pytest.approx(shots[1].lidar_to_camera[:3, 3])


def test_a_dark_frame_and_a_damaged_one(tmp_path, shots, capsys):
    folder = object_folder(tmp_path, shots)
    Image.new("L", (720, 280)).save(folder / "image_2/000000.png")
    (folder / "velodyne/000001.bin").write_bytes(b"short")
    found = report(capsys, folder, status=3)
    assert (found["status"], found["error_deg"]) == ("unknown", None)
    assert found["reason"] == "cannot tell: the image is dark or featureless"


def test_refusals_name_their_cause(tmp_path, shots, capsys):
    folder = object_folder(tmp_path, shots[:1])

    def refusal(*options):
        assert main(["calibration", str(folder), *map(str, options)]) == 1
        return capsys.readouterr().err

    assert "would overwrite" in refusal("--overlay", folder / "image_2/000000.png")
    assert "names a .png" in refusal("--overlay", folder / "calib/000000.txt")
    shutil.rmtree(folder / "image_2")
    assert "no sweep has a camera image" in refusal()


def test_a_real_drive(real_data, capsys):
    true = report(capsys, real_data / "kitti-raw")
    assert true["status"] == "aligned"
    numbers = true["lidar_to_camera"]
    wrong = turn_matrix((0.5, 0, -1.5)) @ transform_matrix(numbers[:3], numbers[3:])
    found = report(capsys, real_data / "kitti-raw", "--lidar-to-camera", *wrong.flat)
    assert found["status"] == "misaligned"
    assert found["error_deg"] == pytest.approx({"pitch": 0.5, "yaw": 0, "roll": -1.5}, abs=0.25)


def test_solve_prints_one_transform_in_four_forms(tmp_path, shots, capsys):
    folder = object_folder(tmp_path, shots[:1], error=(4, -6, 3))
    assert main(["calibration", str(folder), "--solve", "--overlay", str(tmp_path / "a.png")]) == 0
    out = capsys.readouterr().out
    flag, config, tf, urdf = (
        np.array(re.findall(r"-?\d+\.\d{6}", line), float) for line in out.splitlines()[-4:]
    )
    found, truth = transform_matrix(flag[:3], flag[3:]), shots[0].lidar_to_camera
    np.testing.assert_allclose(found[:3, :3], truth[:3, :3], atol=0.006)
    np.testing.assert_allclose(found[:3, 3], truth[:3, 3], atol=0.1)
    np.testing.assert_array_equal(config, flag)
    np.testing.assert_allclose(transform_matrix(tf[:3], tf[3:]) @ found, np.eye(4), atol=1e-5)
    joint = transform_matrix(urdf[:3], Rotation.from_euler("xyz", urdf[3:]).as_quat())
    np.testing.assert_allclose(joint @ found, np.eye(4), atol=1e-5)
    assert out.count("+/-") == 6 and Image.open(tmp_path / "a.png").height == 2 * 280
