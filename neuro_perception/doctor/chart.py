"""What the examination finds, and the config that it arrives at."""

import json
import re
import shlex
from collections import defaultdict
from typing import Any, NamedTuple

from neuro_perception.nodes.config import CONFIG_VERSION
from neuro_perception.outputs import marked

OK, WARN, FAIL = "ok", "warn", "FAIL"
CONFIG_KIND = marked("a config from `doctor`", b"# From `neuro-perception doctor`")
_CHOICES = {  # That no recording can make for its user.
    "vehicle": "platform: car  # Or drone. With it, `replay` uses the launch file's preset.",
    "depth_completion": "model: free  # The default model is for non-commercial use only.",
}


class Finding(NamedTuple):
    """`FAIL` is for what will not work, and `WARN` for what will work less well."""

    level: str
    subject: str
    text: str
    remedy: str = ""


class Chart:
    def __init__(self) -> None:
        self.findings: list[Finding] = []
        self.config: dict[str, dict[str, Any]] = defaultdict(dict)  # By section.

    def add(self, level: str, subject: str, text: str, remedy: str = "") -> None:
        remedy = "\n".join(map(_plain, remedy.split("\n")))
        if (finding := Finding(level, subject, _plain(text), remedy)) not in self.findings:
            self.findings.append(finding)

    def config_text(self) -> str:
        """ROS parameter YAML."""
        lines = [
            "# From `neuro-perception doctor`. Start it with `neuro-perception run THIS_FILE`,",
            "# or with `ros2 launch neuro_perception car.launch.py config:=THIS_FILE`.",
        ]
        for section, values in self.config.items():
            lines += [f"/**/{section}:", "  ros__parameters:"]
            values = {"config_version": CONFIG_VERSION, **values}
            lines += [f"    {name}: {json.dumps(value)}" for name, value in values.items()]
            lines += [f"    # {_CHOICES[section]}"] if section in _CHOICES else []
        return "\n".join(lines) + "\n"


def _plain(text: str) -> str:
    """Names in a bag must not steer the terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", "?", text)


def mounting(parent: str, child: str) -> str:
    naming = "" if parent and child else "give the driver a frame_id, and "
    parent, child = (shlex.quote(each.lstrip("/") or "FRAME") for each in (parent, child))
    return (
        f"{naming}publish the mounting: ros2 run tf2_ros static_transform_publisher "
        f"--frame-id {parent} --child-frame-id {child} "
        "--x X --y Y --z Z --qx QX --qy QY --qz QZ --qw QW"
    )
