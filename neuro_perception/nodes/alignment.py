"""The calibration check inside the depth node."""

from rclpy.node import Node
from sensor_msgs.msg import Image

from neuro_perception.depth.alignment.monitor import AlignmentMonitor
from neuro_perception.depth.alignment.verdict import AXES
from neuro_perception.depth.completion.config import DepthConfig
from neuro_perception.depth.sync.registration import registered
from neuro_perception.nodes.common.outputs import LATCHED, header_of, image_message
from neuro_perception.nodes.problems import Level, Problem, ProblemBoard, cause_of
from neuro_perception.runtime.ordered_pool import OrderedPool
from neuro_perception.sensors.camera import Camera
from neuro_perception.sensors.picture import Picture
from neuro_perception.sensors.sweep import Sweep
from neuro_perception.sensors.transforms import Matrix


class AlignmentWatch:
    """Works on a thread of its own: one frame takes it longer than several sweeps."""

    def __init__(self, node: Node, board: ProblemBoard) -> None:
        self._board = board
        self._overlays = node.create_publisher(Image, "depth/overlay", LATCHED)
        self._worker = OrderedPool()
        self._monitor: AlignmentMonitor | None = None

    def close(self) -> None:
        self._worker.stop()

    def offer(
        self,
        sweep: Sweep,
        picture: Picture | None,
        camera: Camera,
        transform: Matrix,
        config: DepthConfig,
        period_s: float,
    ) -> Matrix:
        """Check the frame if one is due. Returns `transform` as the check would mend it."""
        monitor = self._monitor
        if not (monitor and monitor.is_of(config, camera, transform)):
            # This sweep is not checked, so that a camera which never rests costs nothing.
            self._monitor = AlignmentMonitor(config, camera, transform) if picture else None
            return transform
        if picture and monitor.takes(sweep.stamp_ns, period_s):
            self._worker.submit(lambda _: self._examine(monitor, sweep, picture, camera, config))
        return monitor.correction @ transform

    def report(self, is_correcting: bool) -> dict[str, str]:
        """Put a misalignment on the board, and return the values for the diagnostics."""
        verdict = monitor.verdict if (monitor := self._monitor) else None
        status = verdict.status if verdict else "unknown"
        if verdict and status == "misaligned":
            is_corrected = is_correcting and monitor and monitor.correction is verdict.correction
            advice = "the projection is corrected" if is_corrected else "calibrate them again"
            text = f"the LiDAR and the camera are misaligned, {verdict.reason}: {advice}"
            self._board.mention("alignment", Problem(Level.WARN, text))
        errors = verdict.error_deg if verdict and status != "unknown" else (float("nan"),) * 3
        return {
            "alignment": status,
            "alignment_reason": verdict.reason if verdict else "cannot tell: no frame checked yet",
            **{
                f"{axis}_error_deg": f"{error:.2f}"
                for axis, error in zip(AXES, errors, strict=True)
            },
        }

    def _examine(
        self,
        monitor: AlignmentMonitor,
        sweep: Sweep,
        picture: Picture,
        camera: Camera,
        config: DepthConfig,
    ) -> None:
        try:
            overlay = monitor.examine(sweep.points, registered(picture, camera, config.image))
            header = header_of(sweep.stamp_ns, camera.frame_id)
            self._overlays.publish(image_message(header, overlay, "rgb8"))
        except Exception as error:  # One frame must never end the thread.
            text = f"no calibration check from an image: {cause_of(error)}"
            self._board.mention("check", Problem(Level.WARN, text))
