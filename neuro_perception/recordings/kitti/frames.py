"""KITTI's sweeps and sparse depth images, each with its calibration."""

import os
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from neuro_perception.depth.sync.frames import (
    Frame,
    ImageLoader,
    SparseFrame,
    SweepFrame,
    image_loader,
)
from neuro_perception.errors import InputError
from neuro_perception.notes import Notes
from neuro_perception.recordings.frames import Choices, Recording, recording_of
from neuro_perception.recordings.kitti.calibration import CalibrationFile, load_intrinsics
from neuro_perception.recordings.kitti.images import image_size, load_depth
from neuro_perception.recordings.kitti.layout import Layout, Sequence
from neuro_perception.recordings.sweep_files import load_sweep
from neuro_perception.sensors.camera import Camera
from neuro_perception.sensors.picture import Picture, unpack_picture
from neuro_perception.sensors.transforms import Matrix

_CAMERAS_FILE, _LIDAR_FILE = "calib_cam_to_cam.txt", "calib_velo_to_cam.txt"
_USUAL_SIZE = 1242, 375
_USUAL_FOCAL_LENGTH = 720.0


def kitti_recording(sequences: list[Sequence], choices: Choices, notes: Notes) -> Recording:
    """Frames keep their files' names, behind their sequence's name where there are several."""
    top = os.path.commonpath([sequence.root for sequence in sequences])
    loaders: dict[str, Callable[[], Frame]] = {}
    for sequence in sequences:
        prefix = "".join(f"{part}_" for part in sequence.root.relative_to(top).parts)
        load = partial(_LOADERS[sequence.layout], sequence, choices, notes)
        loaders |= {prefix + file.stem: partial(load, file) for file in sequence.files}
    return recording_of(loaders)


def _raw_frame(drive: Sequence, choices: Choices, notes: Notes, file: Path) -> Frame:
    camera = choices.camera or _raw_camera(drive, notes, file)
    transform = (
        _raw_transform(drive) if choices.lidar_to_camera is None else choices.lidar_to_camera
    )
    image = _image(drive.root / f"image_0{drive.camera}/data", file.stem, camera, choices, notes)
    sweep = load_sweep(file, choices.files, notes)
    return SweepFrame(sweep, camera, transform, load_image=image)


def _raw_camera(drive: Sequence, notes: Notes, file: Path) -> Camera:
    cameras, size_key = _day_file(drive, _CAMERAS_FILE), f"S_rect_0{drive.camera}"
    if size_key in cameras:
        width, height = (round(side) for side in cameras.matrix(size_key, 1, 2)[0].tolist())
    else:
        width, height = _size_of_image([drive.root / f"image_0{drive.camera}/data"], file, notes)
    return cameras.camera(f"P_rect_0{drive.camera}", (width, height))


def _raw_transform(drive: Sequence) -> Matrix:
    cameras, lidar = _day_file(drive, _CAMERAS_FILE), _day_file(drive, _LIDAR_FILE)
    to_camera_0 = np.c_[lidar.matrix("R", 3, 3), lidar.matrix("T", 3, 1)]
    # Every camera's P_rect starts from camera 0's rectified frame, so R_rect_00 serves them all.
    return cameras.lidar_to_camera(f"P_rect_0{drive.camera}", "R_rect_00", to_camera_0)


def _object_frame(split: Sequence, choices: Choices, notes: Notes, file: Path) -> Frame:
    camera, transform = choices.camera, choices.lidar_to_camera
    if camera is None or transform is None:
        calibration = CalibrationFile(split.root / "calib" / f"{file.stem}.txt")
        projection = f"P{split.camera}"
        if camera is None:
            folders = [split.root / "image_2", split.root / "image_3"]  # They share one size.
            camera = calibration.camera(projection, _size_of_image(folders, file, notes))
        if transform is None:
            to_camera_0 = calibration.matrix("Tr_velo_to_cam", 3, 4)
            transform = calibration.lidar_to_camera(projection, "R0_rect", to_camera_0)
    image = _image(split.root / f"image_{split.camera}", file.stem, camera, choices, notes)
    sweep = load_sweep(file, choices.files, notes)
    return SweepFrame(sweep, camera, transform, load_image=image)


def _sparse_frame(sequence: Sequence, choices: Choices, notes: Notes, file: Path) -> Frame:
    if choices.lidar_to_camera is not None:
        notes.remark("sparse depth is already projected, so --lidar-to-camera has no effect")
    depth = load_depth(file)
    height, width = depth.shape
    camera = choices.camera or _sparse_camera(sequence, notes, file, (width, height))
    if (camera.width, camera.height) != (width, height):
        raise InputError(
            f"{file} is {width}x{height}, but the camera is {camera.width}x{camera.height}"
        )
    image = _image(*_sparse_image_place(sequence, file), camera, choices, notes)
    return SparseFrame(depth, camera, load_image=image)


def _sparse_image_place(sequence: Sequence, file: Path) -> tuple[Path, str]:
    if sequence.layout is Layout.SELECTION:
        return sequence.root / "image", file.stem.replace("velodyne_raw", "image")
    # These pictures come with the raw set, whose drives lie beside their day's calibration.
    pictures, day = f"image_0{sequence.camera}/data", _find_day_file(sequence, _CAMERAS_FILE)
    if day and not (sequence.root / pictures).is_dir():
        return day.parent / sequence.root.name / pictures, file.stem
    return sequence.root / pictures, file.stem


def _image(
    folder: Path, stem: str, camera: Camera, choices: Choices, notes: Notes
) -> ImageLoader | None:
    if not folder.is_dir():
        return None
    paths = [folder / f"{stem}{suffix}" for suffix in (".png", ".jpg")]
    path = next(filter(os.path.exists, paths), paths[0])
    return image_loader(
        Picture(partial(unpack_picture, path)), str(path), camera, choices.image, notes
    )


def _sparse_camera(sequence: Sequence, notes: Notes, file: Path, size: tuple[int, int]) -> Camera:
    if sequence.layout is Layout.SELECTION:
        folder = sequence.root / "intrinsics"
        if not folder.is_dir():
            raise InputError(f"{folder} is missing: restore it, or give --camera")
        path = folder / f"{file.stem}.txt"
        if not path.exists():
            path = folder / f"{file.stem.replace('velodyne_raw', 'image')}.txt"
        return load_intrinsics(path, size)
    if path_of_day := _find_day_file(sequence, _CAMERAS_FILE):
        return CalibrationFile(path_of_day).camera(f"P_rect_0{sequence.camera}", size)
    # This download comes with no calibration, and projected returns need only a rough one.
    notes.remark(
        f"no {_CAMERAS_FILE} in or above the drives: assuming a focal length of "
        f"{_USUAL_FOCAL_LENGTH:.0f} pixels (--camera sets another)"
    )
    focal, (width, height) = _USUAL_FOCAL_LENGTH, size
    return Camera.pinhole(width, height, focal, focal, (width - 1) / 2, (height - 1) / 2)


def _size_of_image(folders: list[Path], sweep_file: Path, notes: Notes) -> tuple[int, int]:
    for folder in folders:
        if (path := folder / f"{sweep_file.stem}.png").exists():
            return image_size(path)
    notes.remark(
        f"{folders[0]} lacks the images that tell the size: assuming KITTI's usual "
        f"{_USUAL_SIZE[0]}x{_USUAL_SIZE[1]}"
    )
    return _USUAL_SIZE


def _find_day_file(drive: Sequence, name: str) -> Path | None:
    """A day's calibration lies beside its drives, or in a folder named for the day above them."""
    folders = [drive.root, drive.root.parent, drive.root.resolve().parent]
    if day := re.match(r"\d{4}_\d\d_\d\d", drive.root.name):
        folders += [parent / day[0] for parent in drive.root.parents[:3]]
    return next((folder / name for folder in folders if (folder / name).is_file()), None)


def _day_file(drive: Sequence, name: str) -> CalibrationFile:
    if path := _find_day_file(drive, name):
        return CalibrationFile(path)
    raise InputError(
        f"{drive.root.parent / name} is missing: unpack the day's calibration there, "
        "or give --camera and --lidar-to-camera"
    )


_LOADERS = {
    Layout.RAW: _raw_frame,
    Layout.OBJECT: _object_frame,
    Layout.SELECTION: _sparse_frame,
    Layout.PROJECTED: _sparse_frame,
}
