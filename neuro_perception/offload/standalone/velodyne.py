"""A Velodyne's data packets, gathered into sweeps."""

import math
import struct
from pathlib import Path
from typing import Any

import numpy as np
import velodyne_decoder
import yaml

from neuro_perception.errors import InputError
from neuro_perception.files import read_yaml
from neuro_perception.offload.standalone.config import VELODYNES, StandaloneConfig
from neuro_perception.sensors.sweep import Sweep
from neuro_perception.sensors.transforms import Matrix

PAUSE_S = 0.25  # Under the decoder's own 0.3, after which it would hand over half a sweep.
_PACKET = struct.Struct("<" + "HH96x" * 12 + "6x")  # Each block's bank of lasers, and azimuth.
_UPPER, _LOWER = 0xEEFF, 0xDDFF
_FULL_TURN = 36000


class SweepDecoder:
    """Cuts each turn behind the camera, so that no seam is in view."""

    def __init__(self, config: StandaloneConfig, lidar_to_camera: Matrix) -> None:
        self._name, (model, lasers) = config.velodyne, VELODYNES[config.velodyne]
        self._banks = {_UPPER, _LOWER} if lasers > 32 else {_UPPER}
        x, y, _ = lidar_to_camera[2, :3]  # The optical axis. A Velodyne's azimuth runs clockwise.
        self._config = velodyne_decoder.Config(
            model=getattr(velodyne_decoder.Model, model),
            calibration=_read_lasers(Path(config.lasers), lasers) if config.lasers else None,
            cut_angle=(math.degrees(math.atan2(-y, x)) + 180) % 360,
        )
        self._decoder: Any = None
        self._is_whole, self._last_s = False, -math.inf

    def add(self, packet: bytes, arrival_s: float, stamp_ns: int) -> Sweep | None:
        """The sweep that this packet ends, if any. Raises `InputError` for a foreign packet."""
        self._check(packet)
        if arrival_s - self._last_s > PAUSE_S:
            self._decoder, self._is_whole = velodyne_decoder.StreamDecoder(self._config), False
        self._last_s = arrival_s
        try:
            found = self._decoder.decode(arrival_s, packet)
        except RuntimeError as error:
            raise InputError(f"the packets are not a {self._name}'s: {error}") from error
        if found is None:
            return None
        was_whole, self._is_whole = self._is_whole, True  # The first began in mid-turn.
        points = np.ascontiguousarray(found[1][:, :3], np.float32)
        return Sweep(points, stamp_ns) if was_whole else None

    def _check(self, packet: bytes) -> None:
        if len(packet) != _PACKET.size:
            raise InputError(f"a packet is not of {_PACKET.size} bytes, as a Velodyne's data is")
        fields = _PACKET.unpack(packet)
        if set(fields[::2]) != self._banks or max(fields[1::2]) >= _FULL_TURN:
            raise InputError(f"a packet is damaged, or not a {self._name}'s")


def _read_lasers(path: Path, count: int) -> Any:
    """The decoder checks no index, so a short table would have it read beyond its end."""
    try:
        table = read_yaml(path)
        lasers = [_numbers(laser) for laser in table["lasers"]]
        if sorted(laser["laser_id"] for laser in lasers) != list(range(count)):
            raise InputError(f"it must have lasers 0 to {count - 1}, each once")
        resolution = float(table.get("distance_resolution", 0.002))
        if not 0 < resolution < 1:
            raise InputError(f"its distance_resolution is {resolution} m")
        plain = {"num_lasers": count, "distance_resolution": resolution, "lasers": lasers}
        return velodyne_decoder.Calibration.from_string(yaml.safe_dump(plain))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except (AttributeError, LookupError, RuntimeError, TypeError, ValueError) as error:
        raise InputError(
            f"{path} is not a Velodyne calibration in ROS's YAML, with a laser_id, rot_correction "
            "and vert_correction for each of its lasers"
        ) from error


def _numbers(laser: dict[str, str]) -> dict[str, float]:
    numbers: dict[str, float] = {"laser_id": int(laser["laser_id"])}
    for name, text in laser.items():
        if "correction" in name and not name.endswith("available"):
            try:
                number = float(text)
            except ValueError:
                number = math.nan
            if not math.isfinite(number):
                raise InputError(f"laser {laser['laser_id']}'s {name} is {text!r}, not a number")
            numbers[str(name)] = number
    return numbers
