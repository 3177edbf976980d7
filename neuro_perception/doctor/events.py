"""Checks of the event cameras, and of what helps them."""

from neuro_perception.doctor.chart import FAIL, OK, WARN, Chart, mounting
from neuro_perception.errors import InputError
from neuro_perception.events.decoding.packets import PacketDecoder
from neuro_perception.events.filter.config import IngestConfig
from neuro_perception.events.motion.builtin_imu import BUILTIN_IMUS
from neuro_perception.messages.camera_info import CAMERA_INFO_TYPE, camera_from_info
from neuro_perception.messages.events import parse_event_message
from neuro_perception.messages.inputs import IMU_TYPE
from neuro_perception.recordings.survey import Survey
from neuro_perception.sensors.events import Size, Tally, describe_damage
from neuro_perception.sensors.transforms import TransformTree
from neuro_perception.vehicle.config import NONE
from neuro_perception.vehicle.description import short_names


def examine(
    survey: Survey, chart: Chart, tree: TransformTree, cameras: list[str], depth_frame: str
) -> list[str]:
    """Returns the other topics that the event nodes will use."""
    infos, imus = [], []
    for topic, name in zip(cameras, short_names(cameras), strict=False):
        (size, encoding), frame = _packets(survey, chart, topic), survey.streams[topic].frame_id
        infos.append(_calibration(survey, chart, topic, size))
        own = _builtin_imu(survey, chart, tree, topic, encoding, f"{name}/motion".lstrip("/"))
        imus.append(own or _imu(survey, chart, tree, topic))
        if size and depth_frame:
            try:
                tree.lookup(frame, depth_frame, 0)
            except InputError as error:
                text = f"moving objects get no distance: {error}"
                chart.add(WARN, "TF", text, mounting(depth_frame, frame))
    for name, topics in (("event_camera_info", infos), ("imu", imus)):
        chart.config["vehicle"][name] = ", ".join(each or NONE for each in topics)
    return list(filter(None, (*infos, *imus)))


def _packets(survey: Survey, chart: Chart, topic: str) -> tuple[Size | None, str]:
    """Returns the sensor's size and the encoding."""
    stream, tally = survey.streams[topic], Tally()
    decoder, count, message = PacketDecoder(tally), 0, None
    faults = []
    for heard in stream.kept:
        try:
            parsed = parse_event_message(heard.data, stream.type, ros1=heard.ros1)
            count, message = count + len(decoder.decode(parsed).events), parsed
        except InputError as error:
            faults.append(f"on {topic}, {error}")
    if faults and 2 * len(faults) >= len(stream.kept):
        chart.add(FAIL, "events", faults[0], "check the driver's settings")
        return None, ""
    if faults:
        text = f"{faults[0]} ({len(faults)} of {len(stream.kept)} packets)"
        chart.add(WARN, "events", text, "check the driver's settings")
    if not message:
        return None, ""
    rate = count / max((stream.kept[-1].time_ns - stream.kept[0].time_ns) / 1e9, 0.01)
    text = "{}: {}x{}, {}, {:,.0f} events a second"
    chart.add(OK, "events", text.format(topic, *message.size, message.encoding, rate))
    for damage in describe_damage(tally):
        remedy = "give the driver the DDS profile, and a larger send queue"
        chart.add(WARN, "events", f"on {topic}, {damage}", remedy)
    if rate > IngestConfig.max_rate:
        remedy = "raise the camera's thresholds, or set roi or max_rate"
        chart.add(WARN, "events", f"{topic} is over max_rate, so events will be shed", remedy)
    return message.size, message.encoding


def _calibration(survey: Survey, chart: Chart, events: str, size: Size | None) -> str:
    cause = "it has no CameraInfo"
    for topic in _beside(survey, events, CAMERA_INFO_TYPE):
        try:
            if (stream := survey.streams[topic]).kept:
                camera = stream.last_usable(lambda each: camera_from_info(each.decode(), True))
                if (camera.width, camera.height) == size:
                    return topic
                cause = f"{topic} is of another size"
        except InputError as error:
            cause = f"on {topic}, {error}"
    remedy = "calibrate the camera, or set motion's field_of_view_deg"
    chart.add(WARN, "calibration", f"bearings from {events} are guesses: {cause}", remedy)
    return ""


def _builtin_imu(
    survey: Survey, chart: Chart, tree: TransformTree, events: str, encoding: str, section: str
) -> str:
    """The one beside the events, if it has the frame that their driver gives it."""
    stream = survey.streams[events]
    driver = "rpg_dvs_ros" if stream.type.startswith("dvs_msgs/") else ""
    driver = "libcaer_driver" if encoding.startswith("libcaer") else driver
    has_namespace = "/" in events.strip("/")  # These drivers never publish at the root.
    for topic in _beside(survey, events, IMU_TYPE) if driver and has_namespace else ():
        if BUILTIN_IMUS[driver].stands_in(tree, stream.frame_id, survey.streams[topic].frame_id):
            chart.config[section]["builtin_imu"] = driver
            text = f"taking {topic} for the camera's own IMU, with the axes that {driver} gives it"
            chart.add(OK, "events", text, "remove builtin_imu from the config if that is wrong")
            return topic
    return ""


def _imu(survey: Survey, chart: Chart, tree: TransformTree, events: str) -> str:
    """The one beside the events, or else the first that TF links to them."""
    cause, remedy, frame = "there is no Imu", "publish one", survey.streams[events].frame_id
    for topic in (*_beside(survey, events, IMU_TYPE), *survey.of_type(IMU_TYPE)):
        try:
            tree.lookup(frame, own := survey.streams[topic].frame_id, 0)
        except InputError as error:
            cause, remedy = f"for {topic}, {error}", mounting(own, frame)
        else:
            return topic
    chart.add(
        WARN, "events", f"{events} must tell its own turning from the events: {cause}", remedy
    )
    return ""


def _beside(survey: Survey, events: str, kind: str) -> list[str]:
    place = events.rpartition("/")[0]
    return [name for name in survey.of_type(kind) if name.rpartition("/")[0] == place]
