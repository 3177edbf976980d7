"""KITTI's calibration text files."""

from pathlib import Path

import numpy as np

from neuro_perception.errors import InputError, about
from neuro_perception.files import read_text
from neuro_perception.sensors.camera import Camera
from neuro_perception.sensors.transforms import Matrix, checked_transform

_MAX_BYTES = 1 << 16


class CalibrationFile:
    """Lines of `key: numbers`. Only those asked for are parsed, since `calib_time` is text."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lines: dict[str, list[str]] = {}
        for line in _read_text(path).splitlines():
            key, _, values = line.partition(":")
            self._lines.setdefault(key.strip(), []).append(values)

    def __contains__(self, key: str) -> bool:
        return key in self._lines

    def matrix(self, key: str, rows: int, columns: int) -> Matrix:
        """The row-major matrix on the line `key`."""
        if key not in self._lines:
            raise InputError(f"{self.path} has no line `{key}:`")
        first, *others = (
            _matrix(text, rows, columns, f"{key} in {self.path}") for text in self._lines[key]
        )
        if any((other != first).any() for other in others):
            raise InputError(f"{self.path} has lines `{key}:` that disagree")
        return first

    def camera(self, key: str, size: tuple[int, int]) -> Camera:
        """The rectified camera of a projection matrix, less its offset from camera 0."""
        return _camera(self.matrix(key, 3, 4)[:, :3], size, self.path)

    def lidar_to_camera(self, projection: str, rectification: str, to_camera_0: Matrix) -> Matrix:
        """The transform into a rectified camera's own frame, so that depth is that camera's z."""
        p, rectify = self.matrix(projection, 3, 4), self.matrix(rectification, 3, 3)
        try:
            offset = np.linalg.solve(p[:, :3], p[:, 3])
            return checked_transform(np.c_[rectify, offset]) @ checked_transform(to_camera_0)
        except (InputError, np.linalg.LinAlgError) as error:
            raise InputError(f"the calibration in or beside {self.path} is bad: {error}") from error


def load_intrinsics(path: Path, size: tuple[int, int]) -> Camera:
    """The camera of a depth-completion `intrinsics` file, which holds a 3x3 K."""
    return _camera(_matrix(_read_text(path), 3, 3, str(path)), size, path)


def _camera(k: Matrix, size: tuple[int, int], path: Path) -> Camera:
    with about(path):
        camera = Camera(*size, tuple(k.flat))
        if np.abs(k[2] - (0, 0, 1)).max() > 1e-6:
            raise InputError(f"the camera matrix ends in {k[2].tolist()}, not 0 0 1")
    return camera


def _read_text(path: Path) -> str:
    lines = read_text(path, _MAX_BYTES).splitlines()
    return "\n".join(line.partition("#")[0] for line in lines)


def _matrix(text: str, rows: int, columns: int, where: str) -> Matrix:
    try:
        values = np.array([float(word) for word in text.split()])
    except ValueError as error:
        raise InputError(f"{where} must be numbers with spaces between: {error}") from error
    if values.size != rows * columns:
        raise InputError(f"{where} has {values.size} numbers, not {rows * columns}")
    if not np.isfinite(values).all():
        raise InputError(f"{where} holds NaN or infinite values")
    return values.reshape(rows, columns)
