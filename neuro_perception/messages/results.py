"""Each result as its topics' messages, in plain fields that rclpy and MCAP both take.

A field that is left out is zero or empty, or the identity. A message is built only if it is wanted.
"""

import math
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from neuro_perception.depth.alignment.monitor import CheckedFrame
from neuro_perception.depth.colours import coloured_depth
from neuro_perception.depth.pipeline import DepthResult
from neuro_perception.depth.sync.frames import Frame
from neuro_perception.errors import InputError
from neuro_perception.events.annotation import annotated
from neuro_perception.events.decoding.records import encode_libcaer
from neuro_perception.events.gestures.focus import Box
from neuro_perception.events.gestures.health import LayerHealth
from neuro_perception.events.gestures.vote import Gesture
from neuro_perception.events.motion.detector import MovingObject, Sighting
from neuro_perception.events.motion.lens import Pinhole
from neuro_perception.events.pipeline import EventResult, Snapshot
from neuro_perception.messages.camera_info import CAMERA_INFO_TYPE, camera_fields
from neuro_perception.messages.events import PACKET_TYPE
from neuro_perception.messages.image import encode_depth
from neuro_perception.messages.picture import IMAGE_TYPE
from neuro_perception.messages.point_cloud import CLOUD_TYPE, cloud_fields
from neuro_perception.notes import Notes
from neuro_perception.sensors.events import EventBatch, first_at, join_batches

Values = dict[str, Any]
DIAGNOSTICS_TYPE = "diagnostic_msgs/msg/DiagnosticArray"
TOPICS = {
    "depth/image": IMAGE_TYPE,
    "depth/camera_info": CAMERA_INFO_TYPE,
    "depth/confidence": IMAGE_TYPE,
    "depth/coloured": IMAGE_TYPE,
    "depth/points": CLOUD_TYPE,
    "depth/sweep": CLOUD_TYPE,
    "depth/obstacles": CLOUD_TYPE,
    "depth/scan": "sensor_msgs/msg/LaserScan",
    "depth/status": "neuro_perception/msg/DepthStatus",
    "depth/overlay": IMAGE_TYPE,
    "events/filtered": PACKET_TYPE,
    "events/preview": IMAGE_TYPE,
    "events/annotated": IMAGE_TYPE,
    "gesture": "neuro_perception/msg/Gesture",
    "gesture/located": "neuro_perception/msg/LocatedGesture",
    "gesture/marker": "visualization_msgs/msg/Marker",
    "gesture/saliency": IMAGE_TYPE,
    "gesture/layers": DIAGNOSTICS_TYPE,
    "motion/objects": "neuro_perception/msg/MovingObjects",
    "motion/markers": "visualization_msgs/msg/MarkerArray",
    "motion/wake": "std_msgs/msg/Bool",
}
# The nodes add these where `vision_msgs` is installed.
OPTIONAL_TOPICS = dict.fromkeys(
    ("gesture/detections", "motion/detections"), "vision_msgs/msg/Detection2DArray"
)
LATCHED_TOPICS = "depth/overlay", "motion/wake"
_SNAPSHOTS = {
    "preview": "events/preview",
    "saliency": "gesture/saliency",
    "layers": "gesture/layers",
}
_EVENTS_A_PACKET = 1 << 16
_US_A_PACKET = 1 << 30  # Within libcaer's 31 bits.
_MARKER_PERIOD_US = 30_000
_LABEL_US = 2_000_000  # For which a gesture is shown.
_LINE_STRIP, _TEXT_VIEW_FACING, _DELETE_ALL = 4, 9, 3
_GREEN, _RED = (0.1, 1.0, 0.3), (1.0, 0.1, 0.1)


class Output(NamedTuple):
    topic: str
    stamp_ns: int
    values: Values


def time_fields(stamp_ns: int) -> Values:
    if stamp_ns >= 2**31 * 10**9:
        raise InputError(
            f"a time of {stamp_ns // 10**9:,} s is past the year 2038, where ROS's stamps end: "
            "check the sensor's clock, or a file's --time-unit"
        )
    return dict(zip(("sec", "nanosec"), divmod(max(stamp_ns, 0), 10**9), strict=True))


def header(stamp_ns: int, frame_id: str) -> Values:
    """The fields of a message that has nothing but its header."""
    return {"header": {"stamp": time_fields(stamp_ns), "frame_id": frame_id}}


def image_fields(pixels: NDArray[Any], encoding: str) -> Values:
    size = {"height": len(pixels), "width": pixels.shape[1], "step": pixels[0].nbytes}
    return size | {"encoding": encoding, "data": pixels.reshape(-1).view(np.uint8)}


def status_fields(level: int, name: str, message: str, values: dict[str, str]) -> Values:
    """Of a `DiagnosticStatus`."""
    pairs = [{"key": key, "value": value} for key, value in values.items()]
    return {"level": level, "name": name, "message": message, "values": pairs}


def depth_outputs(
    result: DepthResult, wanted: Collection[str], encoding: str, skipped: int, notes: Notes
) -> Iterator[Output]:
    """`skipped` counts the sweeps passed over so far."""
    stamp_ns = result.stamp_ns
    status = {
        name: getattr(result, name) for name in ("backend", "returns", "hidden", "pipeline_ms")
    }
    builders: dict[str, Callable[[], Values]] = {
        "depth/image": lambda: image_fields(encode_depth(result.depth, encoding), encoding),
        "depth/camera_info": lambda: camera_fields(result.camera),
        "depth/confidence": lambda: image_fields(result.confidence, "32FC1"),
        "depth/coloured": lambda: image_fields(coloured_depth(result.depth), "rgb8"),
        "depth/points": lambda: cloud_fields(result.cloud(), result.colours()),
        "depth/status": lambda: status | {"skipped": skipped},
    }
    for topic in filter(wanted.__contains__, builders):
        yield _stamped(topic, stamp_ns, result.camera.frame_id, builders[topic]())
    if result.obstacle_frame and "depth/sweep" in wanted:
        try:
            points = result.sweep()
        except InputError as error:
            notes.loss(f"no depth/sweep: {error}")
        else:
            yield _stamped("depth/sweep", stamp_ns, result.obstacle_frame, cloud_fields(points))
    if result.obstacle_frame and ("depth/obstacles" in wanted or "depth/scan" in wanted):
        try:
            points, ranges, max_range = result.obstacles()
        except InputError as error:
            notes.loss(f"no obstacles: {error}")
            return
        step = 2 * math.pi / len(ranges)  # The beams go all round, from straight behind.
        scan = {"angle_min": -math.pi, "angle_max": math.pi - step, "angle_increment": step}
        scan_values = scan | {"range_max": max_range, "ranges": ranges}
        yield _stamped("depth/scan", stamp_ns, result.obstacle_frame, scan_values)
        yield _stamped("depth/obstacles", stamp_ns, result.obstacle_frame, cloud_fields(points))


def overlay_output(frame: Frame, checked: CheckedFrame) -> Output:
    values = image_fields(checked.overlay, "rgb8")
    return _stamped("depth/overlay", frame.stamp_ns, frame.camera.frame_id or "camera", values)


def snapshot_rates(wanted: Collection[str], preview_hz: float) -> dict[str, float]:
    """The `snapshot_hz` that these topics need. The layers' health is checked in any case."""
    rates = {"preview": preview_hz, "saliency": 15.0, "layers": 1.0}
    wanted = {*wanted, "events/preview"} if "events/annotated" in wanted else wanted
    rates = {kind: hz for kind, hz in rates.items() if _SNAPSHOTS[kind] in wanted}
    return rates if "layers" in rates else rates | {"health": 1.0}


class EventOutputs:
    """Those of one camera."""

    def __init__(self) -> None:
        self._packets = 0
        self._drawn_us = -math.inf
        self._in_view: tuple[MovingObject, ...] = ()
        self._gesture: Gesture | None = None

    def of(
        self, result: EventResult, wanted: Collection[str], frame_id: str, motion_frame: str
    ) -> Iterator[Output]:
        """The most urgent come first."""
        for gesture in result.gestures:
            outputs = _gesture(gesture, frame_id, motion_frame or frame_id)
            yield from (each for each in outputs if each.topic in wanted)
        for time_us, is_awake in result.wake if "motion/wake" in wanted else ():
            yield wake_output(1000 * time_us, is_awake)
        for sighting in result.sightings:
            assert result.lens is not None
            yield from self._sighting(sighting, result.lens, wanted, motion_frame)
        for batch in join_batches([*result.filtered]) if "events/filtered" in wanted else ():
            yield from self._filtered(batch, frame_id)
        if "events/annotated" in wanted:
            yield from self._annotated(result, frame_id)
        else:
            self._in_view = ()
        for kind, time_us, content in result.snapshots:
            if (topic := _SNAPSHOTS.get(kind, "")) not in wanted:
                continue
            if isinstance(content, list):
                yield _stamped(topic, 1000 * time_us, "", {"status": [*map(_layer, content)]})
            else:
                yield _stamped(topic, 1000 * time_us, frame_id, image_fields(content, "mono8"))

    def _annotated(self, result: EventResult, frame_id: str) -> Iterator[Output]:
        """Each picture shows what was known at its own time, however the results were cut."""
        previews = [each for each in result.snapshots if each.kind == "preview"]
        found: list[Gesture | Sighting | Snapshot] = [
            *result.gestures,
            *result.sightings,
            *previews,
        ]
        for item in sorted(
            found, key=lambda e: e.recognised_us if isinstance(e, Gesture) else e.time_us
        ):
            if isinstance(item, Gesture):
                self._gesture = item
            elif isinstance(item, Sighting):
                self._in_view = item.objects
            elif not isinstance(item.content, list):
                last = self._gesture
                shown = (
                    last if last and 0 <= item.time_us - last.recognised_us < _LABEL_US else None
                )
                values = image_fields(annotated(item.content, self._in_view, shown), "rgb8")
                yield _stamped("events/annotated", 1000 * item.time_us, frame_id, values)

    def _sighting(
        self, sighting: Sighting, lens: Pinhole, wanted: Collection[str], frame_id: str
    ) -> Iterator[Output]:
        stamp_ns, objects = 1000 * sighting.time_us, sighting.objects
        if "motion/objects" in wanted:
            yield _stamped(
                "motion/objects", stamp_ns, frame_id, {"objects": [*map(_object, objects)]}
            )
        if "motion/detections" in wanted:
            yield _detections("motion/detections", stamp_ns, frame_id, map(_detection, objects))
        is_due = not objects or abs(sighting.time_us - self._drawn_us) >= _MARKER_PERIOD_US
        if is_due and "motion/markers" in wanted:
            self._drawn_us = sighting.time_us if objects else -math.inf
            markers = [{"action": _DELETE_ALL}, *(_box(each, lens) for each in objects)]
            head = header(stamp_ns, frame_id)
            yield Output("motion/markers", stamp_ns, {"markers": [head | each for each in markers]})

    def _filtered(self, batch: EventBatch, frame_id: str) -> Iterator[Output]:
        events, (width, height) = batch.events, batch.size
        while len(events):
            start_us = max(int(events["t"][0]), 0)
            count = first_at(events[:_EVENTS_A_PACKET], start_us + _US_A_PACKET)
            data = np.frombuffer(encode_libcaer(events[:count], start_us), np.uint8)
            values = {"width": width, "height": height, "encoding": "libcaer", "events": data}
            values |= {"seq": self._packets, "time_base": 1000 * start_us}
            yield _stamped("events/filtered", 1000 * start_us, frame_id, values)
            self._packets += 1
            events = events[count:]


def wake_output(stamp_ns: int, is_awake: bool) -> Output:
    return Output("motion/wake", stamp_ns, {"data": is_awake})


def _stamped(topic: str, stamp_ns: int, frame_id: str, values: Values) -> Output:
    return Output(topic, stamp_ns, header(stamp_ns, frame_id) | values)


def _gesture(gesture: Gesture, frame_id: str, optical_frame: str) -> Iterator[Output]:
    stamp_ns = 1000 * gesture.recognised_us
    span = {
        "start": time_fields(1000 * gesture.start_us),
        "end": time_fields(1000 * gesture.end_us),
    }
    values = {"label": gesture.label, "confidence": gesture.confidence}
    yield _stamped("gesture", stamp_ns, frame_id, values | span)
    place = gesture.box._asdict() | {"bearing": dict(zip("xyz", gesture.bearing, strict=True))}
    yield _stamped("gesture/located", stamp_ns, optical_frame, values | place)
    found = _boxed(gesture.box, gesture.label, gesture.confidence)
    yield _detections("gesture/detections", stamp_ns, optical_frame, [found])
    text = {"text": gesture.label, "scale": {"z": 0.15}, "lifetime": {"sec": _LABEL_US // 10**6}}
    marker = _marker("gesture", 0, _TEXT_VIEW_FACING, _GREEN) | {"pose": {"position": {"z": 1.0}}}
    yield _stamped("gesture/marker", stamp_ns, frame_id, marker | text)


def _layer(layer: LayerHealth) -> Values:
    membranes = " ".join(map(str, layer.histogram))
    values = {"firing_rate": f"{layer.firing_rate:.4f}", "membranes": membranes}
    return status_fields(int(bool(layer.fault)), layer.name, layer.fault, values)


def _object(thing: MovingObject) -> Values:
    values = {name: value for name, value in vars(thing).items() if name != "time_us"}
    return values | {
        "id": thing.id % 2**32,
        "bearing": dict(zip("xyz", thing.bearing, strict=True)),
    }


def _detections(topic: str, stamp_ns: int, frame_id: str, found: Iterable[Values]) -> Output:
    head = header(stamp_ns, frame_id)
    return Output(topic, stamp_ns, head | {"detections": [head | each for each in found]})


def _detection(thing: MovingObject) -> Values:
    """What has no distance keeps the empty pose."""
    label = "looming" if thing.time_to_contact < math.inf else "moving"
    values: Values = _boxed(thing, label, thing.confidence) | {"id": str(thing.id % 2**32)}
    if not math.isnan(thing.distance):
        position = {a: thing.distance * b for a, b in zip("xyz", thing.bearing, strict=True)}
        values["results"][0]["pose"] = {"pose": {"position": position}}
    return values


def _boxed(box: Box | MovingObject, label: str, score: float) -> Values:
    """Of a `Detection2D`."""
    centre = {"position": {"x": box.x, "y": box.y}}
    return {
        "bbox": {"center": centre, "size_x": box.width, "size_y": box.height},
        "results": [{"hypothesis": {"class_id": label, "score": score}}],
    }


def _box(thing: MovingObject, lens: Pinhole) -> Values:
    """Red if it looms. What has no distance stands 1 m along the optical axis."""
    z = 1.0 if math.isnan(thing.distance) else thing.distance * thing.bearing[2]
    points = [
        {
            "x": z * (thing.x + across * thing.width / 2 - lens.cx) / lens.fx,
            "y": z * (thing.y + down * thing.height / 2 - lens.cy) / lens.fy,
            "z": z,
        }
        for across, down in ((-1, -1), (1, -1), (1, 1), (-1, 1), (-1, -1))
    ]
    colour = _RED if thing.time_to_contact < math.inf else _GREEN
    marker = _marker("motion", thing.id % 2**31, _LINE_STRIP, colour)
    return marker | {"scale": {"x": 0.005 * z}, "points": points}


def _marker(name: str, number: int, kind: int, colour: tuple[float, ...]) -> Values:
    rgba = dict(zip("rgba", (*colour, 1.0), strict=True))
    return {"ns": name, "id": number, "type": kind, "color": rgba}
