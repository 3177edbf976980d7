"""What DepthNet learns from: KITTI's depth-completion set, or sweeps with rings held out."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np
import torch
from numpy.random import Generator

from neuro_perception.depth.completion.cpu_stages import nearest_codes
from neuro_perception.depth.completion.depthnet.network import INPUT
from neuro_perception.depth.completion.stages import Image
from neuro_perception.errors import InputError
from neuro_perception.recordings.folders import files_in
from neuro_perception.recordings.kitti.images import load_depth
from neuro_perception.runtime.native import Processor
from neuro_perception.sensors.sweep import Sweep
from neuro_perception.training.crops import Jitter
from neuro_perception.training.depthnet.config import DepthNetConfig
from neuro_perception.training.split import split_sweeps
from neuro_perception.training.views import random_crop, validation_crops

Pair = tuple[Image, Image]  # Sparse depth and truth, in metres, 0 where nothing is known.
_SLACK = 8, 16  # A view is this much larger than its crop, so that few crops touch its border.


class Batch(NamedTuple):
    """Crops of one size."""

    depths: torch.Tensor  # (images, rows + 2, columns + 2, 2): the fill and the sparse depth
    truth: torch.Tensor  # (images, rows, columns)


class Source(Protocol):
    """Frames to train on, and others to score on."""

    frames: int

    def pair(self, number: int, rng: Generator) -> Pair:
        """The image for a run's n-th crop."""

    def sample(self, rng: Generator) -> Pair:
        """A large training image, for the quantiser."""

    def validation(self) -> Iterator[Pair]:
        """Whole images that are not trained on."""


def make_batch(pairs: Iterable[Pair], size: tuple[int, int], rng: Generator) -> Batch:
    """A window of each image: anywhere across it, and low enough to hold returns."""
    depths, truths, processor = [], [], Processor()
    for sparse, truth in pairs:
        spare_rows, spare_columns = len(sparse) - size[0], sparse.shape[1] - size[1]
        if min(spare_rows, spare_columns) < 0:
            shape = f"{sparse.shape[0]} by {sparse.shape[1]}"
            raise InputError(f"a crop of {size[0]} by {size[1]} does not fit an image of {shape}")
        highest = min(int(sparse.any(axis=1).argmax()), spare_rows)
        y, x = rng.integers((highest, 0), (spare_rows, spare_columns), endpoint=True)
        codes = np.pad(nearest_codes(sparse, processor), ((1, 1), (1, 1), (0, 0)))
        depths.append(codes[y:, x:][: size[0] + 2, : size[1] + 2] * np.float32(INPUT.scale))
        truths.append(truth[y:, x:][: size[0], : size[1]])
    return Batch(torch.from_numpy(np.stack(depths)), torch.from_numpy(np.stack(truths)))


class SweepSource:
    """Made-up cameras on recorded sweeps. It is scored with every second ring as the input."""

    def __init__(self, sweeps: Iterable[Sweep], config: DepthNetConfig) -> None:
        self._training, self._held = split_sweeps(
            sweeps, config.max_sweeps, config.validation_sweeps
        )
        self._size = config.crop[0] + _SLACK[0], config.crop[1] + _SLACK[1]
        self.frames = len(self._training)

    def pair(self, number: int, rng: Generator) -> Pair:
        crop = random_crop(self._training, Jitter(), rng, self._size)
        return crop.sparse, crop.truth

    def sample(self, rng: Generator) -> Pair:
        crop = random_crop(self._training, Jitter(), rng)
        return crop.sparse, crop.truth

    def validation(self) -> Iterator[Pair]:
        return ((crop.sparse, crop.truth) for crop in validation_crops(self._held, 2))


class KittiSource:
    """`train`, shuffled for each epoch. It is scored on `val_selection_cropped`, else on `val`."""

    def __init__(self, root: Path, seed: int) -> None:
        self._seed = seed
        self._training = _drive_files(root / "train")
        self._held = _selection_files(root) or _drive_files(root / "val")
        if not self._held:
            raise InputError(f"{root} has neither val_selection_cropped nor val to score on")
        self.frames = len(self._training)

    def pair(self, number: int, rng: Generator) -> Pair:
        epoch, place = divmod(number, self.frames)
        order = np.random.default_rng([self._seed, epoch]).permutation(self.frames)
        return _load_pair(*self._training[order[place]])

    def sample(self, rng: Generator) -> Pair:
        return _load_pair(*self._training[rng.integers(self.frames)])

    def validation(self) -> Iterator[Pair]:
        return (_load_pair(*files) for files in self._held)


def is_kitti_completion(root: Path) -> bool:
    """Whether KITTI's depth-completion archives were unpacked into this folder."""
    return any(root.glob("train/*/proj_depth"))


def _drive_files(split: Path) -> list[tuple[Path, Path]]:
    pairs = [
        (folder.parent.parent / "velodyne_raw" / folder.name / truth.name, truth)
        for folder in sorted(split.glob("*/proj_depth/groundtruth/image_0[23]"))
        for truth in files_in(folder, ".png")
    ]
    if not pairs and any(split.glob("*/proj_depth")):
        raise InputError(f"{split} has no ground truth: unpack data_depth_annotated.zip there")
    return _complete(pairs)


def _selection_files(root: Path) -> list[tuple[Path, Path]]:
    places = root / "depth_selection/val_selection_cropped", root / "val_selection_cropped"
    pairs = [
        (place / "velodyne_raw" / truth.name.replace("groundtruth_depth", "velodyne_raw"), truth)
        for place in places
        for truth in files_in(place / "groundtruth_depth", ".png")
    ]
    return _complete(pairs)


def _complete(pairs: Sequence[tuple[Path, Path]]) -> list[tuple[Path, Path]]:
    for sparse, truth in pairs:
        if not sparse.is_file():
            raise InputError(f"{sparse} is missing, though its ground truth is at {truth}")
    return list(pairs)


def _load_pair(sparse_file: Path, truth_file: Path) -> Pair:
    sparse, truth = load_depth(sparse_file), load_depth(truth_file)
    if sparse.shape != truth.shape:
        raise InputError(f"{sparse_file} and {truth_file} differ in size")
    return sparse, truth
