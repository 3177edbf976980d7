"""Camera calibrations in YAML: those of ROS's calibrator, `ros2 topic echo`, OpenCV, Kalibr."""

import json
import os
import re
from pathlib import Path
from typing import Any

from neuro_perception.errors import InputError, about
from neuro_perception.files import read_text, yaml_documents
from neuro_perception.sensors.camera import Camera, read_out
from neuro_perception.sensors.transforms import Matrix, checked_transform

RIG_NAME = "rig.json"
_MAX_VALUES = 16  # Of any matrix in a calibration.
_CHAIN_NAME = r"cam\d+"


def load_camera(path: str | os.PathLike[str]) -> Camera:
    """Read a camera YAML file. Of several documents in it, the first counts.

    `camchain.yaml:cam1` names one camera of a Kalibr chain.
    """
    file, name = split_camera_name(os.fspath(path))
    try:
        fields = _mapping("the file", next(yaml_documents(Path(file)), None))
        chain = [key for key in fields if re.fullmatch(_CHAIN_NAME, key)]
        if name or (chain and not _find(fields, "camera_matrix", "k")[1]):
            return _kalibr_camera(_chosen(fields, chain, name, file))
        return _camera(fields)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def split_camera_name(path: str) -> tuple[str, str]:
    """The file, and the name of a camera that follows it after a colon, if one does."""
    file, _, name = path.rpartition(":")
    is_named = file and re.fullmatch(_CHAIN_NAME, name) and not Path(path).exists()
    return (file, name) if is_named else (path, "")


def _chosen(fields: dict[str, Any], chain: list[str], name: str, file: str) -> dict[str, Any]:
    if not name and len(chain) > 1:
        raise InputError(f"it has {', '.join(chain)}: choose one, as in {file}:{chain[0]}")
    if name and name not in chain:
        raise InputError(f"it has no {name}; its cameras are: {', '.join(chain) or 'unnamed'}")
    return _mapping(name or chain[0], fields[name or chain[0]])


def _kalibr_camera(fields: dict[str, Any]) -> Camera:
    if (model := _text(fields, "camera_model").lower() or "pinhole") != "pinhole":
        raise InputError(f"its camera_model is {model}: calibrate it as pinhole-radtan or -equi")
    intrinsics, size = _numbers(fields, "intrinsics"), _numbers(fields, "resolution")
    if len(intrinsics) != 4:
        raise InputError("intrinsics must be [fx, fy, cx, cy]")
    if len(size) != 2 or not all(side.is_integer() for side in size):
        raise InputError("resolution must be [width, height], in whole pixels")
    fx, fy, cx, cy = intrinsics
    d = _numbers(fields, "distortion_coeffs", "distortion_coefficients")
    k = fx, 0.0, cx, 0.0, fy, cy, 0.0, 0.0, 1.0
    return Camera(int(size[0]), int(size[1]), k, d, _distortion_model(fields, d))


def _camera(fields: dict[str, Any]) -> Camera:
    k = _numbers(fields, "camera_matrix", "k")
    if not k:
        raise InputError("no camera_matrix (or k): this is not a camera calibration")
    width, height = _whole(fields, "image_width", "width"), _whole(fields, "image_height", "height")
    if not width or not height:
        raise InputError("image_width and image_height are missing or 0")
    d = _numbers(fields, "distortion_coefficients", "dist_coeffs", "d")
    header = _mapping("header", fields.get("header") or {})
    camera = Camera(
        width,
        height,
        k,
        d,
        _distortion_model(fields, d),
        _numbers(fields, "rectification_matrix", "r"),
        _numbers(fields, "projection_matrix", "p"),
        _text(header, "frame_id"),
    )
    roi = _mapping("roi", fields.get("roi") or {})
    x, y, width, height = (_whole(roi, key) for key in ("x_offset", "y_offset", "width", "height"))
    binning = _whole(fields, "binning_x"), _whole(fields, "binning_y")
    return read_out(camera, (x, y, width, height), binning)


def _distortion_model(fields: dict[str, Any], d: tuple[float, ...]) -> str:
    if model := _text(fields, "distortion_model").lower():
        return model
    if _find(fields, "fisheye_model")[1] is not None:  # OpenCV's calibration tutorial writes this.
        return "equidistant" if _whole(fields, "fisheye_model") else "plumb_bob"
    if len(d) == 4 and any(d):
        raise InputError(
            "four distortion coefficients fit two models: "
            "add `distortion_model: plumb_bob` or `distortion_model: equidistant`"
        )
    return "plumb_bob"


def _plain(key: str) -> str:
    """`cameraMatrix` and `camera_matrix` are one key, as are ROS 1's `K` and ROS 2's `k`."""
    return key.lower().replace("_", "")


def _mapping(name: str, value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise InputError(f"{name} must hold `key: value` lines")
    return {_plain(key): item for key, item in value.items()}


def _find(fields: dict[str, Any], *names: str) -> tuple[str, Any]:
    for name in names:
        if (value := fields.get(_plain(name))) not in (None, "", "~", "null"):
            return name, value
    return names[0], None


def _text(fields: dict[str, Any], name: str) -> str:
    value = _find(fields, name)[1] or ""
    if not isinstance(value, str):
        raise InputError(f"{name} must be text")
    return value.strip()


def _number(name: str, value: Any) -> float:
    if not isinstance(value, str):
        raise InputError(f"{name} holds a list or mapping where a number belongs")
    try:
        return float(value)
    except ValueError:
        raise InputError(f"{name} holds {value[:40]!r}, which is not a number") from None


def _whole(fields: dict[str, Any], *names: str) -> int:
    name, value = _find(fields, *names)
    number = 0.0 if value is None else _number(name, value)
    if not number.is_integer() or number < 0:
        raise InputError(f"{name} must be a whole number from 0 up, not {value}")
    return int(number)


def _numbers(fields: dict[str, Any], *names: str) -> tuple[float, ...]:
    """A matrix given as a list, a list of rows, or `rows`, `cols` and `data`."""
    name, value = _find(fields, *names)
    if value is None:
        return ()
    matrix = _mapping(name, value) if isinstance(value, dict) else {"data": value}
    data = matrix.get("data")
    if not isinstance(data, list):
        raise InputError(f"{name} must be a list of numbers, or have one as its `data`")
    rows = [row if isinstance(row, list) else [row] for row in data]
    count, declared = sum(map(len, rows)), _whole(matrix, "rows") * _whole(matrix, "cols")
    if count > _MAX_VALUES or declared not in (0, count):
        expected = declared or f"at most {_MAX_VALUES}"
        raise InputError(f"{name} has {count} values, but should have {expected}")
    return tuple(_number(name, item) for row in rows for item in row)


def load_rig(path: Path) -> tuple[Camera, Matrix]:
    """The pinhole `camera` of a rig.json, and the first of its `lidar_to_camera` matrices."""
    text = read_text(path, 1 << 20)
    with about(path):
        try:
            rig = json.loads(text)
            return Camera.pinhole(**rig["camera"]), checked_transform(rig["lidar_to_camera"][0])
        except (json.JSONDecodeError, LookupError, RecursionError, TypeError) as error:
            raise InputError(
                "it needs a camera with width, height, fx, fy, cx and cy, "
                f"and a list of lidar_to_camera matrices ({error})"
            ) from error
