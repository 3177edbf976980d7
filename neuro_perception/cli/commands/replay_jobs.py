"""From the flags of `replay` to jobs."""

import argparse
import dataclasses
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from neuro_perception.cli.options import settings_from, warn
from neuro_perception.cli.pipeline_setup import check_board, setup_from
from neuro_perception.depth.completion.model import load_depth_graph
from neuro_perception.errors import InputError
from neuro_perception.events.gestures.model import load_gesture_graph
from neuro_perception.recordings.bags.files import is_bag
from neuro_perception.replay.config import Job, ReplayConfig, ReplaySetup, Variant
from neuro_perception.replay.labels import read_labels
from neuro_perception.replay.object_scores import read_boxes

MAX_VARIANTS = 8
# What a variant may change. The others would change the pixels that are scored.
COMPARABLE = "model", "backend", "threads", "guided", "gesture_model", "gesture_backend"


def replay_setup_from(args: argparse.Namespace) -> ReplaySetup:
    """The commands' set-up, with the variants that are compared."""
    setup = setup_from(args)
    first = Variant("configured", setup.depth, setup.gesture)
    variants = first, *(_varied(first, text) for text in dict.fromkeys(args.compare))
    if len(variants) > MAX_VARIANTS:
        raise InputError(f"at most {MAX_VARIANTS} set-ups can be compared at a time")
    check_board(args, setup, *(each.depth.backend for each in variants))
    checked = tuple(map(_with_checked_models, variants))
    shared: dict[str, Any] = vars(setup) | {
        "depth": checked[0].depth,
        "gesture": checked[0].gesture,
    }
    return ReplaySetup(**shared, variants=checked, replay=settings_from(args, ReplayConfig))


def jobs_from(args: argparse.Namespace, setup: ReplaySetup) -> list[Job]:
    """One input's files go into `--out` itself, and several inputs' into a folder each."""
    paths, out = list(dict.fromkeys(path.resolve() for path in args.inputs)), args.out.resolve()
    jobs: list[Job] = []
    for path, name in zip(paths, _names(paths), strict=True):
        folder = out / name if len(paths) > 1 else out
        if path in (out, folder) or (is_bag(path) and path in out.parents):
            raise InputError(f"--out would write into the input, {path}")
        truth = args.truth
        if truth and Path(truth).is_dir():
            truth = str((Path(truth) / name if len(paths) > 1 else Path(truth)).resolve())
            if not Path(truth).is_dir():
                warn(f"there is no {truth}, so {name} is scored without it")
                truth = ""
        labels = _table_for(name, args.labels, "--labels", read_labels, len(paths))
        boxes = _table_for(name, args.boxes, "--boxes", read_boxes, len(paths))
        jobs.append(Job(path, folder, setup, truth, labels, boxes, locks=len(paths) > 1))
    return jobs


def _table_for(
    name: str, given: Path | None, flag: str, read: Callable[[Path], object], inputs: int
) -> Path | None:
    """The table that a flag gives for the input of this name."""
    if not given:
        return None
    if (given := given.resolve()).is_dir():
        if (table := given / f"{name}.csv").exists():
            return table
        scored = "gestures" if flag == "--labels" else "objects"
        warn(f"there is no {table}, so the {scored} of {name} are not scored")
        return None
    if inputs > 1:
        raise InputError(f"with several inputs, {flag} is a folder with NAME.csv for each")
    read(given)  # Refused now, and not after the depth has run.
    return given


def _names(paths: list[Path]) -> list[str]:
    """Where two inputs have one name, their folders' names tell them apart."""
    parts = [(path if path.is_dir() else path.with_suffix("")).parts[1:] for path in paths]
    for depth in range(1, max(map(len, parts)) + 1):
        names = ["_".join(each[-depth:]) for each in parts]
        if len(set(names)) == len(names):
            return names
    return [f"{index}_{path.name}" for index, path in enumerate(paths, start=1)]


def _varied(first: Variant, text: str) -> Variant:
    parts: dict[str, Any] = {"depth": first.depth, "gesture": first.gesture}
    for change in re.split(r",\s*(?=\w+=)", text):
        key, equals, value = change.partition("=")
        if not equals or key not in COMPARABLE:
            raise InputError(
                f"--compare takes NAME=VALUE, with one of {', '.join(COMPARABLE)}; not {text!r}"
            )
        part, name = "gesture" if "_" in key else "depth", key.removeprefix("gesture_")
        checked = parts[part].describe()[name].parsed(key, value)
        parts[part] = dataclasses.replace(parts[part], **{name: checked})
    return Variant(text, **parts)


def _with_checked_models(variant: Variant) -> Variant:
    """Paths become absolute, since workers run elsewhere."""
    load_depth_graph(variant.depth.model)
    load_gesture_graph(variant.gesture.model)
    parts: dict[str, Any] = {"depth": variant.depth, "gesture": variant.gesture}
    for name, config in parts.items():
        if (path := Path(config.model).expanduser()).is_file():
            parts[name] = dataclasses.replace(config, model=str(path.resolve()))
    return Variant(variant.name, **parts)
