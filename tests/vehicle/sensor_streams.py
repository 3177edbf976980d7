"""More streams for `robot_bag`: recorded frames, images, odometry, an IMU and moving TF."""

import numpy as np
import robot_bag as bags

from neuro_perception.messages.inputs import IMU_TYPE, ODOMETRY_TYPE, TF_TYPES
from neuro_perception.messages.picture import IMAGE_TYPE
from neuro_perception.messages.point_cloud import CLOUD_TYPE, cloud_fields
from neuro_perception.messages.results import header, image_fields
from neuro_perception.replay.output_bag import message
from neuro_perception.sensors.transforms import quaternion_of

MS = 10**6


def ticks(seconds, period_ms):
    return range(bags.START_NS - 100 * MS, bags.START_NS + round(seconds * 1e9), period_ms * MS)


def clouds(sweeps):
    """At 10 Hz, stamped at their end, with point times as a Velodyne's."""
    for index, points in enumerate(sweeps):
        times = np.arctan2(points[:, 1], points[:, 0]) / (20 * np.pi) - 0.05
        values = cloud_fields(np.c_[points, times].astype(np.float32))
        values["fields"][3]["name"] = "time"
        stamp_ns = bags.START_NS + index * bags.SWEEP_NS
        yield stamp_ns + 1, bags.POINTS, message(CLOUD_TYPE, header(stamp_ns, "lidar") | values)


def images(pictures, late_ms=lambda index: 0, topic="/camera/image_rect"):
    """One for each sweep, but where `late_ms` gives None."""
    for index, pixels in enumerate(pictures):
        if (late := late_ms(index)) is not None:
            stamp_ns = bags.START_NS + index * bags.SWEEP_NS - 5 * MS
            values = image_fields(pixels, "rgb8" if pixels.ndim == 3 else "mono8")
            yield stamp_ns + late * MS, topic, message(IMAGE_TYPE, header(stamp_ns, "") | values)


def odometry(seconds, speed=0.1):
    for stamp_ns in ticks(seconds, 20):
        position = {"x": speed * (stamp_ns - bags.START_NS) / 1e9}
        values = header(stamp_ns, "odom") | {"child_frame_id": "base_link"}
        values |= {"pose": {"pose": {"position": position}}}
        values |= {"twist": {"twist": {"linear": {"x": speed}}}}
        yield stamp_ns - 15 * MS, "/odom", message(ODOMETRY_TYPE, values)


def imu(seconds):
    for stamp_ns in ticks(seconds, 10):
        rate = {"angular_velocity": {"y": 0.02 * np.sin(stamp_ns % 10**10 / 1e8)}}
        values = header(stamp_ns + 5 * MS, bags.EVENT_FRAME) | rate
        yield stamp_ns, "/event_camera/imu", message(IMU_TYPE, values)


def moving_tf(seconds, late_ms, parent, child, pose_at):
    for stamp_ns in ticks(seconds, 30):
        pose = pose_at((stamp_ns - bags.START_NS) / 1e9)
        place = {
            "translation": dict(zip("xyz", pose[:3, 3], strict=True)),
            "rotation": dict(zip("xyzw", quaternion_of(pose), strict=True)),
        }
        link = header(stamp_ns, parent) | {"child_frame_id": child, "transform": place}
        yield stamp_ns + late_ms * MS, "/tf", message(TF_TYPES[0], {"transforms": [link]})
