from dataclasses import replace

import cv2
import numpy as np
import pytest

from neuro_perception.errors import InputError
from neuro_perception.sensors.calibration_files import load_camera
from neuro_perception.sensors.camera import Camera

K = (500.5, 0, 320, 0, 501, 240, 0, 0, 1)
D = (-0.2, 0.05, 0.001, -0.002, 0)
P = (480, 0, 322, -40, 0, 480, 241, 0, 0, 0, 1, 0)
CAMERA = Camera(640, 480, K, D, p=P)

CALIBRATOR = """\
image_width: 640
image_height: 480
camera_name: narrow_stereo
camera_matrix:
  rows: 3
  cols: 3
  data: [500.5,   0.  , 320.  ,
           0.  , 501.  , 240.  ,
           0.  ,   0.  ,   1.  ]
distortion_model: plumb_bob
distortion_coefficients:
  rows: 1
  cols: 5
  data: [-0.2, 0.05, 1e-3, -2E-3, 0]
rectification_matrix:
  rows: 3
  cols: 3
  data: [1, 0, 0, 0, 1, 0, 0, 0, 1]
projection_matrix:
  rows: 3
  cols: 4
  data: [480, 0, 322, -40, 0, 480, 241, 0, 0, 0, 1, 0]
"""
ECHO = f"""\
header:
  stamp: {{sec: 1, nanosec: 2}}
  frame_id: "optical"
height: 480
width: 640
distortion_model: plumb_bob
D: {list(D)}
K: {list(K)}
P: {list(P)}
binning_x: 0
binning_y: 0
roi: {{x_offset: 0, y_offset: 0, height: 0, width: 0, do_rectify: False}}
---
"""


@pytest.fixture
def load(tmp_path):
    def load_text(text, encoding="utf-8", newline="\n"):
        (tmp_path / "camera.yaml").write_text(text, encoding, newline=newline)
        return load_camera(tmp_path / "camera.yaml")

    return load_text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("first_line", ["", "%YAML:1.0\n---\n"])
def test_the_ros_calibrators_file(load, first_line, encoding, newline):
    assert load(first_line + CALIBRATOR, encoding, newline) == CAMERA


def test_an_echoed_camera_info(load):
    expected = replace(CAMERA, frame_id="optical")
    assert load(ECHO + ECHO[:70]) == load(ECHO.lower()) == expected
    binned = load(ECHO.replace("binning_x: 0", "binning_x: 2"))
    assert (binned.width, binned.height, binned.k[0]) == (320, 480, 250.25)


@pytest.mark.parametrize("fisheye", [0, 1])
def test_a_file_that_opencv_wrote(tmp_path, fisheye):
    storage = cv2.FileStorage(str(tmp_path / "camera.yml"), cv2.FILE_STORAGE_WRITE)
    storage.write("image_width", 640)
    storage.write("image_height", 480)
    storage.write("fisheye_model", fisheye)
    storage.write("cameraMatrix", np.reshape(K, (3, 3)))
    storage.write("distCoeffs", np.reshape(D[:4], (4, 1)))
    storage.release()
    model = "equidistant" if fisheye else "plumb_bob"
    assert load_camera(tmp_path / "camera.yml") == Camera(640, 480, K, D[:4], model)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "key: value"),
        ("a: [", "not valid YAML"),
        ("[" * 2000, "not valid YAML"),
        ("a: 1", "not a camera calibration"),
        (CALIBRATOR.replace("image_width", "w"), "image_width and image_height"),
        (CALIBRATOR.replace("640", "640.5"), "whole number"),
        (CALIBRATOR.replace("640", "64000"), "the limits are"),
        (CALIBRATOR.replace("500.5", "500,5"), "10 values, but should have 9"),
        (CALIBRATOR.replace("500.5", "fx"), "'fx', which is not a number"),
        (CALIBRATOR.replace("500.5", "0"), "uncalibrated"),
        (CALIBRATOR.replace("plumb_bob", "double_sphere"), "unknown distortion model"),
        (f"width: 9\nheight: 9\nk: {list(K)}\nd: [1, 0, 0, 0]", "fit two models"),
        (CALIBRATOR + "image_width: 1280\n", "image_width twice"),
    ],
    ids=lambda value: value[:24],
)
def test_a_bad_file_is_named_with_its_fault(load, text, words):
    with pytest.raises(InputError, match=f"camera.yaml: .*{words}"):
        load(text)


def test_a_missing_file(tmp_path):
    with pytest.raises(InputError, match=r"cannot read .*No such file"):
        load_camera(tmp_path / "camera.yaml")


def kalibr(name="cam0", model="radtan", kind="pinhole", focal=500):
    return (
        f"{name}:\n  camera_model: {kind}\n  distortion_coeffs: [-0.2, 0.1, 1e-3, 2e-3]\n"
        f"  distortion_model: {model}\n  intrinsics: [{focal}, 501, 320, 240]\n"
        "  resolution: [640, 480]\n  cam_overlaps: [1]\n"
    )


@pytest.mark.parametrize(
    ("name", "model"),
    [("radtan", "plumb_bob"), ("equi", "equidistant"), ("Fisheye", "equidistant")],
)
def test_a_kalibr_chain_and_its_names_for_distortion(tmp_path, name, model):
    (path := tmp_path / "camchain.yaml").write_text(kalibr(model=name))
    k, d = (500, 0, 320, 0, 501, 240, 0, 0, 1), (-0.2, 0.1, 1e-3, 2e-3)
    assert load_camera(path) == Camera(640, 480, k, d, model) == Camera(640, 480, k, d, name)


def test_one_camera_of_a_chain_is_chosen_by_name(tmp_path):
    path = tmp_path / "camchain.yaml"
    path.write_text(kalibr() + kalibr("cam1", focal=400) + kalibr("cam2", kind="omni"))
    assert load_camera(f"{path}:cam1").k[0] == 400
    for name, words in (("", "choose one, as in .*:cam0"), (":cam2", "omni"), (":cam3", "no cam3")):
        with pytest.raises(InputError, match=words):
            load_camera(f"{path}{name}")
