import json

import numpy as np
import pytest
from PIL import Image

from neuro_perception.cli.main import main
from neuro_perception.sensors.transforms import turn_matrix
from neuro_perception.simulation.scenes.frames import simulate_frame
from neuro_perception.simulation.scenes.scene import Scene


@pytest.fixture(scope="module")
def drive(tmp_path_factory):
    """Simulated streets in KITTI's object layout, with 2 degrees of error in pitch."""
    root = tmp_path_factory.mktemp("drive")
    for folder in ("velodyne", "image_2", "calib"):
        (root / folder).mkdir()
    frames = [simulate_frame(Scene("validation", number, "street"), number) for number in range(3)]
    for name, frame in enumerate(frames):
        np.pad(frame.sweep.points, ((0, 0), (0, 1))).tofile(root / f"velodyne/{name}.bin")
        Image.fromarray(frame.image).save(root / f"image_2/{name}.png", compress_level=0)
        wrong = (turn_matrix((2, 0, 0)) @ frame.lidar_to_camera)[:3]
        matrices = {"P2": frame.camera.p, "R0_rect": np.eye(3), "Tr_velo_to_cam": wrong}
        lines = [f"{key}: {' '.join(map(str, np.ravel(m)))}\n" for key, m in matrices.items()]
        (root / f"calib/{name}.txt").write_text("".join(lines))
    return root, frames[0].depth


def first_depth(root, out, *flags):
    assert main(["depth", str(root), "--out", str(out), "--quiet", *flags]) == 0
    depth = np.asarray(Image.open(out / "depth/0.png")) / 256
    return np.where(depth > 0, depth, np.nan)


def test_a_correction_reaches_even_the_first_frame(drive, tmp_path, capsys):
    root, truth = drive
    wrong, mended = (
        np.nanmean(np.abs(first_depth(root, tmp_path, *flags) - truth))
        for flags in ([], ["--correct-alignment"])
    )
    assert mended < 0.5 * wrong
    assert "correcting the projection" in capsys.readouterr().err
    alignment = json.loads((tmp_path / "depth_run.json").read_text())["alignment"]
    assert alignment["error_deg"][0] == pytest.approx(2, abs=0.3)


def test_the_image_guides_the_depth_when_asked(drive, tmp_path):
    guided, alone = (first_depth(drive[0], tmp_path, f) for f in ("--guided", "--no-guided"))
    assert np.nanmax(np.abs(guided - alone)) > 0.1
