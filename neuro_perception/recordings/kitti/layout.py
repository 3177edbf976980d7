"""Finds the folders of sweeps in and under a KITTI folder."""

import enum
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from neuro_perception.recordings.folders import files_in

_MAX_DEPTH = 3  # As from a folder of downloads, through `train`, to a drive.


class Layout(enum.Enum):
    """Where each data set keeps its LiDAR files, below the folder of one drive or split."""

    RAW = "velodyne_points/data"
    OBJECT = "velodyne"
    SELECTION = "velodyne_raw"
    PROJECTED = "proj_depth/velodyne_raw/image_0{camera}"


@dataclass(frozen=True)
class Sequence:
    """The LiDAR files of one drive or split."""

    layout: Layout
    root: Path
    files: list[Path]
    camera: int


def find_sequences(
    path: Path, layouts: Iterable[Layout] = Layout, camera: int = 2
) -> list[Sequence]:
    """The sequences at the first depth that has any. `path` may also lie inside a sequence."""
    if not path.is_dir():
        return []
    path, layouts = Path(os.path.abspath(path)), list(layouts)  # noqa: PTH100 - keeps symlinks
    if path.parent.name == "velodyne_raw" and path.name in ("image_02", "image_03"):
        camera = int(path.name[-1])
    for layout in layouts:
        parts = Path(layout.value.format(camera=camera)).parts
        for depth in range(1, len(parts) + 1):
            if path.parts[-depth:] == parts[:depth] and (
                found := _sequences([path.parents[depth - 1]], [layout], camera)
            ):
                return found
    roots = [path]
    for _ in range(_MAX_DEPTH + 1):
        if found := _sequences(roots, layouts, camera):
            return found
        roots = sorted(child for root in roots for child in _subfolders(root))
    return []


def _subfolders(folder: Path) -> list[Path]:
    usable = os.R_OK | os.X_OK  # A disk's lost+found is not.
    return [path for path in folder.glob("[!.]*") if os.access(path, usable) and path.is_dir()]


def _sequences(roots: list[Path], layouts: list[Layout], camera: int) -> list[Sequence]:
    found = []
    for root in roots:
        for layout in layouts:
            suffix = ".bin" if layout in (Layout.RAW, Layout.OBJECT) else ".png"
            if files := files_in(root / layout.value.format(camera=camera), suffix):
                found.append(Sequence(layout, root, files, camera))
                break
    return found
