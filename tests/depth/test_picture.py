"""The camera's image on its way in, and the colours that it gives the cloud."""

import numpy as np
import pytest

from neuro_perception import DepthCompleter, DepthConfig, InputError
from neuro_perception.simulation.street import CAMERA, LIDAR_TO_CAMERA, Street

SMALL = CAMERA.resized(240, 80)
POINTS = Street(1).sweep(0.0, 32, 900).points
ROWS, COLUMNS = np.indices((80, 240), np.uint8)
RAMPS = np.stack([COLUMNS, 3 * ROWS, np.full_like(ROWS, 255)], axis=-1)
ON_ITS_SIDE = np.array([[0, -1, 0, 0], [1, 0, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]]) @ LIDAR_TO_CAMERA


def complete(image, transform=LIDAR_TO_CAMERA, **settings):
    return DepthCompleter(DepthConfig(**settings)).complete(POINTS, SMALL, transform, image)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"backend": "reference", "cloud_step": 3},
        {"crop": (30, 10, 150, 0), "scale": 0.6},
        {"scale": 1.5, "cloud_min_confidence": 0},
        {"transform": ON_ITS_SIDE},
    ],
)
def test_each_point_has_the_colour_of_the_pixel_that_sees_it(settings):
    result = complete(RAMPS, **settings)
    pixels = result.cloud()[:, :3] @ np.reshape(SMALL.k, (3, 3)).T
    colours = result.colours()
    assert colours.dtype == np.uint8 and len(colours) > 300
    np.testing.assert_allclose(colours, pixels / pixels[:, 2:] * (1, 3, 255), atol=1.3)


def test_a_mono_image_gives_greys_and_none_gives_none():
    np.testing.assert_array_equal(
        complete(COLUMNS, guided=False).colours(),
        complete(RAMPS, guided=False).colours()[:, [0, 0, 0]],
    )
    assert complete(None).colours() is None


def test_the_caller_may_reuse_its_image():
    image = RAMPS.copy()
    result = complete(image)
    image[:] = 0
    np.testing.assert_array_equal(result.colours(), complete(RAMPS).colours())


@pytest.mark.parametrize(
    ("image", "fault"),
    [
        (RAMPS / 255, "uint8, not float64"),
        (RAMPS[1:], "camera's image is 240x80"),
        (RAMPS[..., :2], "for RGB"),
        ("image.png", "uint8"),
    ],
)
def test_a_bad_image_names_its_fault(image, fault):
    with pytest.raises(InputError, match=fault):
        complete(image)
    with pytest.raises(InputError, match=fault):
        DepthCompleter().complete_sparse(np.ones((80, 240)), SMALL, image)
