"""Small bags of every format, written by the libraries' own writers."""

import functools

import mcap.writer
import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

CLOUD, INFO = "sensor_msgs/msg/PointCloud2", "sensor_msgs/msg/CameraInfo"
TF = "tf2_msgs/msg/TFMessage"
START_NS, PERIOD_NS = 1_700_000_000_000_000_000, 100_000_000
LIDAR_IN_CAMERA = (0.5, -0.5, 0.5, 0.5)
FORMATS = (
    *("ros1", "ros1-bz2", "ros1-lz4"),
    *("sqlite3", "sqlite3-file", "sqlite3-message"),
    *("mcap", "mcap-file", "mcap-message"),
    *("bare-none", "bare-zstd", "bare-lz4", "bare-unchunked"),
)


@functools.cache
def typestore(ros1):
    store = get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.ROS2_JAZZY)
    if TF not in store.types:
        store.register(get_types_from_msg("geometry_msgs/TransformStamped[] transforms", TF))
    return store


def wall(index, count=1000):
    """Points on a wall whose distance, 10 m plus `index` decimetres, tells the sweep apart."""
    points = np.random.default_rng(index).uniform(-3, 3, (count, 3)).astype(np.float32)
    points[:, 0] = 10 + index / 10
    return points


def index_of(sweep):
    return round(float(sweep.points[0, 0] - 10) * 10)


class Builder:
    """Collects messages. Times and stamps are in sweep periods from the start."""

    def __init__(self, kind="sqlite3"):
        self.kind, self.ros1 = kind, kind.startswith("ros1")
        self.store = typestore(self.ros1)
        self.records = []

    def drive(self, count, first=0, points=1000):
        if first == 0:
            self.tf(0)
        for index in range(first, first + count):
            self.info(index).cloud(index, wall(index, points))
        return self

    def cloud(self, time, points=None, stamp=None, topic="/points", cut=0):
        points = wall(round(time)) if points is None else points
        fields = [
            self._new("sensor_msgs/msg/PointField", n, 4 * i, 7, 1) for i, n in enumerate("xyz")
        ]
        data = points.reshape(-1).view(np.uint8)
        header = self._header(time if stamp is None else stamp, "lidar")
        layout = 1, len(points), fields, False, 12, data.size
        return self._add(topic, time, CLOUD, header, *layout, data[cut:], True)

    def info(self, time, focal=60.0, topic="/camera/camera_info"):
        k = np.array([focal, 0, 32, 0, focal, 24, 0, 0, 1], float)
        roi = self._new("sensor_msgs/msg/RegionOfInterest", 0, 0, 0, 0, False)
        matrices = np.zeros(5), k, np.zeros(9), np.zeros(12)
        header = self._header(time, "camera")
        return self._add(topic, time, INFO, header, 48, 64, "plumb_bob", *matrices, 0, 0, roi)

    def tf(self, time, x=0.0, stamp=None, topic="/tf_static"):
        transform = self._new(
            "geometry_msgs/msg/Transform",
            self._new("geometry_msgs/msg/Vector3", x, 0.0, 0.0),
            self._new("geometry_msgs/msg/Quaternion", *LIDAR_IN_CAMERA),
        )
        header = self._header(time if stamp is None else stamp, "camera")
        stamped = self._new("geometry_msgs/msg/TransformStamped", header, "lidar", transform)
        return self._add(topic, time, TF, [stamped])

    def raw(self, topic, time, kind, data):
        self.records.append((topic, kind, START_NS + round(time * PERIOD_NS), data))
        return self

    def write(self, folder, name="drive"):
        """Return the path that a user would give."""
        family, _, option = self.kind.partition("-")
        if family == "bare":
            return self._write_mcap(folder / f"{name}.mcap", option)
        if self.ros1:
            writer = rosbag1.Writer(path := folder / f"{name}.bag")
            writer.chunk_threshold = 30_000
            if option:
                writer.set_compression(writer.CompressionFormat[option.upper()])
        else:
            plugin = rosbag2.StoragePlugin[family.upper()]
            writer = rosbag2.Writer(path := folder / name, version=8, storage_plugin=plugin)
            if option:
                mode = rosbag2.CompressionMode[option.upper()]
                writer.set_compression(mode, rosbag2.CompressionFormat.ZSTD)
        with writer:
            topics = {}
            for topic, kind, time_ns, data in self.records:
                if topic not in topics:
                    topics[topic] = writer.add_connection(topic, kind, typestore=self.store)
                writer.write(topics[topic], time_ns, data)
        return path

    def _write_mcap(self, path, option):
        chunked = option != "unchunked"
        compression = mcap.writer.CompressionType[option.upper() if chunked else "NONE"]
        with path.open("wb") as file:
            writer = mcap.writer.Writer(file, 30_000, compression, use_chunking=chunked)
            writer.start("ros2")
            topics = {}
            for topic, kind, time_ns, data in self.records:
                if topic not in topics:
                    schema = writer.register_schema(kind, "", b"")
                    topics[topic] = writer.register_channel(topic, "cdr", schema)
                writer.add_message(topics[topic], time_ns, data, time_ns)
            writer.finish()
        return path

    def _new(self, kind, *values):
        return self.store.types[kind](*values)

    def _header(self, stamp, frame):
        seconds = divmod(START_NS + round(stamp * PERIOD_NS), 10**9)
        time = self._new("builtin_interfaces/msg/Time", *seconds)
        return self._new("std_msgs/msg/Header", *[0] * self.ros1, time, frame)

    def _add(self, topic, time, kind, *values):
        serialize = self.store.serialize_ros1 if self.ros1 else self.store.serialize_cdr
        return self.raw(topic, time, kind, bytes(serialize(self._new(kind, *values), kind)))


def storage_file(path):
    return path if path.is_file() else next(p for p in path.iterdir() if p.suffix != ".yaml")
