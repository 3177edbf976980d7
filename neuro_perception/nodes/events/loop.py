"""The thread that takes events through a process's stages, and the figures that it keeps."""

import abc
import threading
import time
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any, ClassVar

from rclpy.node import Node

from neuro_perception.errors import InputError
from neuro_perception.events.filter.ingest import NoiseReport
from neuro_perception.events.pipeline import EventPipeline, EventResult, Stages
from neuro_perception.messages.results import LATCHED_TOPICS, EventOutputs, snapshot_rates
from neuro_perception.nodes.common import parameters
from neuro_perception.nodes.common.diagnostics import Diagnostics, Level, cause_of
from neuro_perception.nodes.common.publishers import Publishers, short_names
from neuro_perception.nodes.common.run import GRAPH_PERIOD_S, REPORT_PERIOD_S, every
from neuro_perception.nodes.config import EventNodeConfig, WorkerConfig
from neuro_perception.nodes.events.placement import place_this_thread
from neuro_perception.nodes.events.silence import Silence
from neuro_perception.nodes.events.sources import FileSource, TopicSource
from neuro_perception.notes import Notes
from neuro_perception.recordings.events.recording import DEFAULT_FRAME
from neuro_perception.sensors.events import (
    DAMAGE,
    PORTION,
    EventBatch,
    Tally,
    describe_damage,
    in_portions,
)

_COUNTS = ("packets", "events_in", "events_out", "shed", "triggers", "strays", "time_resets")
_LATE = "late_events", "late_packets"


class EventStatistics:
    """One thread counts while another reports: no key is ever added, and none is reset."""

    def __init__(self) -> None:
        self.tally = Tally(dict.fromkeys((*_COUNTS, *_LATE, "size_changes", *DAMAGE), 0))
        self._before, self._reported_at = self.tally.copy(), time.monotonic()

    def report(self, noise: NoiseReport | None, notes: Notes) -> dict[str, str]:
        """Note the troubles, and return the values for the diagnostics."""
        counts, now = self.tally.copy(), time.monotonic()
        new, seconds = counts - self._before, now - self._reported_at
        figures = {
            "input_rate": new["events_in"] / seconds,
            "output_rate": new["events_out"] / seconds,
        }
        if noise:
            figures |= {
                "background_hz": noise.background_hz,
                "half_life_ms": noise.half_life_us / 1e3,
            }
        self._before, self._reported_at = counts, now
        values = {name: f"{value:.2f}" for name, value in figures.items()}
        values["hot_pixels"] = str(int(noise.hot_pixels) if noise else 0)
        too_slow = "as the processor is too slow for max_delay_s"
        troubles = {
            "shed": f"{new['shed']:,} events were shed, as they came faster than max_rate",
            "late_events": f"{new['late_events']:,} events were shed, {too_slow}",
            "late_packets": f"{new['late_packets']:,} packets were skipped, {too_slow}",
            "time_resets": "time jumped back",
            "size_changes": "the sensor's size changed, so the filter calibrates again",
        }
        for text in (*(text for key, text in troubles.items() if new[key]), *describe_damage(new)):
            notes.remark(text)
        return values | {key: str(count) for key, count in counts.items()}


_HURRIED_PORTION = 1 << 12  # So that a packet's delay is judged shortly before its turn.


class StageNode(abc.ABC):
    """One stage of the pipeline, with its parameters, its topics and its diagnostics."""

    PREFIX: ClassVar[str]
    HISTORY: ClassVar[dict[str, int]]

    def __init__(self, node: Node, loop: "EventLoop") -> None:
        self.node, self.loop, self.stages = node, loop, loop.pipeline.stages
        self.diagnostics = Diagnostics(node)
        self.publishers = Publishers(node, self.PREFIX, self.HISTORY)
        every(node, REPORT_PERIOD_S, self._report)

    def listen(self) -> None:  # noqa: B027
        """Take any other inputs. The worker calls this at every pass."""

    def hear(self, result: EventResult) -> None:  # noqa: B027
        """The worker calls this once the result is published."""

    @abc.abstractmethod
    def reconfigure(self, changes: list[Any]) -> None:
        """Take up changed parameters, or raise and change nothing."""

    @abc.abstractmethod
    def figures(self) -> tuple[str, dict[str, str]]:
        """The state and the values for `/diagnostics`."""

    def _report(self) -> None:
        with self.loop.lock:
            state, values = self.figures()
        values |= {key: str(self.stages.tally[key]) for key in _LATE}
        values["subscribed"] = short_names(self.publishers.subscribed())
        self.diagnostics.publish(state, self.loop.frame_id, values)


class EventLoop:
    """The first node has the source and the thread's settings. The lock guards the pipeline."""

    def __init__(self, kinds: Sequence[type[StageNode]], *nodes: Node) -> None:
        self.lock, self.statistics = threading.Lock(), EventStatistics()
        self.pipeline = EventPipeline(stages=Stages(tally=self.statistics.tally))
        self._is_ingesting = kinds[0].PREFIX == "events"
        kind = EventNodeConfig if self._is_ingesting else WorkerConfig
        self.config: Any = parameters.declare_settings(nodes[0], kind)
        self.file: FileSource | None = None
        self.frame_id, self.longest_pass_s = "", 0.0
        self._nodes = [each(node, self) for each, node in zip(kinds, nodes, strict=True)]
        self._clock, self._notes = nodes[0].get_clock(), self._nodes[0].diagnostics
        name = "events" if self._is_ingesting else "events/filtered"
        self.topic = TopicSource(nodes[0], self._notes, self.statistics.tally, name)
        self._outputs, self._silence = EventOutputs(), Silence(self._clock)
        for each in self._nodes:
            parameters.warn_of_unknown_parameters(each.node, *nodes)
            parameters.on_change(each.node, partial(self._reconfigure, each))
        every(nodes[0], GRAPH_PERIOD_S, self._follow_graph)
        self._is_stopping = False
        self._thread = threading.Thread(target=self._run, name="worker", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._is_stopping = True
        self._thread.join()

    def _reconfigure(self, node: StageNode, changes: list[Any]) -> None:
        config = parameters.with_parameters(self.config, changes if node is self._nodes[0] else [])
        node.reconfigure(changes)
        self.config = config

    def _follow_graph(self) -> None:
        self.topic.input.follow_graph()
        if not self._is_ingesting:
            # A still scene sends nothing, so only a missing publisher is a fault.
            if not self.topic.input.has_publisher:
                self._notes.loss(self.topic.input.why_silent())
            self.statistics.report(None, self._notes)

    def _run(self) -> None:
        placed, is_behind = ("", 0), False
        while not self._is_stopping:
            start, config, has_more = time.monotonic(), self.config, False
            if placed != (config.cores, config.priority):
                self._place(placed := (config.cores, config.priority))
            try:
                has_more = self._pass(config, is_behind)
            except Exception as error:  # One batch must never end the node.
                self._notes.loss(f"events were dropped: {cause_of(error)}")
            busy_s = time.monotonic() - start
            self.longest_pass_s = max(self.longest_pass_s, busy_s)
            is_behind = busy_s > config.batch_period_s
            # It always sleeps a little, or at real-time priority it would starve its own executor.
            time.sleep(max(0 if has_more else config.batch_period_s - busy_s, 1e-4))

    def _place(self, placement: tuple[str, int]) -> None:
        try:
            place_this_thread(*placement)
            self._notes.hold("placement", "")
        except InputError as error:
            self._notes.hold("placement", str(error), Level.WARN)

    def _pass(self, config: Any, is_behind: bool) -> bool:
        """Returns whether to come again at once."""
        wanted = {topic for each in self._nodes for topic in each.publishers.subscribed()}
        is_wanted = bool(wanted) or len(self._nodes) > 1
        wanted |= {*LATCHED_TOPICS}
        self.pipeline.snapshot_hz = snapshot_rates(wanted, getattr(config, "preview_hz", 0.0))
        file, is_simulated = self.file, self._silence.is_simulated
        batches: Iterable[EventBatch] = ()
        if not (has_file := bool(getattr(config, "file", ""))):
            batches = self.topic.batches(0 if is_simulated else config.allowed_delay_s)
        elif file and is_wanted:
            batches = file.batches(self._clock.now().nanoseconds // 1000)
        # In simulated time nothing hangs on the machine's speed, so a bag always gives the same.
        hurry = is_behind and not (has_file or is_simulated)
        has_events = False
        portion = 1 if is_simulated else _HURRIED_PORTION if hurry else PORTION
        for batch in in_portions(batches, portion):
            self.frame_id = getattr(config, "frame_id", "") or self.topic.frame_id or DEFAULT_FRAME
            has_events |= self._silence.hear(batch.events)
            with self.lock:
                self._listen()
                self._publish(self.pipeline.feed(batch, hurry), wanted)
        time_us = self._silence.still_until_us(has_events)
        with self.lock:
            if not has_events:
                self._listen()
                self._publish(self.pipeline.advance(time_us), wanted)
        return bool(file and file.is_flat_out and is_wanted)

    def _listen(self) -> None:
        for each in self._nodes:
            each.listen()

    def _publish(self, result: EventResult, wanted: set[str]) -> None:
        motion = self.pipeline.stages.motion
        frames = self.frame_id, motion.frame if motion else ""
        for output in self._outputs.of(result, wanted, *frames):
            for each in self._nodes:
                each.publishers.publish([output])
        for each in self._nodes:
            each.hear(result)
