"""What a replay is asked to do."""

import dataclasses
import hashlib
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from neuro_perception import __version__
from neuro_perception.depth.completion.config import DepthConfig
from neuro_perception.depth.completion.model import depth_model_path
from neuro_perception.events.gestures.model import NAMED_MODELS
from neuro_perception.events.gestures.recogniser import GestureConfig
from neuro_perception.settings import Settings, setting
from neuro_perception.vehicle.setup import Setup

MAX_SAMPLES = 200


@dataclass(frozen=True, kw_only=True)
class ReplayConfig(Settings):
    """How much is scored, drawn and kept."""

    samples: int = setting(
        MAX_SAMPLES, "Sweeps that are scored and drawn, evenly spread.", limits=(1, MAX_SAMPLES)
    )
    record: str = setting(
        "main",
        "Topics in outputs.mcap: all has every topic of the nodes; none writes no bag.",
        choices=("main", "all", "none"),
    )
    senses: str = setting(
        "all", "What to run, of what the input has.", choices=("all", "depth", "events")
    )
    strict: bool = setting(
        False, "Wait for late messages no longer than the nodes on a vehicle do."
    )


@dataclass(frozen=True)
class Variant:
    """One of the set-ups that are compared. The first's outputs go into the bag."""

    name: str
    depth: DepthConfig
    gesture: GestureConfig

    def described(self) -> dict[str, Any]:
        """For `metrics.json`."""
        gesture_model = Path(NAMED_MODELS.get(self.gesture.model, self.gesture.model))
        models = {"depth": depth_model_path(self.depth.model), "gesture": gesture_model}
        return {
            name: dataclasses.asdict(getattr(self, name))
            | {"model_sha256": hashlib.sha256(path.expanduser().read_bytes()).hexdigest()}
            for name, path in models.items()
        }


@dataclass(frozen=True, eq=False, kw_only=True)
class ReplaySetup(Setup):
    """The same for every input."""

    variants: tuple[Variant, ...]
    replay: ReplayConfig = field(default_factory=ReplayConfig)

    def described(self) -> dict[str, Any]:
        """For `metrics.json`."""
        text = json.dumps(dataclasses.asdict(self), default=np.ndarray.tolist)
        described: dict[str, Any] = json.loads(text)
        del described["depth"], described["gesture"]  # They are the first variant's.
        return described | {"variants": {each.name: each.described() for each in self.variants}}


@dataclass(frozen=True, eq=False)
class Job:
    """One input. `truth` is a topic, a folder, or empty to look for one."""

    input: Path
    out: Path
    setup: ReplaySetup
    truth: str = ""
    labels: Path | None = None
    boxes: Path | None = None
    locks: bool = False  # Whether `out` is not the folder that the command itself has locked.

    def fingerprint(self) -> str:
        """Changes with the settings, the models, and the size or date of any file that is read."""
        roots = self.input, self.labels, self.boxes, Path(self.truth) if self.truth else None
        stats = [
            (str(path), path.stat().st_size, path.stat().st_mtime_ns)
            for root in filter(None, roots)
            for path in sorted(root.rglob("*") if root.is_dir() else [root])
            if path.is_file()
            and (self.out not in path.parents or self.out in (root, *root.parents))
        ]
        facts = __version__, self.setup.described(), self.truth, stats
        return hashlib.sha256(json.dumps(facts).encode()).hexdigest()
