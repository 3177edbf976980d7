"""The power sensors' files as the kernel's drivers write them."""

import json

import pytest

from neuro_perception.benchmark import power, power_sensors
from neuro_perception.cli.main import main


@pytest.fixture
def sysfs(tmp_path, monkeypatch):
    monkeypatch.setattr(power_sensors, "SYSFS", tmp_path)
    monkeypatch.setenv("PATH", str(tmp_path))

    def write(folder, **files):
        (tmp_path / folder).mkdir(parents=True, exist_ok=True)
        for name, value in files.items():
            (tmp_path / folder / name).write_text(f"{value}\n")

    return write


def test_rapl_adds_the_packages_and_crosses_a_wrap(sysfs, monkeypatch):
    clock = iter([0.0, 1.0, 3.0])
    monkeypatch.setattr(power_sensors.time, "monotonic", lambda: next(clock))
    for zone, name in (("0", "package-0"), ("1", "package-1"), ("0:0", "core")):
        sysfs(
            f"powercap/intel-rapl:{zone}", name=name, energy_uj=9_000_000, max_energy_range_uj=10**7
        )
    sensor = power_sensors.find_sensor()
    for zone, now in (("0", 2_000_000), ("1", 9_500_000), ("0:0", 9_900_000)):
        sysfs(f"powercap/intel-rapl:{zone}", energy_uj=now)
    assert sensor.watts() == pytest.approx(3.5 / 2)


@pytest.mark.parametrize(("first", "watts"), [("VDD_IN", 5.0), ("VDD_GPU_SOC", 6.0)])
def test_a_jetsons_rails_are_not_counted_twice(sysfs, first, watts):
    sysfs("hwmon/hwmon0", name="pwmfan", curr1_input=7)
    rails = {"in1_label": first, "in1_input": 5000, "curr1_input": 1000, "curr4_input": 1200}
    sysfs(
        "hwmon/hwmon1",
        name="ina3221",
        in2_label="VDD_SOC",
        in2_input=5000,
        curr2_input=200,
        **rails,
    )
    assert power_sensors.find_sensor().watts() == watts


def test_a_pi_5s_rails_are_paired(sysfs, tmp_path):
    lines = " VDD_CORE_A current(7)=2.50000000A", "  3V3_SYS_A current(1)=0.10000000A"
    lines += (
        "  3V3_SYS_V volt(9)=3.30000000V",
        " VDD_CORE_V volt(15)=0.80000000V",
        "    EXT5V_V volt(24)=5.1V",
    )
    (tmp_path / "vcgencmd").write_text(
        "#!/bin/sh\n" + "".join(f"echo '{line}'\n" for line in lines)
    )
    (tmp_path / "vcgencmd").chmod(0o755)
    assert power_sensors.find_sensor().watts() == pytest.approx(2.33)


def test_no_sensor_and_a_broken_one_are_named(sysfs, capsys):
    assert main(["bench", "power"]) == 0
    assert "not measured: this machine has no power sensor" in capsys.readouterr().out
    sysfs("hwmon/hwmon1", name="ina226", in1_input="", curr1_input=1)
    assert "cannot be read" in power_sensors.find_sensor()


def test_the_idle_power_is_taken_off(monkeypatch, capsys):
    paced, levels, now = power._paced, iter([2.0, 2.5, 2.25] * 2), []

    def at_the_next_level(*given):
        now.append(next(levels))
        return paced(*given)[0], 10.0

    monkeypatch.setattr(power, "SECONDS", 0.1)
    monkeypatch.setattr(power, "_paced", at_the_next_level)
    monkeypatch.setattr(
        power, "find_sensor", lambda: power_sensors.Sensor("a meter", lambda: now[-1])
    )
    assert main(["bench", "power", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert (result["idle_watts"], result["joules_a_sweep"], result["gesture_watts"]) == (
        2,
        0.05,
        0.25,
    )
    assert main(["bench", "power"]) == 0 and "0.050 J a sweep" in capsys.readouterr().out
