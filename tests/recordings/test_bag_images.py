"""Pictures of bags, against OpenCV's conversions."""

import cv2
import numpy as np
import pytest
from bag_builder import LIDAR_IN_CAMERA
from moving_rig import RigBuilder

from neuro_perception.errors import InputError
from neuro_perception.messages.picture import parse_picture
from neuro_perception.sensors.camera import Camera
from neuro_perception.sensors.transforms import transform_matrix

ROWS, COLUMNS = np.mgrid[:48, :64]
RGB = np.stack([4 * COLUMNS, 5 * ROWS, 250 - 2 * (ROWS + COLUMNS)], axis=2).astype(np.uint8)
BGR, GREY = RGB[..., ::-1].copy(), RGB[..., 0].copy()
NOISE = np.random.default_rng(0).integers(0, 256, (72, 64, 2), np.uint8)
VIDEO = NOISE.clip(16, 235)


def decoded(pixels, encoding, kind="sqlite3", **options):
    builder = RigBuilder(kind).image(0, pixels, encoding, **options)
    topic, type_name, _, data = builder.records[0]
    return parse_picture(data, type_name, topic, ros1=builder.ros1).decode()


def with_sweeps(count=1):
    builder = RigBuilder("bare-none").calibration()
    for start in range(count):
        builder.sweep(start)
    return builder


@pytest.mark.parametrize(("kind", "padding"), [("sqlite3", 0), ("ros1", 5)])
@pytest.mark.parametrize(
    ("encoding", "pixels", "expected"),
    [
        ("rgb8", RGB, RGB),
        ("bgr8", BGR, RGB),
        ("8UC3", BGR, RGB),
        ("rgba8", np.dstack([RGB, GREY]), RGB),
        ("bgra8", np.dstack([BGR, GREY]), RGB),
        ("bgr16", BGR.astype("<u2") * 257, RGB),
        ("mono8", GREY, GREY),
        ("mono16", (GREY.astype("u2") << 8).astype(">u2"), GREY),
        ("mono16", GREY.astype("<u2") << 4, GREY),  # A 12-bit sensor.
    ],
)
def test_plain_encodings(encoding, pixels, expected, kind, padding):
    np.testing.assert_array_equal(decoded(pixels, encoding, kind, padding=padding), expected)


# OpenCV names a mosaic by its second row, as cv_bridge knows.
@pytest.mark.parametrize(
    ("encoding", "pixels", "conversion"),
    [
        ("bayer_rggb8", NOISE[:48, :, 0], cv2.COLOR_BayerBG2RGB),
        ("bayer_bggr8", NOISE[:48, :, 0], cv2.COLOR_BayerRG2RGB),
        ("bayer_gbrg8", NOISE[:48, :, 0], cv2.COLOR_BayerGR2RGB),
        ("bayer_grbg8", NOISE[:48, :, 0], cv2.COLOR_BayerGB2RGB),
        ("yuv422", VIDEO[:48], cv2.COLOR_YUV2RGB_UYVY),
        ("yuv422_yuy2", VIDEO[:48], cv2.COLOR_YUV2RGB_YUY2),
        ("nv12", VIDEO[..., 0], cv2.COLOR_YUV2RGB_NV12),
        ("nv21", VIDEO[..., 0], cv2.COLOR_YUV2RGB_NV21),
    ],
)
def test_mosaics_and_video(encoding, pixels, conversion):
    found = decoded(pixels.copy(), encoding, padding=4, size=(48, 64)).astype(int)
    assert np.abs(found - cv2.cvtColor(pixels, conversion))[1:-1, 1:-1].max() <= 1


@pytest.mark.parametrize(("suffix", "tolerance"), [(".png", 0), (".jpg", 10)])
def test_compressed_pictures(suffix, tolerance):
    for pixels, expected in ((BGR, RGB), (GREY, GREY)):
        data = cv2.imencode(suffix, pixels)[1].tobytes()
        found = decoded(data, f"bgr8; {suffix[1:]} compressed bgr8")
        assert np.abs(found.astype(int) - expected).max() <= tolerance


@pytest.mark.parametrize(
    ("pixels", "encoding", "options", "cause"),
    [
        (GREY.astype("f4"), "32FC1", {}, "its encoding is '32FC1'"),
        (GREY, "rgb8", {}, "are not 48 rows of 192 bytes"),
        (GREY, "mono8", {"size": (60_000, 60_000)}, "the limits are"),
        (GREY[:30], "mono8", {}, "it is 64x30, but the camera is 64x48"),
        (b"\0\0\0\1 a video frame", "h264", {}, "neither a JPEG nor a PNG"),
        (cv2.imencode(".png", NOISE[..., 0])[1].tobytes()[:900], "png", {}, "truncated"),
    ],
    ids=range(6),
)
def test_a_bad_picture_is_named_once_and_costs_no_frame(
    frames, notes, pixels, encoding, options, cause
):
    builder = with_sweeps(2)
    for time in (0, 1):
        builder.image(time, pixels, encoding, **options)
    found = frames(builder)
    assert not notes.messages  # Nothing has looked yet.
    assert [frame.image for frame in found] == [None, None]
    assert [cause in message for message in notes.messages] == [True]
    assert not notes.incomplete


def test_each_sweep_takes_the_nearest_picture_though_it_is_recorded_late(frames, notes):
    builder = with_sweeps(4)
    for time in (0.1, 0.7, 1.1, 3.4):
        builder.image(time, delay=3)
    reds = [frame.image is not None and frame.image[0, 0, 0] for frame in frames(builder)]
    assert reds == [1, 11, False, 34]
    assert ["no image within 60 ms" in message for message in notes.messages] == [True]


def test_pictures_with_stray_stamps_leave_moving_transforms_alone(frames):
    builder = RigBuilder("bare-none").info(0).sweep(0).image(0).image(0, clock=-50, delay=1.5)
    builder.tf(-3, topic="/tf").tf(3, x=6.0, topic="/tf")
    (frame,) = frames(builder)
    assert frame.lidar_to_camera[0, 3] == pytest.approx(3)


def test_the_topic_beside_the_camera_info_is_taken(frames):
    builder = with_sweeps()
    names = "rear/image_rect", "camera/image_depth_rect", "camera/image_raw", "camera/image_rect"
    for index, name in enumerate(names):
        builder.image(index / 10, topic=f"/{name}")
    assert frames(builder)[0].image[0, 0, 0] == 3
    assert frames(builder, image="raw")[0].image[0, 0, 0] == 2
    assert frames(builder, image_topic="rear/image_rect")[0].image[0, 0, 0] == 0
    assert frames(builder, image_topic="none")[0].image is None
    with pytest.raises(InputError, match="no Image messages on /front; it has them on /camera"):
        frames(builder, image_topic="/front")


def test_a_scaled_copy_is_brought_to_the_cameras_size(frames):
    (frame,) = frames(with_sweeps().image(0, cv2.resize(RGB, (32, 24))))
    assert np.abs(frame.image.astype(int) - RGB).max() <= 4


@pytest.mark.parametrize("geometry", ["raw", "rectified"])
def test_raw_and_rectified_pictures_become_what_depth_is_drawn_in(frames, geometry):
    k, d = np.array([[60.0, 0, 30], [0, 60, 25], [0, 0, 1]]), np.array([-0.3, 0.1, 0.01, 0, 0])
    r, p = cv2.Rodrigues(np.array([0.05, -0.08, 0.1]))[0], np.diag([1.1, 1.1, 1]) @ k
    maps = cv2.initUndistortRectifyMap(k, d, r, p, (64, 48), cv2.CV_32FC1)
    pictures = {"raw": RGB, "rectified": cv2.remap(RGB, *maps, cv2.INTER_LINEAR)}
    middle = np.s_[12:-12, 14:-14]
    assert np.abs(pictures["rectified"].astype(int) - RGB)[middle].max() > 15
    choices = {
        "camera": Camera(64, 48, k, d, r=r, p=np.c_[p, np.zeros(3)]),
        "lidar_to_camera": transform_matrix((0, 0, 0), LIDAR_IN_CAMERA),
        "image": geometry,
    }
    for topic, sent in (("image_color", "raw"), ("image_rect_raw", "rectified"), ("img", geometry)):
        (frame,) = frames(with_sweeps().image(0, pictures[sent], topic=f"/{topic}"), **choices)
        assert np.abs(frame.image.astype(int) - pictures[geometry])[middle].max() <= 4
