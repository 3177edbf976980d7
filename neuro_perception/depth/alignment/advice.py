"""A verdict and its corrected values in words, for every command and the node."""

import shlex

import numpy as np

from neuro_perception.depth.alignment.verdict import Alignment
from neuro_perception.sensors.transforms import Matrix, inverse, quaternion_of


def warning_of(verdict: Alignment | None) -> str:
    """Empty unless the calibration is at fault or in doubt."""
    if not (verdict and verdict.is_suspect):
        return ""
    if verdict.cause == "rotation":
        return f"the LiDAR and the camera are misaligned, {verdict.reason}: {verdict.remedy}"
    state = "is wrong" if verdict.status == "misaligned" else "may be wrong"
    return f"the calibration {state}: {verdict.reason.removeprefix('cannot tell: ')}"


def seven_numbers(transform: Matrix) -> list[float]:
    """x y z qx qy qz qw."""
    return [round(float(each), 7) + 0.0 for each in (*transform[:3, 3], *quaternion_of(transform))]


def corrected_values(verdict: Alignment, given: Matrix, parent: str, child: str) -> list[str]:
    """The lines that mend it, where a value clearly fits. `parent` is the cloud's frame."""
    if verdict.status != "misaligned":
        return []
    if camera := verdict.camera:
        if verdict.cause == "baseline":
            return []
        fx, fy, cx, cy = (camera.k[index] for index in (0, 4, 2, 5))
        size = f"{camera.width}x{camera.height}"
        return [f"Corrected for {size}: fx {fx:.2f}, fy {fy:.2f}, cx {cx:.2f}, cy {cy:.2f}"]
    if np.allclose(verdict.correction, np.eye(4)):
        return []
    return transform_lines(verdict.correction @ given, parent, child)


def transform_lines(lidar_to_camera: Matrix, parent: str, child: str) -> list[str]:
    """As our flag, our config, `static_transform_publisher` and a URDF take it."""
    ours = [f"{each:.6f}" for each in seven_numbers(lidar_to_camera)]
    pose = inverse(lidar_to_camera)  # TF gives the camera's pose.
    names = "x", "y", "z", "qx", "qy", "qz", "qw"
    flags = (f"--{name} {each:.6f}" for name, each in zip(names, seven_numbers(pose), strict=True))
    parent, child = parent.lstrip("/") or "lidar", child.lstrip("/") or "camera_optical"
    xyz, rpy = (" ".join(f"{each:.6f}" for each in part) for part in (pose[:3, 3], _rpy(pose)))
    return [
        f"Corrected: --lidar-to-camera {' '.join(ours)}",
        f"In a config: lidar_to_camera: [{', '.join(ours)}]",
        f"In TF: ros2 run tf2_ros static_transform_publisher --frame-id {shlex.quote(parent)} "
        f"--child-frame-id {shlex.quote(child)} {' '.join(flags)}",
        f'In a URDF, for the joint from {parent} to {child}: <origin xyz="{xyz}" rpy="{rpy}"/>',
    ]


def _rpy(pose: Matrix) -> Matrix:
    """About the fixed x, y and z. Roll then makes up for yaw at a pitch of 90°."""
    yaw = np.arctan2(pose[1, 0], pose[0, 0])
    cos, sin = np.cos(yaw), np.sin(yaw)
    rest = np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]]) @ pose[:3, :3]
    return np.array([np.arctan2(-rest[1, 2], rest[1, 1]), np.arctan2(-rest[2, 0], rest[0, 0]), yaw])
