"""The vehicle's poses from TF, for a rig that has no odometry topic."""

from neuro_perception.sensors.odometry import Pose
from neuro_perception.sensors.transforms import TransformTree, quaternion_of

_HISTORY_NS = 1_000_000_000


class TfPoses:
    """Follows one moving link that carries both the LiDAR and the camera."""

    def __init__(self, tree: TransformTree) -> None:
        self._tree = tree
        self._link: tuple[str, str] | None = None
        self._given_ns = 0

    def choose(self, lidar_frame: str, camera_frame: str) -> tuple[str, str] | None:
        """Returns its parent and child, if any. `odom` is continuous, where `map` may jump."""
        links, of_camera = (self._tree.moving_links(each) for each in (lidar_frame, camera_frame))
        links = [link for link in links if link in of_camera] or (links if not of_camera else [])
        link = min(links, key=lambda link: "odom" not in link[0].lower(), default=None)
        if link != self._link:
            self._link, self._given_ns = link, 0
        return link

    def forget(self) -> None:
        self._link = None

    def take(self) -> list[Pose]:
        """Those that are new."""
        if not self._link:
            return []
        samples = self._tree.samples(self._link[1], self._given_ns, _HISTORY_NS)
        self._given_ns = samples[-1][0] if samples else self._given_ns
        return [
            Pose(stamp_ns, *self._link, tuple(pose[:3, 3]), tuple(quaternion_of(pose)))
            for stamp_ns, pose in samples
        ]
