"""A vehicle that drives and turns towards a wall, as the messages of its sensors."""

import functools

import numpy as np
from bag_builder import CLOUD, LIDAR_IN_CAMERA, PERIOD_NS, START_NS, TF, Builder
from rosbags.typesys import get_types_from_msg
from scipy.spatial.transform import Rotation

from neuro_perception.sensors.transforms import transform_matrix, turn_matrix

ORIGIN = np.array([450_000.0, 5_400_000.0, 100.0])  # As in UTM: too much for a float32.
MOUNT = turn_matrix((0, 3, 10), (1.5, 0.2, 1.8))  # The LiDAR in base_link.
WALL_X = 40.0
LIVOX = {
    "CustomPoint": "uint32 offset_time, float32 x, float32 y, float32 z, uint8 reflectivity, "
    "uint8 tag, uint8 line",
    "CustomMsg": "std_msgs/Header header, uint64 timebase, uint32 point_num, uint8 lidar_id, "
    "uint8[3] rsvd, CustomPoint[] points",
}
# The time field, its type, its steps in a second, whether it is absolute, and the stamp's place.
DRIVERS = {
    "velodyne": ("time", "f4", 1, False, 1),
    "ouster": ("t", "u4", 1e9, False, 0),
    "hesai": ("timestamp", "f8", 1, True, 0),
    "livox": ("timestamp", "f8", 1e9, True, 0),
    "robosense": ("timestamp", "f8", 1, True, 1),
    "nebula": ("time_stamp", "u4", 1e9, False, 0),
    "milliseconds": ("time", "f4", 1e3, False, 0),
    "microseconds": ("time", "u4", 1e6, False, 0),
    "untimed": ("intensity", "f4", 1, False, 0),
}


def base_pose(time):
    """At 10 m/s and 30 degrees a second. Times are in sweep periods."""
    return turn_matrix((0, 0, 3 * time - 20), (time, 0, 0))


def off_wall(points, time):
    """How far points are from the wall, if the LiDAR saw them all at one time."""
    pose = base_pose(time) @ MOUNT
    return np.nanmax(np.abs(points @ pose[0, :3] + pose[0, 3] - WALL_X))


@functools.cache
def scan(start):
    """Points on the wall in no order, and the periods after `start` at which they were seen."""
    rng = np.random.default_rng(round(abs(start) * 10))
    packet = rng.permutation(2000) % 11
    to_lidar = np.linalg.inv([base_pose(start + each / 10) @ MOUNT for each in range(11)])
    wall = np.c_[np.full(2000, WALL_X), rng.uniform(-15, 15, (2000, 2)), np.ones(2000)]
    return np.einsum("nij,nj->ni", to_lidar[packet, :3], wall).astype(np.float32), packet / 10


class RigBuilder(Builder):
    """`clock` is what a sensor's clock is ahead, in seconds."""

    def calibration(self, time=-2):
        self.tf(time).info(time)
        camera = MOUNT @ transform_matrix((0, 0, 0), LIDAR_IN_CAMERA).T
        header, place = self._header(time, "base_link"), self._place(camera, "Transform", "Vector3")
        stamped = self._new("geometry_msgs/msg/TransformStamped", header, "camera", place)
        return self._add("/tf_static", time, TF, [stamped])

    def sweep(self, start, driver="ouster", clock=0.0, loop=0):
        if driver.startswith("livox_"):
            return self._custom_message(start, driver)
        name, kind, steps, is_absolute, stamp_at = DRIVERS[driver]
        points, periods = scan(start)
        fields = [*((axis, "f4") for axis in "xyz"), (name, kind)]
        values = np.zeros(len(points), fields + [("line", "u1")] * (driver == "livox"))
        values["x"], values["y"], values["z"] = points.T
        seconds = START_NS / 1e9 + clock + (start + periods) / 10
        values[name] = steps * (seconds if is_absolute else (periods - stamp_at) / 10)
        values[:2] = 0  # No return,
        values["x"][1] = np.nan  # in both of its forms.
        codes = {"uint8": 2, "uint32": 6, "float32": 7, "float64": 8}
        fields = [
            self._new("sensor_msgs/msg/PointField", field, offset, codes[dtype.name], 1)
            for field, (dtype, offset) in values.dtype.fields.items()
        ]
        header = self._header(start + stamp_at, "lidar", clock)
        layout = 1, len(values), fields, False, values.itemsize, values.nbytes
        return self._add("/points", loop + start + 1, CLOUD, header, *layout, values.view("u1"), 0)

    def odometry(self, first, last, clock=0.0, shift=0.0, child="base_link", loop=0, topic="/odom"):
        """At 50 Hz, with quaternions of either sign."""
        still = self._new("geometry_msgs/msg/Vector3", 0.0, 0.0, 0.0)
        twist = self._new("geometry_msgs/msg/Twist", still, still)
        twist = self._new("geometry_msgs/msg/TwistWithCovariance", twist, np.zeros(36))
        for tick in range(round(first * 5), round(last * 5)):
            matrix = turn_matrix((0, 0, 0), ORIGIN + shift) @ base_pose(tick / 5)
            pose = self._place(matrix, "Pose", "Point", (-1) ** tick)
            pose = self._new("geometry_msgs/msg/PoseWithCovariance", pose, np.zeros(36))
            values = self._header(tick / 5, "odom", clock), child, pose, twist
            self._add(topic, loop + tick / 5, "nav_msgs/msg/Odometry", *values)
        return self

    def image(self, time, pixels=None, encoding="rgb8", topic="/camera/image_raw", **options):
        """By default, its red is the time in tenths of a period."""
        if pixels is None:
            pixels = np.full((48, 64, 3), (round(time * 10), 100, 200), np.uint8)
        header = self._header(time, "camera", options.get("clock", 0.0))
        time += options.get("delay", 0.3)
        if isinstance(pixels, bytes):
            values = header, encoding, np.frombuffer(pixels, np.uint8)
            return self._add(topic, time, "sensor_msgs/msg/CompressedImage", *values)
        rows = pixels.reshape(len(pixels), -1).view(np.uint8)
        rows = np.pad(rows, ((0, 0), (0, options.get("padding", 0))), constant_values=255)
        size, is_big = options.get("size", pixels.shape[:2]), pixels.dtype.byteorder == ">"
        values = header, *size, encoding, is_big, rows.shape[1], rows.ravel()
        return self._add(topic, time, "sensor_msgs/msg/Image", *values)

    def write(self, folder, name="drive"):
        self.records.sort(key=lambda record: record[2])
        return super().write(folder, name)

    def _custom_message(self, start, package):
        if f"{package}/msg/CustomMsg" not in self.store.types:
            for name, text in LIVOX.items():
                definition = text.replace(", ", "\n")
                self.store.register(get_types_from_msg(definition, f"{package}/msg/{name}"))
        points = [
            self._new(f"{package}/msg/CustomPoint", round(period * PERIOD_NS), *point, 9, 16, 3)
            for point, period in zip(*(each.tolist() for each in scan(start)), strict=True)
        ]
        values = START_NS + start * PERIOD_NS, len(points), 1, np.zeros(3, np.uint8), points
        header = self._header(start, "lidar")
        return self._add("/points", start + 1, f"{package}/msg/CustomMsg", header, *values)

    def _header(self, stamp, frame, clock=0.0):
        header = super()._header(stamp, frame)
        header.stamp.sec += round(clock)
        return header

    def _place(self, matrix, kind, position_kind, sign=1):
        position = self._new(f"geometry_msgs/msg/{position_kind}", *matrix[:3, 3].tolist())
        quaternion = sign * Rotation.from_matrix(matrix[:3, :3]).as_quat()
        rotation = self._new("geometry_msgs/msg/Quaternion", *quaternion.tolist())
        return self._new(f"geometry_msgs/msg/{kind}", position, rotation)
