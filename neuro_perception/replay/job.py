"""One input, from the recording to its three files."""

import contextlib
import dataclasses
import heapq
import json
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from neuro_perception import __version__
from neuro_perception.errors import InputError
from neuro_perception.files import REPORT_VERSION, check_writable, versioned, write_atomically
from neuro_perception.messages.events import EVENT_TYPES
from neuro_perception.messages.point_cloud import POINT_TYPES
from neuro_perception.notes import Notes
from neuro_perception.outputs import claim, locked, marked, report_kind
from neuro_perception.recordings.bags.bag import Bag
from neuro_perception.recordings.bags.files import is_bag
from neuro_perception.recordings.bags.storage import Topic
from neuro_perception.recordings.events.files import is_event_file
from neuro_perception.replay.config import Job, ReplaySetup
from neuro_perception.replay.depth_pass import DepthPass
from neuro_perception.replay.event_pass import EventPass
from neuro_perception.replay.output_bag import OutputBag
from neuro_perception.replay.progress import with_loop_counts
from neuro_perception.replay.recorder import Context, Recorder
from neuro_perception.replay.report import write_report

METRICS, REPORT, BAG = "metrics.json", "report.html", "outputs.mcap"
Result = dict[str, Any]  # An entry of `inputs` in `metrics.json`.
_PASSES: dict[str, type[DepthPass] | type[EventPass]] = {"depth": DepthPass, "events": EventPass}
_KINDS = {
    METRICS: report_kind("metrics", "from `replay`"),
    REPORT: marked(
        "from `replay`", rb'<!DOCTYPE html>.{0,999}<title>Replay</title>.*?class="facts"'
    ),
    BAG: marked("from `replay`", rb"\x89MCAP0\r\n.{13}ros2\x10\0\0\0neuro_perception"),
}


def claim_outputs(out: Path, jobs: Sequence[Job], overwrite: bool) -> None:
    """Raise `InputError` if the jobs, or their index in `out`, would replace another's file."""
    inputs = [each for job in jobs for each in (job.input, job.labels, job.boxes)]
    paths = [job.out / name for job in jobs for name in _KINDS]
    for path in (out / METRICS, out / REPORT, *paths):
        claim(path, _KINDS[path.name], inputs, overwrite)


def run_job(job: Job, on_step: Callable[[], object] = lambda: None) -> Result:
    """Never raises for a bad input: its result says `failed`, and why."""
    try:
        with locked(job.out) if job.locks else contextlib.nullcontext():
            return _replay(job, on_step)
    except InputError as error:
        return failure(job, str(error))
    except OSError as error:
        return failure(job, f"{error.filename or job.out}: {error.strerror or error}")
    except MemoryError:
        return failure(job, "out of memory")


def failure(job: Job, reason: str) -> Result:
    return {"input": str(job.input), "status": "failed", "error": reason}


def earlier_result(job: Job) -> Result | None:
    """That of a finished run of just this job, if its files are still there."""
    names = [REPORT] if job.setup.replay.record == "none" else [REPORT, BAG]
    try:
        metrics = json.loads((job.out / METRICS).read_bytes())
        [result] = metrics["inputs"]
        is_same = (
            metrics["version"] == REPORT_VERSION and result["fingerprint"] == job.fingerprint()
        )
    except (OSError, ValueError, LookupError, TypeError):
        return None
    return dict(result) if is_same and all((job.out / name).is_file() for name in names) else None


def metrics_of(setup: ReplaySetup, results: list[Result]) -> dict[str, Any]:
    head = versioned("metrics") | {"neuro_perception": __version__}
    return head | {"config": setup.described(), "inputs": results}


def write_metrics(folder: Path, metrics: dict[str, Any]) -> None:
    write_atomically(folder / METRICS, json.dumps(metrics, indent=1).encode() + b"\n")


def _replay(job: Job, on_step: Callable[[], object]) -> Result:
    notes, setup = Notes(lambda _: None), job.setup
    topics = _topics_of(job.input, notes)
    senses, fingerprint = _senses(job, topics, notes), job.fingerprint()
    job = dataclasses.replace(job, setup=setup.without_absent(job.input, notes))
    check_writable(job.out / METRICS)
    with contextlib.ExitStack() as cleanup:
        start, bag = time.perf_counter(), None
        if setup.replay.record != "none":
            bag = OutputBag(job.out / BAG, setup.topics.namespace, cleanup)
        context = Context(job, notes, Recorder(bag, setup))
        if topics:
            context.recorder.copy_mountings(job.input, topics, notes)
        passes = _opened(senses, context, cleanup)
        for _ in heapq.merge(*(with_loop_counts(each.steps()) for each in passes.values())):
            on_step()
        with context.apart.timed():
            summaries = {sense: each.summary() for sense, each in passes.items()}
        if not any(each.completed for each in passes.values()):
            reasons = [each["reason"] for each in context.skips.listed()] + notes.messages
            raise InputError(f"nothing in it could be used: {[*reasons, 'it is empty'][0]}")
        (job.out / METRICS).unlink(missing_ok=True)  # It goes first and comes last.
        if bag:
            bag.finish()
        else:
            (job.out / BAG).unlink(missing_ok=True)
        replay_s = time.perf_counter() - start - context.apart.seconds
        recorded_s = max(each.elapsed.seconds for each in passes.values())
        result = {
            "input": str(job.input),
            "status": "incomplete" if notes.incomplete else "done",
            "fingerprint": fingerprint,
            "timing": {
                "recorded_s": round(recorded_s, 3),
                "replay_s": round(replay_s, 3),
                "times_real_time": round(recorded_s / replay_s, 2),
                "scoring_and_pictures_s": round(context.apart.seconds, 3),
            },
            **summaries,
            "skipped": context.skips.listed(),
            "warnings": notes.messages,
        }
        metrics = metrics_of(setup, [result])
        write_report(job.out / REPORT, metrics, passes)
        write_metrics(job.out, metrics)
        return result


def _topics_of(path: Path, notes: Notes) -> dict[str, Topic]:
    """None but a bag has any."""
    if not path.exists():
        raise InputError(f"{path} does not exist")
    if not is_bag(path):
        return {}
    with Bag(path, notes) as bag:
        return bag.topics


def _senses(job: Job, present: dict[str, Topic], notes: Notes) -> list[str]:
    """Those that the input has data for, and that are asked for."""
    path, wanted = job.input, job.setup.replay.senses
    found = ["events"] if is_event_file(path, job.setup.event_files) else ["depth"]
    if types := {topic.type for topic in present.values()}:
        kinds = {"depth": POINT_TYPES, "events": EVENT_TYPES}
        found = [sense for sense, each in kinds.items() if types.intersection(each)] or ["depth"]
    topics = job.setup.topics
    unwanted = {"depth": topics.points == "none", "events": topics.events == "none"}
    senses = [sense for sense in found if not unwanted[sense]] if wanted == "all" else [wanted]
    if not senses:
        raise InputError(f"it holds only {' and '.join(found)}, which the config turns off")
    for table in filter(None, () if "events" in senses else (job.labels, job.boxes)):
        notes.loss(f"{table} is not used, as no events are replayed")
    return senses


def _opened(
    senses: list[str], context: Context, cleanup: contextlib.ExitStack
) -> dict[str, DepthPass | EventPass]:
    """A sense that cannot start does not stop the other."""
    passes, reasons = {}, []
    for sense in senses:
        try:
            passes[sense] = _PASSES[sense](context, cleanup)
        except InputError as error:
            reasons.append(str(error))
            context.notes.incomplete = True
            context.skips.add(f"all {sense}", str(error))
    if not passes:
        raise InputError("; ".join(reasons))
    return passes
