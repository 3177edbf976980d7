"""The settings with which a command runs the pipelines over a recording."""

import contextlib
import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from neuro_perception.depth.completion.config import DepthConfig
from neuro_perception.depth.config import DepthSettings, ObstacleConfig
from neuro_perception.depth.pipeline import DepthPipeline
from neuro_perception.events.filter.config import IngestConfig
from neuro_perception.events.filter.ingest import EventIngest
from neuro_perception.events.gestures.recogniser import GestureConfig, GestureRecogniser
from neuro_perception.events.motion.detector import MotionConfig
from neuro_perception.events.motion.stage import MotionStage
from neuro_perception.events.pipeline import EventPipeline, Stages
from neuro_perception.nodes.config import EventNodeConfig
from neuro_perception.notes import Notes
from neuro_perception.offload.completer import open_completer
from neuro_perception.offload.link.config import LinkConfig, OfflineFallbackConfig
from neuro_perception.recordings.bags.files import is_bag
from neuro_perception.recordings.config import EventFileConfig
from neuro_perception.recordings.events.recording import EventRecording
from neuro_perception.recordings.events.stream import MotionTopics
from neuro_perception.recordings.frames import Choices
from neuro_perception.sensors.events import Size
from neuro_perception.vehicle.config import NONE, VehicleConfig

T = TypeVar("T", bound="Setup")


@dataclass(frozen=True, eq=False, kw_only=True)
class Setup:
    """One camera of each kind, as a config and flags describe them."""

    depth: DepthConfig = field(default_factory=DepthConfig)
    gesture: GestureConfig = field(default_factory=GestureConfig)
    choices: Choices = field(default_factory=Choices)
    topics: VehicleConfig = field(default_factory=VehicleConfig)
    ingest: IngestConfig = field(default_factory=IngestConfig)
    motion: MotionConfig = field(default_factory=MotionConfig)
    obstacles: ObstacleConfig = field(default_factory=ObstacleConfig)
    link: LinkConfig = field(default_factory=LinkConfig)
    fallback: OfflineFallbackConfig = field(default_factory=OfflineFallbackConfig)
    encoding: str = "32FC1"
    sensor_size: Size | None = None
    event_files: EventFileConfig = field(default_factory=EventFileConfig)
    file_stream: str = ""
    frame_id: str = ""
    preview_hz: float = EventNodeConfig.preview_hz

    def without_absent(self: T, path: Path, notes: Notes) -> T:
        """As a node does, it goes on without the optional topics that a bag lacks."""
        if not (path.exists() and is_bag(path)):
            return self
        from neuro_perception.recordings.bags.bag import Bag

        with Bag(path, notes) as bag:
            known = {name.strip("/") for name in bag.topics} | {"", NONE}

        def cleared(settings: Any, *names: str) -> Any:
            absent = [n for n in names if (getattr(settings, n) or "").strip("/") not in known]
            for topic in (getattr(settings, name) for name in absent):
                notes.remark(f"going on without {topic}, which the bag does not have")
            return dataclasses.replace(settings, **dict.fromkeys(absent, NONE))

        return dataclasses.replace(
            self,
            choices=cleared(self.choices, "image_topic", "odom_topic"),
            topics=cleared(self.topics, "imu", "odom", "event_camera_info"),
        )

    @contextlib.contextmanager
    def depth_pipeline(
        self, notes: Notes, depth: DepthConfig | None = None
    ) -> Iterator[DepthPipeline]:
        """On the board, if that is the back end."""
        settings = DepthSettings(
            depth or self.depth, self.choices.rig, self.obstacles, self.choices.is_strict
        )
        with open_completer(
            settings.depth, self.link, notes.remark_once, self.fallback
        ) as completer:
            yield DepthPipeline(settings, notes, [completer])

    def event_pipeline(self, notes: Notes, *, gestures: bool, motion: bool) -> EventPipeline:
        stages = Stages(notes=notes)
        stages.ingest = EventIngest(self.ingest, stages.tally)
        stages.recogniser = GestureRecogniser(self.gesture) if gestures else None
        stages.motion = MotionStage(self.motion, notes, self.choices.is_strict) if motion else None
        return EventPipeline(stages=stages)

    def event_recording(self, path: Path, notes: Notes, *, motion: bool) -> EventRecording:
        topics = self.topics
        name = topics.events if is_bag(path) else self.file_stream
        helpers = MotionTopics(topics.imu, topics.odom, topics.event_camera_info)
        return EventRecording(
            *(path, notes, name, self.sensor_size, helpers if motion else None),
            config=self.event_files,
            frame_id=self.frame_id,
            ingest=self.ingest,
            camera_frame=self.motion.camera_frame,
            is_strict=self.choices.is_strict,
        )
