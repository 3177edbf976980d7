"""`Image` and `CompressedImage`: their topics, and their bytes, of which most are never read."""

import re
from collections.abc import Mapping
from functools import partial

import numpy as np
from PIL import Image

from neuro_perception.errors import InputError
from neuro_perception.messages.fields import Fields
from neuro_perception.sensors.camera import check_image_size
from neuro_perception.sensors.picture import NEAREST, Picture, Pixels, narrowed, unpack_picture

IMAGE_TYPE, COMPRESSED_TYPE = "sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage"
PICTURE_TYPES = (IMAGE_TYPE, COMPRESSED_TYPE)

_PLAIN = re.compile(r"(mono|rgba?|bgra?|bayer_(?:rggb|bggr|gbrg|grbg))(8|16)")
_OPENCV = {"8uc1": "mono8", "8uc3": "bgr8", "8uc4": "bgra8", "16uc1": "mono16", "16uc3": "bgr16"}
_PACKED_YUV = {"yuv422": "uyvy", "uyvy": "uyvy", "yuv422_yuy2": "yuyv", "yuyv": "yuyv"}
_PLANAR_YUV = {"nv12": "uv", "nv21": "vu"}
# BT.601 in video range, as cv_bridge has it.
_YUV_TO_RGB = (1.164, 0, 1.596, -222.9, 1.164, -0.392, -0.813, 135.6, 1.164, 2.017, 0, -276.8)


def parse_picture(data: bytes, type_name: str, topic: str, *, ros1: bool = False) -> Picture:
    """Read the header of a message of one of the two types, and leave the rest for later."""
    stamp_ns, _ = Fields(data, ros1).header()
    decode = _plain if type_name == IMAGE_TYPE else _compressed
    return Picture(partial(decode, data, ros1), stamp_ns, geometry_of(topic), len(data), topic)


def geometry_of(topic: str) -> str:
    """No field says whether a picture is rectified, so image_pipeline's topic names must."""
    words = re.split(r"[/_]", topic.lower())
    if any(word in ("rect", "rectified", "undistorted") for word in words):
        return "rectified"
    return "raw" if "raw" in words or re.search(r"image_(color|mono)\b", topic) else ""


def _compressed(data: bytes, ros1: bool) -> Pixels:
    fields = Fields(data, ros1)
    fields.header()
    form = fields.text()
    if "compressedDepth" in form:
        raise InputError("it is a depth image, not a camera's picture")
    pixels = unpack_picture(fields.take(fields.read("I")[0]))
    mosaic = re.match(r"bayer_(rggb|bggr|gbrg|grbg)", form)
    return _demosaiced(pixels, mosaic[1]) if mosaic and pixels.ndim == 2 else pixels


def _plain(data: bytes, ros1: bool) -> Pixels:
    fields = Fields(data, ros1)
    fields.header()
    (height, width), named = fields.read("II"), fields.text()
    (is_bigendian,), (step, count) = fields.read("B"), fields.read("II")
    check_image_size(width, height)
    rows = partial(_rows, fields.take(count), step)
    encoding = _OPENCV.get(named.lower(), named.lower())
    if encoding in _PACKED_YUV or encoding in _PLANAR_YUV:
        if width % 2 or (height % 2 and encoding in _PLANAR_YUV):
            raise InputError(f"{named} needs even sides, not {width}x{height}")
        if order := _PACKED_YUV.get(encoding):
            packed = rows(height, 2 * width)
            u, v = (packed[:, order.index(name) :: 4] for name in "uv")
            return _from_yuv(packed[:, order.index("y") :: 2], u, v)
        planes = rows(height * 3 // 2, width)
        u, v = (planes[height:, _PLANAR_YUV[encoding].index(name) :: 2] for name in "uv")
        return _from_yuv(planes[:height], u, v)
    if not (match := _PLAIN.fullmatch(encoding)):
        raise InputError(
            f"its encoding is {named!r}; those known are mono, rgb, bgr, rgba, bgra and bayer "
            "in 8 or 16 bits, yuv422, yuv422_yuy2, nv12 and nv21"
        )
    layout, depth = match[1], int(match[2]) // 8
    channels = len(layout) if layout.startswith(("rgb", "bgr")) else 1
    values = rows(height, width * channels * depth).view(f"{'>' if is_bigendian else '<'}u{depth}")
    if channels > 1:
        values = values.reshape(height, width, channels)
        if layout != "rgb":  # Plane by plane, which numpy does several times as fast.
            values = np.stack([values[..., layout.index(colour)] for colour in "rgb"], axis=2)
    pixels = narrowed(values) if depth == 2 else np.ascontiguousarray(values)
    return _demosaiced(pixels, layout[-4:]) if layout.startswith("bayer") else pixels


def _rows(data: bytes, step: int, count: int, length: int) -> Pixels:
    """`count` rows of `length` bytes, without the padding that makes each `step` long."""
    if len(data) == count * length:  # Drivers leave step at 0, or count it in pixels.
        step = length
    if step < length or len(data) < (count - 1) * step + length:
        raise InputError(
            f"its {len(data):,} bytes with a step of {step} are not {count} rows of {length} bytes"
        )
    return np.ascontiguousarray(np.ndarray((count, length), np.uint8, data, 0, (step, 1)))


def _from_yuv(y: Pixels, u: Pixels, v: Pixels) -> Pixels:
    planes = [Image.fromarray(np.ascontiguousarray(plane)) for plane in (y, u, v)]
    planes = [plane.resize(planes[0].size, NEAREST) for plane in planes]
    return np.asarray(Image.merge("RGB", planes).convert("RGB", _YUV_TO_RGB))


def _demosaiced(mosaic: Pixels, pattern: str) -> Pixels:
    """Bilinear, which leaves edges where they are."""
    if min(mosaic.shape) < 2:
        raise InputError("a Bayer picture needs at least two rows and two columns")
    padded = np.pad(mosaic, 1, mode="reflect").astype(np.uint16)
    rgb = np.empty((*mosaic.shape, 3), np.uint8)
    for channel, colour in enumerate("rgb"):
        own = np.zeros_like(padded)
        for index in (index for index, each in enumerate(pattern) if each == colour):
            sites = np.s_[1 - index // 2 :: 2, 1 - index % 2 :: 2]
            own[sites] = padded[sites]
        across = own[:, :-2] + 2 * own[:, 1:-1] + own[:, 2:]
        if colour == "g":
            sums = across[1:-1] + 2 * own[1:-1, 1:-1] + own[:-2, 1:-1] + own[2:, 1:-1]
        else:
            sums = across[:-2] + 2 * across[1:-1] + across[2:]
        rgb[..., channel] = (sums + 2) >> 2
    return rgb


_OTHER_IMAGES = re.compile(r"depth(?!_?cam)|(range|signal|reflec|nearir)_image")


def picture_topics(
    types: Mapping[str, str], info_topic: str, geometry: str, *, is_only_camera: bool
) -> list[str]:
    """Those beside a `CameraInfo` topic, or else those of the only camera; the best first."""
    places = {name: _place(name) for name in types if is_picture_topic(types, name)}
    own = [name for name in places if info_topic and places[name] == _place(info_topic)]
    if not own and is_only_camera and len(set(places.values())) == 1:
        own = list(places)

    def rank(name: str) -> tuple[bool, bool, bool, str]:
        return geometry_of(name) != geometry, "color" not in name, types[name] != IMAGE_TYPE, name

    return sorted(own, key=rank)


def is_picture_topic(types: Mapping[str, str], name: str) -> bool:
    """Depth, and an Ouster's own panoramas, have the same type as a camera's pictures."""
    return types[name] in PICTURE_TYPES and not _OTHER_IMAGES.search(name.lower())


def _place(topic: str) -> str:
    return topic.removesuffix("/compressed").rpartition("/")[0].strip("/")
