"""A machine's own power sensor: RAPL on x86, the INA chips of a Jetson, or a Pi 5's PMIC."""

import re
import shutil
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

SYSFS = Path("/sys/class")
_WHOLE_BOARD = "VDD_IN"  # A rail that feeds all the others.


class Sensor(NamedTuple):
    """`watts` gives the power now, or its mean since the call before."""

    name: str
    watts: Callable[[], float]


def find_sensor() -> Sensor | str:
    """The first that can be read, or why there is none."""
    cause = "this machine has no power sensor (RAPL, INA or a Pi 5's PMIC)"
    for find in (_rapl, _ina, _pmic):
        try:
            if sensor := find():
                sensor.watts()
                return sensor
        except PermissionError as error:
            cause = f"only root may read {error.filename}"
        except (OSError, ValueError, subprocess.SubprocessError) as error:
            cause = f"the power sensor cannot be read: {error}"
    return cause


def _number(path: Path) -> int:
    return int(path.read_text())


def _rapl() -> Sensor | None:
    zones = sorted(SYSFS.glob("powercap/intel-rapl:*/name"))
    packages = [path.parent for path in zones if path.read_text().startswith("package")]
    wraps = [_number(each / "max_energy_range_uj") for each in packages]

    def reading() -> tuple[float, list[int]]:
        return time.monotonic(), [_number(each / "energy_uj") for each in packages]

    last = reading()

    def watts() -> float:
        nonlocal last
        (then, before), last = last, reading()
        used = sum(
            (now - old) % wrap for now, old, wrap in zip(last[1], before, wraps, strict=True)
        )
        return used / 1e6 / max(last[0] - then, 1e-9)

    return Sensor("RAPL, the processor's package", watts) if packages else None


def _ina() -> Sensor | None:
    rails: dict[str, tuple[Path, Path]] = {}
    for name in sorted(SYSFS.glob("hwmon/*/name")):
        currents = name.parent.glob("curr*_input") if name.read_text().startswith("ina") else ()
        for current in sorted(currents):
            channel = current.name.removeprefix("curr").removesuffix("_input")
            label = name.with_name(f"in{channel}_label")
            if int(channel) <= 3:  # An INA3221's fourth is the sum of the others.
                key = (
                    label.read_text().strip() if label.exists() else f"{name.parent.name}/{channel}"
                )
                rails[key] = name.with_name(f"in{channel}_input"), current
    rails = {_WHOLE_BOARD: rails[_WHOLE_BOARD]} if _WHOLE_BOARD in rails else rails

    def watts() -> float:
        return sum(_number(volts) * _number(amps) for volts, amps in rails.values()) / 1e6

    return Sensor("INA, " + " + ".join(rails), watts) if rails else None


def _pmic() -> Sensor | None:
    if not (program := shutil.which("vcgencmd")):
        return None

    def watts() -> float:
        command = [program, "pmic_read_adc"]
        text = subprocess.run(command, capture_output=True, text=True, timeout=5, check=True).stdout
        amps, volts = (
            dict(re.findall(rf"(\w+)_{unit} \w+\(\d+\)=([\d.]+)", text)) for unit in "AV"
        )
        if not amps.keys() & volts.keys():
            raise ValueError("vcgencmd reports no rails, as on a Pi before the 5")
        return sum(float(amps[rail]) * float(volts[rail]) for rail in amps.keys() & volts.keys())

    return Sensor("the PMIC's rails", watts)
