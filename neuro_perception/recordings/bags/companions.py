"""A bag's pictures and odometry, as they stand at the record being read."""

from neuro_perception.depth.sync.deskew import Deskewer
from neuro_perception.depth.sync.synchroniser import Pairing, Synchroniser
from neuro_perception.errors import InputError
from neuro_perception.messages.ego import parse_pose
from neuro_perception.messages.picture import parse_picture
from neuro_perception.recordings.bags.decoding import serialised
from neuro_perception.recordings.bags.storage import Record
from neuro_perception.recordings.frames import Choices, SweepFrame, image_loader
from neuro_perception.recordings.notes import Notes
from neuro_perception.sensors.odometry import Pose
from neuro_perception.sensors.picture import Picture
from neuro_perception.sensors.sweep import Sweep
from neuro_perception.sensors.transforms import TransformTree


class BagCompanions:
    """Whatever is wrong with them costs a remark, and never a frame."""

    def __init__(
        self, images: str | None, odometry: str | None, choices: Choices, notes: Notes
    ) -> None:
        self.topics = {topic for topic in (images, odometry) if topic}
        self._images, self._choices, self._notes = images, choices, notes
        self._synchroniser, self._deskewer = Synchroniser(), Deskewer()
        self._unheard = set(self.topics)
        self._odometry = odometry

    def decode(self, record: Record) -> Picture | Pose | None:
        """The message of a record on one of `topics`, or None if it is damaged."""
        ros1 = record.encoding == "ros1"
        try:
            if record.topic == self._images:
                return parse_picture(serialised(record), record.type, record.topic, ros1=ros1)
            return parse_pose(serialised(record), ros1=ros1)
        except InputError as error:
            self._notes.remark(f"ignored a message on {record.topic}: {error}")
            return None

    def add(self, item: Picture | Pose | Sweep) -> None:
        if isinstance(item, Sweep):
            self._synchroniser.add_sweep(item)
        elif isinstance(item, Picture):
            self._unheard.discard(self._images)
            self._synchroniser.add_picture(item)
        else:
            self._unheard.discard(self._odometry)
            try:
                self._synchroniser.add_pose(item)
            except InputError as error:
                self._notes.remark(f"ignored a message on {self._odometry}: {error}")

    def awaits(self, sweep: Sweep) -> bool:
        return bool(self._unheard) or self._synchroniser.awaits(
            sweep, self._choices.rig, is_patient=True
        )

    def moment(self, sweep: Sweep) -> Pairing:
        for topic in sorted(self._unheard):
            self._notes.remark(f"the first sweeps come before anything usable on {topic}")
        return self._synchroniser.moment(sweep, self._choices.rig)

    def finished(self, frame: SweepFrame, moment: Pairing, tree: TransformTree) -> SweepFrame:
        """The frame deskewed, and with its picture."""
        camera, transform, choices = frame.camera, frame.lidar_to_camera, self._choices
        camera_frame = choices.camera_frame or camera.frame_id
        sweep = self._deskewer.apply(moment, choices.rig, tree, camera_frame, transform)
        for problem in moment.problems.values():
            self._notes.remark_once(problem)
        if self._odometry and choices.rig.deskew and not moment.times and frame.sweep.points.size:
            self._notes.remark("sweeps with no usable point times are not deskewed")
        picture, name = moment.picture, f"on {self._images}"
        load = image_loader(picture, name, camera, choices, self._notes) if picture else None
        return SweepFrame(sweep, camera, transform, moment.deskewed_by, load_image=load)
