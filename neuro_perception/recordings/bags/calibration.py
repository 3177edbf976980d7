"""A bag's camera and transforms, as they stand at the record being read."""

import contextlib
from dataclasses import replace
from types import SimpleNamespace
from typing import Any

from neuro_perception.errors import InputError
from neuro_perception.messages.camera_info import camera_from_info
from neuro_perception.messages.tf import add_transforms
from neuro_perception.messages.types import is_static
from neuro_perception.recordings.bags.bag import Bag
from neuro_perception.recordings.bags.decoding import decode
from neuro_perception.recordings.bags.storage import Record
from neuro_perception.recordings.bags.topics import camera_info_topic, tf_topics
from neuro_perception.recordings.frames import Choices
from neuro_perception.recordings.notes import Notes
from neuro_perception.sensors.camera import Camera
from neuro_perception.sensors.sweep import Sweep
from neuro_perception.sensors.transforms import Matrix, TransformTree


class BagCalibration:
    """Starts from the first camera and static transforms, however late they were recorded."""

    def __init__(
        self, bag: Bag, points_topic: str, choices: Choices, notes: Notes, *, has_odometry: bool
    ) -> None:
        self._choices, self._notes = choices, notes
        self.tree = TransformTree()
        self.info_topic: str | None = None
        uses_tf = choices.lidar_to_camera is None
        self.topics = tf_topics(bag.topics, points_topic) if uses_tf or has_odometry else set()
        self._load_static(bag)
        if choices.camera is None:
            self.info_topic = camera_info_topic(bag.topics, choices.camera_info_topic)
            self.topics.add(self.info_topic)
            self.camera = _first_camera(bag, self.info_topic)
        elif uses_tf and not (choices.camera_frame or choices.camera.frame_id):
            self.camera = replace(choices.camera, frame_id=_camera_frame(bag, choices))
        else:
            self.camera = choices.camera

    def decode(self, record: Record) -> Any:
        """The message of a record on one of `topics`, or None if it is damaged."""
        try:
            return decode(record)
        except InputError as error:
            self._notes.loss(f"ignored a message on {record.topic}: {error}")
            return None

    def update(self, topic: str, message: Any) -> None:
        """Take in a message. After an unusable one, the last usable calibration holds."""
        try:
            if topic != self.info_topic:
                add_transforms(self.tree, message, is_static(topic))
            elif (camera := camera_from_info(message)) != self.camera:
                self._notes.remark(f"the calibration on {topic} changes; later frames follow it")
                self.camera = camera
        except InputError as error:
            self._notes.remark(f"ignored on {topic}: {error}")

    def restart(self) -> None:
        """Forget the moving transforms, which belong to the time before a jump."""
        self._notes.remark("time jumps back in the bag; frames stay in the order of recording")
        self.tree.clear_dynamic()

    def lidar_to_camera(self, sweep: Sweep, camera: Camera, tolerance_ns: int) -> Matrix:
        """The user's transform, or TF's at the sweep's stamp."""
        if self._choices.lidar_to_camera is not None:
            return self._choices.lidar_to_camera
        target = self._choices.camera_frame or camera.frame_id
        try:
            return self.tree.lookup(target, sweep.frame_id, sweep.stamp_ns, tolerance_ns)
        except InputError as error:
            raise InputError(f"{error} (--lidar-to-camera gives one without TF)") from None

    def _load_static(self, bag: Bag) -> None:
        seen: set[str] = set()
        for record in bag.records(set(filter(is_static, self.topics))):
            # What is unusable here is named when the main pass reaches it.
            with contextlib.suppress(InputError):
                first = [t for t in decode(record).transforms if t.child_frame_id not in seen]
                seen.update(each.child_frame_id for each in first)
                add_transforms(self.tree, SimpleNamespace(transforms=first), static=True)


def _first_camera(bag: Bag, topic: str) -> Camera:
    reason = "none can be read"
    for record in bag.records({topic}):
        try:
            return camera_from_info(decode(record))
        except InputError as error:
            reason = str(error)
    raise InputError(f"no usable CameraInfo on {topic}: {reason} (--camera takes a YAML instead)")


def _camera_frame(bag: Bag, choices: Choices) -> str:
    """A camera YAML names no frame, but even an uncalibrated CameraInfo does."""
    with contextlib.suppress(InputError):
        for record in bag.records({camera_info_topic(bag.topics, choices.camera_info_topic)}):
            if frame_id := decode(record).header.frame_id:
                return str(frame_id)
    raise InputError(
        "the camera YAML names no TF frame: give the camera's optical frame with --camera-frame, "
        "or the transform with --lidar-to-camera"
    )
