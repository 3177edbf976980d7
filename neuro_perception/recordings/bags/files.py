"""Which files make up a bag."""

import os
from pathlib import Path, PurePosixPath

import yaml

from neuro_perception.errors import InputError
from neuro_perception.notes import Notes
from neuro_perception.recordings.folders import counting_order, files_in
from neuro_perception.recordings.kitti.layout import find_sequences
from neuro_perception.recordings.sweep_files import sweep_files

_SUFFIXES = (".bag", ".bag.active", ".db3", ".mcap", ".db3.zstd", ".mcap.zstd")
_METADATA = "metadata.yaml"


def is_bag(path: Path) -> bool:
    """Whether `path` is a bag's file, its folder or its `metadata.yaml`, going by names."""
    if not path.is_dir():
        return path.name == _METADATA or path.name.lower().endswith(_SUFFIXES)
    return bool(files_in(path, *_SUFFIXES) or _listed_names(path) or _inner_bags(path))


def storage_files(path: Path, notes: Notes) -> list[Path]:
    """The bag's files in order. Each describes itself, so `metadata.yaml` only lists them."""
    if not path.is_dir() and path.name != _METADATA:
        return [path]
    folder = path if path.is_dir() else path.parent
    inner = [] if (folder / _METADATA).exists() else _inner_bags(folder)
    own = _own_files(folder, notes) if not inner or files_in(folder, *_SUFFIXES) else []
    # A bag beside its converted copy is one recording.
    stems = {file.name.partition(".")[0] for file in own}
    return own + [file for bag in inner if bag.name not in stems for file in _own_files(bag, notes)]


def _inner_bags(folder: Path) -> list[Path]:
    """The rosbag2 folders in a folder that holds no sweeps."""
    usable = (each for each in folder.glob("[!.]*") if os.access(each, os.R_OK | os.X_OK))
    bags = [
        each
        for each in usable
        if any(file.name.startswith(f"{each.name}_") for file in files_in(each, *_SUFFIXES))
        or (each.is_dir() and _listed_names(each))
    ]
    is_other = bags and (sweep_files(folder) or find_sequences(folder))
    return [] if is_other else sorted(bags, key=counting_order)


def _own_files(folder: Path, notes: Notes) -> list[Path]:
    present: dict[str, Path] = {}
    for file in sorted(files_in(folder, *_SUFFIXES), key=counting_order):
        # Playing a compressed bag leaves an unpacked copy beside it, which sorts first.
        present.setdefault(file.name.removesuffix(".zstd"), file)
    if not present:
        raise InputError(f"{folder} has none of the bag's .db3 or .mcap files")
    listed = _listed_names(folder)
    if not present.keys() & set(listed):
        return list(present.values())
    for name in listed:
        if name not in present:
            notes.loss(f"{folder / name} is listed in {_METADATA} but missing")
    for name in present:
        if name not in listed:
            notes.remark(f"{present[name]} is not listed in {_METADATA}, so it is left out")
    return [present[name] for name in listed if name in present]


def _listed_names(folder: Path) -> list[str]:
    try:
        metadata = yaml.load((folder / _METADATA).read_bytes(), yaml.BaseLoader)
        paths = metadata["rosbag2_bagfile_information"]["relative_file_paths"]
        return list(dict.fromkeys(PurePosixPath(p).name.removesuffix(".zstd") for p in paths))
    except (OSError, yaml.YAMLError, LookupError, TypeError, RecursionError):
        return []  # A recorder that was killed leaves none, or an empty one.
