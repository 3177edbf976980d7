"""A camera derived from another must put a point where OpenCV moves its picture."""

import cv2
import numpy as np
import pytest

from neuro_perception.errors import InputError
from neuro_perception.sensors.camera import Camera, read_out

K = (150, 0, 101.3, 0, 155, 58.9, 0, 0, 1)
P = (140, 0, 99, -14, 0, 140, 61, 0, 0, 0, 1, 0)
CAMERA = Camera(203, 121, K, (-0.2, 0.05, 0.001, -0.002), p=P)
POINT = np.array([0.5, -0.2, 4.0])


def raw_pixel(camera):
    k, none = np.reshape(camera.k, (3, 3)), np.zeros(3)
    return cv2.projectPoints(POINT[None], none, none, k, np.array(camera.d))[0].ravel()


def rectified_pixel(camera):
    scaled = np.reshape(camera.p, (3, 4)) @ [*POINT, 1]
    return scaled[:2] / scaled[2]


def picture(pixel):
    rows, columns = np.indices((CAMERA.height, CAMERA.width))
    return np.exp(-((columns - pixel[0]) ** 2 + (rows - pixel[1]) ** 2) / 50)


def centre(image):
    moments = cv2.moments(image)
    return moments["m10"] / moments["m00"], moments["m01"] / moments["m00"]


def shrunk(image, width, height):
    return cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA)


@pytest.mark.parametrize("pixel", [raw_pixel, rectified_pixel])
@pytest.mark.parametrize(
    ("camera", "change"),
    [
        (CAMERA.cropped(30, 10, 150, 0), lambda image: image[10:, 30:180]),
        (CAMERA.resized(70, 50), lambda image: shrunk(image, 70, 50)),
        (read_out(CAMERA, (0, 0, 0, 0), (4, 2)), lambda image: shrunk(image[:120, :200], 50, 60)),
        (
            read_out(CAMERA, (40, 11, 121, 90), (2, 3)),
            lambda image: shrunk(image[11:101, 40:160], 60, 30),
        ),
    ],
)
def test_crops_scales_and_binning(camera, change, pixel):
    image = change(picture(pixel(CAMERA)))
    assert image.shape == (camera.height, camera.width)
    np.testing.assert_allclose(pixel(camera), centre(image), atol=0.01)


def test_the_rectified_camera_sees_the_undistorted_image():
    k, p = np.reshape(CAMERA.k, (3, 3)), np.reshape(CAMERA.p, (3, 4))
    expected = cv2.undistortPoints(raw_pixel(CAMERA)[None, None], k, np.array(CAMERA.d), P=p[:, :3])
    np.testing.assert_allclose(raw_pixel(CAMERA.rectified()), expected.ravel(), atol=1e-3)


@pytest.mark.parametrize(
    ("roi", "binning", "words"),
    [((100, 0, 200, 50), (0, 0), "roi"), ((0,) * 4, (300, 1), "binning")],
)
def test_a_readout_that_does_not_fit(roi, binning, words):
    with pytest.raises(InputError, match=words):
        read_out(CAMERA, roi, binning)
