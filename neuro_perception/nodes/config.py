"""Settings of the nodes, beside those of their pipelines. Each field is a ROS parameter."""

import array
import re
import sys
from dataclasses import dataclass

from neuro_perception.depth.completion.config import DepthConfig
from neuro_perception.depth.sync.synchroniser import GivenRig
from neuro_perception.errors import InputError, about
from neuro_perception.messages.image import ENCODINGS
from neuro_perception.nodes.events.placement import chosen_cores
from neuro_perception.nodes.rviz_view import VIEWS
from neuro_perception.offload.link.config import FallbackConfig, LinkConfig
from neuro_perception.recordings.config import AUTO, EVENT_ENCODINGS, TIME_UNITS, EventFileConfig
from neuro_perception.sensors.calibration_files import load_camera
from neuro_perception.sensors.events import MAX_SENSOR_SIDE
from neuro_perception.sensors.transforms import Matrix, transform_matrix
from neuro_perception.settings import Settings, setting

CONFIG_VERSION = 1
ROS_NAME = re.compile(r"/?[A-Za-z_]\w*(/[A-Za-z_]\w*)*", re.ASCII)


@dataclass(frozen=True, kw_only=True)
class Versioned(Settings):
    config_version: int = setting(CONFIG_VERSION, "Format of the parameter file.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.config_version != CONFIG_VERSION:
            raise InputError(
                f"config_version is {self.config_version}, "
                f"but this release reads only version {CONFIG_VERSION}"
            )


@dataclass(frozen=True, kw_only=True)
class WorkerConfig(Versioned):
    """When and where a node's thread works on events."""

    batch_period_s: float = setting(
        0.01, "Packets are taken this often; more often costs more CPU.", limits=(0.001, 0.04)
    )
    max_delay_s: float = setting(
        0.05,
        "A flood is shed so that it waits no longer than this; 0 for never.",
        limits=(0.0, 10.0),
    )
    cores: str = setting("", "Cores to work on: big, little or a list like 0,4-7; empty for any.")
    priority: int = setting(
        0, "1 to 99 for real-time scheduling; under 0 to give way to others.", limits=(-19, 99)
    )

    def __post_init__(self) -> None:
        given: object = self.cores
        if isinstance(given, int | list | array.array):  # ROS reads 3 and [2, 3] as numbers.
            cores = [given] if isinstance(given, int) else given
            object.__setattr__(self, "cores", ",".join(map(str, cores)))
        super().__post_init__()
        chosen_cores(self.cores)

    @property
    def allowed_delay_s(self) -> float:
        """`max_delay_s`, lengthened so that a long wait for the next batch alone sheds nothing."""
        longer_s = max(self.batch_period_s - WorkerConfig.batch_period_s, 0)
        return self.max_delay_s and self.max_delay_s + 2 * longer_s  # Thinning starts at half.


@dataclass(frozen=True, kw_only=True)
class EventNodeConfig(WorkerConfig):
    """Where `event_ingest` takes events from, and how often it sends them on."""

    file: str = setting("", "A file or bag to replay; empty to listen to the events topic.")
    file_stream: str = setting("", "Which of its event streams, if it has several.")
    file_speed: float = setting(1.0, "Playback speed factor; 0 for no waiting.", limits=(0.0, 1e3))
    file_loop: bool = setting(False, "Start again at its end.")
    file_sensor_size: tuple[int, int] = setting(
        (0, 0), "Width and height, for a file that gives none.", limits=(0, MAX_SENSOR_SIDE)
    )
    file_encoding: str = setting(
        AUTO, "For a file whose header names none.", choices=EVENT_ENCODINGS
    )
    file_time_unit: str = setting(AUTO, "Of a text, NumPy or HDF5 file.", choices=TIME_UNITS)
    file_columns: str = setting("", "Such a file's columns in their order, as in x,y,t,p.")
    frame_id: str = setting("", "Frame of the outputs; empty for the driver's, or event_camera.")
    preview_hz: float = setting(15.0, "Rate of the preview image.", limits=(0.1, 100.0))

    def sensor_size(self) -> tuple[int, int] | None:
        return self.file_sensor_size if any(self.file_sensor_size) else None

    def event_files(self) -> EventFileConfig:
        given = {name: getattr(self, f"file_{name}") for name in EventFileConfig.describe()}
        return EventFileConfig(**given)


@dataclass(frozen=True, kw_only=True)
class DepthNodeConfig(Versioned):
    """Where `depth_completion` takes calibration from, and how it sends depth."""

    encoding: str = setting(
        "32FC1", "Depth in metres (32FC1) or millimetres (16UC1).", choices=ENCODINGS
    )
    camera_file: str = setting("", "Camera YAML; empty to use CameraInfo.")
    camera_frame: str = setting("", "The camera's optical frame; empty for its calibration's own.")
    lidar_to_camera: tuple[float, ...] = setting(
        (0.0,) * 7,
        "x, y, z (m), qx, qy, qz, qw of the LiDAR in the optical frame; all 0 to use TF.",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        self.given_transform()

    def given(self) -> GivenRig:
        """Raises `InputError` for a camera file that is unusable."""
        camera = load_camera(self.camera_file) if self.camera_file else None
        return GivenRig(camera, self.camera_frame, self.given_transform())

    def given_transform(self) -> Matrix | None:
        """`lidar_to_camera` as a matrix, or None where TF is to supply it."""
        if not any(self.lidar_to_camera):
            return None
        with about("lidar_to_camera"):
            return transform_matrix(self.lidar_to_camera[:3], self.lidar_to_camera[3:])


@dataclass(frozen=True, kw_only=True)
class KernelNodeConfig(FallbackConfig, DepthNodeConfig):
    """What `cpu_kernel` asks of the board."""

    board_model: str = setting("", "The board's model, named as for model; empty for the default.")
    in_flight: int = setting(2, "Sweeps that may be under way at one time.", limits=(1, 4))


@dataclass(frozen=True, kw_only=True)
class KernelDepthConfig(DepthConfig):
    """`cpu_kernel`'s pipeline, whose own model serves only when the board does not."""

    model: str = setting("pruned", "The model to fall back on: a file, or a shipped one's name.")


@dataclass(frozen=True, kw_only=True)
class OffloadNodeConfig(LinkConfig, Versioned):
    """Which board `fpga_offload` talks to."""


@dataclass(frozen=True, kw_only=True)
class PlayerConfig(Versioned):
    """What `bag_player` plays, and how."""

    file: str = setting("", "The bag.")
    loop: bool = setting(False, "Play the bag again at its end.")
    rate: float = setting(1.0, "Playback speed factor.", limits=(0.01, 100.0))
    delay_s: float = setting(4.0, "Time for the nodes to start first.", limits=(0.0, 600.0))


@dataclass(frozen=True, kw_only=True)
class ViewerConfig(Settings):
    """What `viewer` has RViz show."""

    view: str = setting("all", "One of the views in config/rviz.", choices=VIEWS)
    fixed_frame: str = setting("", "The frame to draw in; empty for base_link, or the LiDAR's.")
    wait_s: float = setting(15.0, "Longest wait for the first depth.", limits=(0.0, 600.0))


def node_command(name: str) -> tuple[str, ...]:
    """What starts one of the executables without colcon."""
    return sys.executable, "-m", f"neuro_perception.nodes.{name}"


QOS_OVERRIDES = "qos_overrides"
_QOS_CHOICES = {
    "reliability": ("reliable", "best_effort", "system_default"),
    "durability": ("volatile", "transient_local", "system_default"),
    "history": ("keep_last", "keep_all", "system_default"),
}


def checked_qos_override(name: str, value: object) -> str | int:
    """The value of `qos_overrides.TOPIC.publisher.POLICY`, or of a subscription's."""
    policy, text = name.rpartition(".")[2], str(value)
    if policy == "depth":
        if not (re.fullmatch(r"[0-9]{1,6}", text) and int(text)):
            raise InputError(f"{name} must be 1 to 999,999, not {text[:40]}")
        return int(text)
    if policy not in _QOS_CHOICES:
        raise InputError(f"{name} names no policy of {', '.join(_QOS_CHOICES)} or depth")
    if text.lower() not in _QOS_CHOICES[policy]:
        raise InputError(f"{name} must be {' or '.join(_QOS_CHOICES[policy])}, not {text[:40]}")
    return text.lower()
