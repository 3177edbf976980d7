"""The camera and its transform from the LiDAR, from topics or from the node's parameters."""

from dataclasses import replace
from typing import Any

from neuro_perception.depth.completion.config import DepthConfig
from neuro_perception.depth.completion.view import View
from neuro_perception.errors import InputError
from neuro_perception.messages.camera_info import camera_from_info
from neuro_perception.messages.fields import stamp_ns
from neuro_perception.nodes.config import DepthNodeConfig
from neuro_perception.sensors.calibration_files import load_camera
from neuro_perception.sensors.camera import Camera
from neuro_perception.sensors.transforms import TOLERANCE_NS, Matrix, TransformTree


class Calibration:
    """Holds the newest of each input. What is missing raises `InputError`; nothing is guessed."""

    def __init__(self) -> None:
        self.tree = TransformTree()
        self._info: Any = None
        self._file_camera: Camera | None = None
        self._frame = ""
        self._transform: Matrix | None = None

    def configure(self, config: DepthNodeConfig) -> None:
        """Take up the parameters; if their camera file is unusable, raise and change nothing."""
        self._file_camera = load_camera(config.camera_file) if config.camera_file else None
        self._frame, self._transform = config.camera_frame, config.given_transform()

    def set_camera_info(self, msg: Any) -> None:
        self._info = msg

    @property
    def awaits_camera_info(self) -> bool:
        return self._file_camera is None and self._info is None

    def camera(self) -> Camera:
        if self.awaits_camera_info:
            raise InputError("no CameraInfo")
        try:
            camera = self._file_camera or camera_from_info(self._info)
        except InputError as error:
            raise InputError(f"unusable CameraInfo: {error}") from error
        if self._frame:
            return replace(camera, frame_id=self._frame)
        if not camera.frame_id:
            raise InputError("the camera's calibration names no frame: set camera_frame")
        return camera

    def of_sweep(self, header: Any, tolerance_ns: int = TOLERANCE_NS) -> tuple[Camera, Matrix]:
        camera, stamp = self.camera(), stamp_ns(header.stamp)
        if self._transform is not None:
            return camera, self._transform
        return camera, self.tree.lookup(camera.frame_id, header.frame_id, stamp, tolerance_ns)

    def check_fit(self, old: DepthConfig, new: DepthConfig) -> None:
        """Raise if a change of crop or scale does not fit the camera, where that is known."""
        try:
            camera = self.camera()
        except InputError:
            return
        if (new.crop, new.scale) != (old.crop, old.scale):
            View(camera, new)
