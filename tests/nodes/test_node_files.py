"""The config files and the manual say what the code does."""

import json
import re
import xml.etree.ElementTree as ElementTree
from pathlib import Path

import pytest
import yaml

from neuro_perception.depth.completion.config import DepthConfig
from neuro_perception.depth.config import ObstacleConfig, SyncConfig
from neuro_perception.events.filter.config import IngestConfig
from neuro_perception.events.gestures.recogniser import GestureConfig
from neuro_perception.events.motion.detector import MotionConfig
from neuro_perception.nodes.config import (
    DepthNodeConfig,
    EventNodeConfig,
    KernelDepthConfig,
    KernelNodeConfig,
    OffloadNodeConfig,
)

ROOT = Path(__file__).resolve().parents[2]
CONFIG = ROOT / "config"
AROUND = SyncConfig.describe() | ObstacleConfig.describe()
FIELDS = {
    "depth_completion": DepthNodeConfig.describe() | DepthConfig.describe() | AROUND,
    "event_ingest": EventNodeConfig.describe() | IngestConfig.describe(),
    "gesture": GestureConfig.describe(),
    "motion": MotionConfig.describe(),
    "cpu_kernel": KernelNodeConfig.describe() | KernelDepthConfig.describe() | AROUND,
    "fpga_offload": OffloadNodeConfig.describe(),
}
PAGES = {
    "depth_completion": "docs/reference/depth-node.md",
    "event_ingest": "docs/reference/event-ingest.md",
    "gesture": "docs/reference/gesture-node.md",
    "motion": "docs/reference/motion-node.md",
}
FILES = {
    "depth_completion.yaml": ["depth_completion"],
    "events.yaml": ["event_ingest", "gesture", "motion"],
    "offload.yaml": ["fpga_offload", "cpu_kernel"],
}


def manual_section(title, node="depth_completion"):
    return (ROOT / PAGES[node]).read_text().split(f"## {title}\n")[1].split("\n## ")[0]


def table_row(name, field):
    values = ", ".join(field.choices) or " to ".join(map(str, field.limits or ()))
    return f"| `{name}` | `{json.dumps(field.default)}` | {values} | {field.description} |"


@pytest.mark.parametrize("node", PAGES)
def test_the_manual_lists_every_parameter(node):
    rows = re.findall(r"^\| `.*", manual_section("Parameters", node), re.MULTILINE)
    assert rows == [table_row(name, field) for name, field in FIELDS[node].items()]


def test_the_manual_lists_what_the_offload_pair_adds_to_the_depth_node():
    section = (
        (ROOT / "docs/how-to/offload.md").read_text().split("## Parameters\n")[1].split("\n## ")[0]
    )
    added = FIELDS["cpu_kernel"] | FIELDS["fpga_offload"]
    rows = [table_row(n, f) for n, f in added.items() if f != FIELDS["depth_completion"].get(n)]
    assert re.findall(r"^\| `.*", section, re.MULTILINE) == rows


def section_of(node):
    lines = [
        f"    # {field.description}\n    {name}: {json.dumps(field.default)}\n"
        for name, field in FIELDS[node].items()
    ]
    return f"/**/{node}:\n  ros__parameters:\n" + "".join(lines)


@pytest.mark.parametrize("name", FILES)
def test_the_parameter_file_holds_every_default_and_description(name):
    text = (CONFIG / name).read_text()
    assert text[text.index("/**/") :] == "".join(map(section_of, FILES[name]))


def test_the_two_fast_dds_profiles_differ_only_in_their_interfaces():
    open_, local = (
        ElementTree.canonicalize(from_file=CONFIG / name, strip_text=True)
        for name in ("fastdds.xml", "fastdds_localhost.xml")
    )
    loopback = "<interfaceWhiteList><address>127.0.0.1</address></interfaceWhiteList>"
    assert loopback in local
    assert local.replace(loopback, "") == open_


def test_rviz_and_the_manual_name_the_running_nodes_topics_and_figures(vehicle, tmp_path):
    edited = tmp_path / "parameters.yaml"
    text = (CONFIG / "depth_completion.yaml").read_text()
    edited.write_text(text.replace("threads: 1", "threads: 2"))
    vehicle.start_all("--params-file", str(edited))
    assert vehicle.parameter("threads") == 2
    assert set(re.findall(r"`(\w+)`", manual_section("Diagnostics"))) >= set(vehicle.values())

    rviz = yaml.safe_load((CONFIG / "rviz/depth.rviz").read_text())
    shown = {
        display["Topic"]["Value"]: ["sensor_msgs/msg/" + display["Class"].split("/")[1]]
        for display in rviz["Visualization Manager"]["Displays"]
        if "Topic" in display
    }
    documented = re.findall(r"^\| `(\S+)` \| `(sensor_msgs)/(\w+)`", manual_section("Topics"), re.M)
    named = {topic: [f"{package}/msg/{name}"] for topic, package, name in documented}
    assert len(shown) == 4
    assert shown.items() <= named.items()

    def nodes_sensor_topics():
        who = "depth_completion", vehicle.namespace
        topics = vehicle.node.get_publisher_names_and_types_by_node(*who)
        topics += vehicle.node.get_subscriber_names_and_types_by_node(*who)
        prefix = vehicle.namespace + "/"
        return {name.removeprefix(prefix): kind for name, kind in topics if "sensor_" in kind[0]}

    vehicle.wait_for(lambda: nodes_sensor_topics() == named, "the topics of the manual")
