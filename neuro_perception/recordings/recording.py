"""Opens any input for the depth pipeline."""

import os
from functools import partial
from pathlib import Path

from numpy.typing import ArrayLike

from neuro_perception.depth.sync.frames import SweepFrame, image_loader
from neuro_perception.errors import InputError
from neuro_perception.notes import Notes
from neuro_perception.recordings.bags.files import is_bag
from neuro_perception.recordings.config import SweepFileConfig
from neuro_perception.recordings.frames import Choices, Recording, recording_of
from neuro_perception.recordings.kitti.frames import kitti_recording
from neuro_perception.recordings.kitti.layout import find_sequences
from neuro_perception.recordings.points.images import images_of
from neuro_perception.recordings.sweep_files import SUFFIXES, load_sweep, sweep_files
from neuro_perception.sensors.calibration_files import RIG_NAME, load_rig
from neuro_perception.sensors.camera import Camera
from neuro_perception.sensors.picture import Picture, unpack_picture
from neuro_perception.sensors.transforms import checked_transform


def read_lidar(
    path: str | os.PathLike[str],
    *,
    camera: Camera | None = None,
    lidar_to_camera: ArrayLike | None = None,
    camera_frame: str | None = None,
    points_topic: str | None = None,
    camera_info_topic: str | None = None,
    image_topic: str | None = None,
    odom_topic: str | None = None,
    values_per_point: int = 0,
    value_type: str = "auto",
    length_unit: str = "auto",
) -> Recording:
    """Open sweeps for `DepthPipeline.run`. The keywords mean what the commands' flags do."""
    choices = Choices(
        camera=camera,
        lidar_to_camera=None if lidar_to_camera is None else checked_transform(lidar_to_camera),
        camera_frame=camera_frame,
        points_topic=points_topic,
        camera_info_topic=camera_info_topic,
        image_topic=image_topic,
        odom_topic=odom_topic,
        files=SweepFileConfig(
            values_per_point=values_per_point, value_type=value_type, length_unit=length_unit
        ),
    )
    return open_recording(Path(path), choices, Notes())


def open_recording(path: Path, choices: Choices, notes: Notes) -> Recording:
    """Open a bag, a KITTI folder, a folder of sweep files or one such file."""
    return _opened(path, choices, notes).as_chosen(choices, notes)


def _opened(path: Path, choices: Choices, notes: Notes) -> Recording:
    if not path.exists():
        raise InputError(f"{path} does not exist")
    if is_bag(path):
        # Bags need an optional extra, which folders must work without.
        from neuro_perception.recordings.bags.frames import bag_recording

        return bag_recording(path, choices, notes)
    topics = choices.points_topic, choices.camera_info_topic, choices.image_topic
    if any(topics) or choices.odom_topic or choices.camera_frame:
        notes.remark(f"{path} is not a bag, so the topic and frame options have no effect")
    if sequences := find_sequences(path, camera=choices.kitti_camera):
        return kitti_recording(sequences, choices, notes)
    if files := sweep_files(path):
        return _plain_recording(path, files, choices, notes)
    raise InputError(
        f"{path} is not a bag (.bag, .db3, .mcap or a folder of them), a KITTI folder (with "
        "velodyne_points/data/*.bin, velodyne/*.bin or velodyne_raw PNGs) "
        f"or sweep files ({', '.join(SUFFIXES)})"
    )


def _plain_recording(path: Path, files: list[Path], choices: Choices, notes: Notes) -> Recording:
    camera, lidar_to_camera = choices.camera, choices.lidar_to_camera
    if (about := files[0].with_name(RIG_NAME)).is_file():
        own = load_rig(about)
        camera, lidar_to_camera = (
            camera or own[0],
            own[1] if lidar_to_camera is None else lidar_to_camera,
        )
    if camera is None or lidar_to_camera is None:
        raise InputError(f"{path} holds no calibration: give both --camera and --lidar-to-camera")

    pictures = {} if choices.image_topic == "none" else images_of(files, notes)
    if pictures and any(camera.d) and choices.image == "rectified":
        notes.remark("the images are taken to be rectified; if they are not, give --image raw")

    def load(file: Path) -> SweepFrame:
        sweep, image = load_sweep(file, choices.files, notes), None
        if file in pictures:
            picture = Picture(partial(unpack_picture, pictures[file]))
            image = image_loader(picture, str(pictures[file]), camera, choices.image, notes)
        return SweepFrame(sweep, camera, lidar_to_camera, load_image=image)

    names = [file.stem for file in files]
    images = [f"{name}.png" for name in names]
    if images != sorted(set(images)):  # As with 9.bin and 10.bin, or a.bin and a.npy.
        names = [f"{index:010d}_{name}" for index, name in enumerate(names)]
    return recording_of({name: partial(load, f) for name, f in zip(names, files, strict=True)})
