"""Tries plans without fine-tuning. The results are kept in a file, so a run can go on from it."""

import hashlib
import itertools
import json
import math
from pathlib import Path
from typing import Any, NamedTuple

from neuro_perception.errors import InputError
from neuro_perception.files import write_atomically
from neuro_perception.runtime.native import Processor
from neuro_perception.runtime.timing import least_milliseconds, time_ratio
from neuro_perception.training.pruning.config import PruningConfig
from neuro_perception.training.pruning.subject import Subject
from neuro_perception.training.pruning.surgery import Plan, Surgeon

FORMAT, VERSION = "neuro_perception.trials", 1
MAX_BYTES = 256 << 20


class Trial(NamedTuple):
    """What a plan costs, in the subject's unit, and how long its network takes."""

    loss: float
    milliseconds: float


class Trials:
    """Each plan is measured once."""

    def __init__(
        self, subject: Subject, surgeon: Surgeon, config: PruningConfig, path: Path
    ) -> None:
        self._subject, self._surgeon, self._path = subject, surgeon, path
        self._before = subject.scores(subject.rough_graph(subject.network), quick=True)
        digest = hashlib.sha256()
        for part in subject.parts(subject.network):
            digest.update(b"" if part.weights is None else part.weights.tobytes())
        self._setting = {
            "weights": digest.hexdigest(),
            "method": config.method,
            "backend": Processor(config.backend).name,
        }
        self._unpruned, runs = subject.workload(subject.model.graph)
        self._unpruned_ms = runs * least_milliseconds(self._unpruned, seconds=0.5)
        self._known = self._load() if path.exists() else {}
        self.reused = len(self._known)

    def __call__(self, plan: Plan) -> Trial:
        key = json.dumps({name: round(plan[name], 6) for name in sorted(plan) if plan[name]})
        if key not in self._known:
            subject = self._subject
            graph = subject.rough_graph(self._surgeon.cut(subject.network, plan))
            loss = subject.loss(subject.scores(graph, quick=True), self._before)
            self._known[key] = Trial(loss, self.milliseconds(graph))
            header = {"format": FORMAT, "version": VERSION, **self._setting}
            text = json.dumps(
                {**header, "scores": self._before, "ms": self._unpruned_ms, "trials": self._known},
                indent=1,
            )
            write_atomically(self._path, text.encode())
        return self._known[key]

    def milliseconds(self, graph: Any) -> float:
        """Timed in turns with the unpruned network, as a layer's saving is less than the drift."""
        return self._unpruned_ms * time_ratio(self._subject.workload(graph)[0], self._unpruned)

    def _load(self) -> dict[str, Trial]:
        path = self._path
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is larger than the limit of {MAX_BYTES >> 20} MiB")
        try:
            stored = json.loads(path.read_bytes())
            if stored["format"] != FORMAT or stored["version"] != VERSION:
                raise InputError(f"{path} is not of version {VERSION}: upgrade, or remove it")
            others = [name for name, value in self._setting.items() if stored[name] != value]
            # Another processor rounds the float network a little differently.
            scores = [(stored["scores"].get(name, 0), now) for name, now in self._before.items()]
            others += ["data"] * any(not math.isclose(*pair, rel_tol=0.01) for pair in scores)
            if others:
                raise InputError(
                    f"{path} is from a run that differs in its {others[0]}: remove it, or give "
                    "another --out"
                )
            trials = {key: Trial(*map(float, pair)) for key, pair in stored["trials"].items()}
            self._unpruned_ms = float(stored["ms"])
            if not all(map(math.isfinite, itertools.chain([self._unpruned_ms], *trials.values()))):
                raise ValueError("a figure is not finite")
        except InputError:
            raise
        except (AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
            raise InputError(f"{path} is damaged: remove it to start again ({error})") from error
        return trials
