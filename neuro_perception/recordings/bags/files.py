"""Which files make up a bag."""

from pathlib import Path, PurePosixPath

import yaml

from neuro_perception.errors import InputError
from neuro_perception.notes import Notes
from neuro_perception.recordings.folders import counting_order, files_in

_SUFFIXES = (".bag", ".bag.active", ".db3", ".mcap", ".db3.zstd", ".mcap.zstd")
_METADATA = "metadata.yaml"


def is_bag(path: Path) -> bool:
    """Whether `path` is a bag's file, its folder or its `metadata.yaml`, going by names."""
    if not path.is_dir():
        return path.name == _METADATA or path.name.lower().endswith(_SUFFIXES)
    return bool(files_in(path, *_SUFFIXES) or _listed_names(path))


def storage_files(path: Path, notes: Notes) -> list[Path]:
    """The bag's files in order. Each describes itself, so `metadata.yaml` only lists them."""
    if not path.is_dir() and path.name != _METADATA:
        return [path]
    folder = path if path.is_dir() else path.parent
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
