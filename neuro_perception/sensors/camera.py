"""A camera's calibration, with the meaning that `sensor_msgs/CameraInfo` gives it."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from neuro_perception.errors import InputError, about

MAX_SIDE = 16_384
MAX_PIXELS = 1 << 25  # Four times a 4K image.
DISTORTION_SIZES = {"plumb_bob": 5, "rational_polynomial": 8, "equidistant": 4}
# Kalibr's and OpenCV's names for the same models.
_OTHER_NAMES = {
    **dict.fromkeys(("radtan", "radial_tangential"), "plumb_bob"),
    **dict.fromkeys(("equi", "fisheye", "kannala_brandt"), "equidistant"),
}
_IDENTITY = (1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0)


def check_image_size(width: int, height: int) -> None:
    """Refuse an image that is empty or too large, before any of it is allocated."""
    if width < 1 or height < 1:
        raise InputError(f"the image size is {width}x{height}; both sides must be at least 1")
    if max(width, height) > MAX_SIDE or width * height > MAX_PIXELS:
        raise InputError(
            f"the image size is {width}x{height}; "
            f"the limits are {MAX_SIDE:,} a side and {MAX_PIXELS:,} pixels"
        )


@dataclass(frozen=True)
class Camera:
    """Row-major `k` (3x3) and `d` describe the raw image, `r` (3x3) and `p` (3x4) the rectified.

    A point X in the optical frame lands on the rectified pixel `p @ [r @ X, 1]`. Pixel centres are
    whole numbers. Any array-like is accepted; `r` defaults to the identity and `p` to `[k | 0]`.
    """

    width: int
    height: int
    k: tuple[float, ...]
    d: tuple[float, ...] = ()
    distortion_model: str = "plumb_bob"
    r: tuple[float, ...] = ()
    p: tuple[float, ...] = ()
    frame_id: str = ""
    # Cut from a larger image, so that its principal point may lie anywhere.
    is_window: bool = field(default=False, compare=False, repr=False)

    @classmethod
    def pinhole(
        cls, width: int, height: int, fx: float, fy: float, cx: float, cy: float
    ) -> "Camera":
        """A camera with no distortion."""
        return cls(width, height, (fx, 0.0, cx, 0.0, fy, cy, 0.0, 0.0, 1.0))

    def __post_init__(self) -> None:
        k = _numbers("k", self.k, 9)
        if not k or k[0] == 0:
            raise InputError("the camera is uncalibrated (k[0] is 0): calibrate it first")
        if not all(isinstance(side, int | np.integer) for side in (self.width, self.height)):
            raise InputError(f"the image size {self.width!r} x {self.height!r} is not whole")
        width, height = int(self.width), int(self.height)
        check_image_size(width, height)
        # Drivers leave r and p at zero when they have only a raw calibration.
        r, p = _numbers("r", self.r, 9), _numbers("p", self.p, 12)
        r = r if any(r) else _IDENTITY
        p = p if any(p) else (*k[0:3], 0.0, *k[3:6], 0.0, *k[6:9], 0.0)
        if not all(1e-3 < focal < 1e7 for focal in (k[0], k[4], p[0], p[5])):
            raise InputError(
                f"the camera's focal lengths must be positive pixel counts: "
                f"k has {k[0]} and {k[4]}, p has {p[0]} and {p[5]}"
            )
        if not is_rotation(np.reshape(r, (3, 3))):
            raise InputError("the camera's rectification matrix r is not a rotation")
        model, d = _distortion(self.distortion_model, _numbers("d", self.d))
        fields = {"width": width, "height": height, "k": k, "d": d, "r": r, "p": p}
        for name, value in {**fields, "distortion_model": model}.items():
            object.__setattr__(self, name, value)

    def cropped(self, x: int, y: int, width: int, height: int) -> "Camera":
        """The camera of a window into this image. A size of 0 runs to the edge."""
        width, height = width or self.width - x, height or self.height - y
        if not (0 <= x < x + width <= self.width and 0 <= y < y + height <= self.height):
            raise InputError(
                f"the crop {width}x{height} at ({x}, {y}) "
                f"does not fit the {self.width}x{self.height} image"
            )
        window = self._remapped(width, height, [[1, 0, -x], [0, 1, -y], [0, 0, 1]])
        is_cut = width * height < 0.9 * self.width * self.height
        return replace(window, is_window=True) if is_cut else window

    def resized(self, width: int, height: int) -> "Camera":
        """The camera of this image resampled to another size."""
        sx, sy = width / self.width, height / self.height
        pixel_map = [[sx, 0.0, (sx - 1) / 2], [0.0, sy, (sy - 1) / 2], [0.0, 0.0, 1.0]]
        return self._remapped(width, height, pixel_map)

    def rectified(self) -> "Camera":
        """The camera of the rectified image: `k` is that of `p`, and there is no distortion."""
        k = self.p[0:3] + self.p[4:7] + self.p[8:11]
        return replace(self, k=k, d=(), distortion_model="plumb_bob")

    def _remapped(self, width: int, height: int, pixel_map: list[list[float]]) -> "Camera":
        k = np.array(pixel_map) @ np.reshape(self.k, (3, 3))
        p = np.array(pixel_map) @ np.reshape(self.p, (3, 4))
        return replace(self, width=width, height=height, k=tuple(k.flat), p=tuple(p.flat))


def is_rotation(matrix: Any) -> bool:
    """Whether a 3x3 matrix is a rotation, to the precision of one typed with two decimals."""
    return bool(np.abs(matrix @ matrix.T - np.eye(3)).max() < 0.02 and np.linalg.det(matrix) > 0)


def _numbers(name: str, values: Any, size: int | None = None) -> tuple[float, ...]:
    try:
        flat = np.asarray(values, dtype=np.float64).ravel()
    except (TypeError, ValueError) as error:
        raise InputError(f"the camera's {name} must hold numbers: {error}") from error
    if size is not None and flat.size not in (0, size):
        raise InputError(f"the camera's {name} must have {size} values, not {flat.size}")
    if not (np.abs(flat) < 1e12).all():
        raise InputError(f"the camera's {name} holds NaN, infinite or absurd values")
    return tuple(flat.tolist())


def _distortion(model: str, d: tuple[float, ...]) -> tuple[str, tuple[float, ...]]:
    """Pad the coefficients to the model's full count. With none, the model's name is moot."""
    model = str(model).strip().lower().replace("-", "_")
    model = _OTHER_NAMES.get(model, model)
    if model == "plumb_bob" and any(d[5:]):
        model = "rational_polynomial"
    if model not in DISTORTION_SIZES:
        if any(d):
            known = ", ".join(DISTORTION_SIZES)
            raise InputError(f"unknown distortion model {model!r}; the known ones are {known}")
        model = "plumb_bob"
    size = DISTORTION_SIZES[model]
    if any(d[size:]):
        raise InputError(f"{model} takes {size} distortion coefficients, not {len(d)}")
    return model, (d + (0.0,) * size)[:size]


def read_out(camera: Camera, roi: tuple[int, int, int, int], binning: tuple[int, int]) -> Camera:
    """The camera of the delivered image.

    As in `CameraInfo`, `roi` is x, y, width and height in unbinned pixels, all zero for the full
    frame, and a binning of 0 means 1.
    """
    if any(roi):
        with about("the camera's roi is unusable"):
            camera = camera.cropped(*roi)
    across, down = binning[0] or 1, binning[1] or 1
    if (across, down) == (1, 1):
        return camera
    width, height = camera.width // across, camera.height // down
    if width < 1 or height < 1:
        raise InputError(
            f"a binning of {across}x{down} does not fit the {camera.width}x{camera.height} image"
        )
    # Pixels left over at the edges fill no bin, and must not change the scale.
    return camera.cropped(0, 0, width * across, height * down).resized(width, height)
