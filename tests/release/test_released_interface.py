"""What was written against a release, or stored with it, keeps working.

The files beside this one came from release cde6b0a, and are never regenerated. The model files of
that release are opened in tests/runtime and tests/spiking too.
"""

import argparse
import functools
import inspect
import json
from pathlib import Path

import pytest
import yaml
from outputs import read_outputs

import neuro_perception
from neuro_perception.cli.main import _parser, main
from neuro_perception.messages.results import TOPICS
from neuro_perception.notes import Notes
from neuro_perception.recordings.bags.bag import Bag
from neuro_perception.replay.output_bag import typestore
from neuro_perception.runtime.model_file import load_model
from neuro_perception.vehicle.description import ARGUMENTS, SECTIONS, Vehicle
from neuro_perception.vehicle.plan import plan

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
RELEASED = yaml.safe_load((HERE / "interface.yaml").read_text())


def parser_of(command):
    parser = _parser()
    for word in command.split():
        [commands] = (a for a in parser._actions if isinstance(a, argparse._SubParsersAction))
        parser = commands.choices[word]
    return parser


@pytest.mark.parametrize(("name", "parameters"), RELEASED["python"].items())
def test_python_names_and_their_parameters(name, parameters):
    assert name.partition(".")[0] in neuro_perception.__all__
    found = functools.reduce(getattr, name.split("."), neuro_perception)
    if released := parameters.split():
        now = inspect.signature(found).parameters
        in_order = [each.name for each in now.values() if each.kind != each.KEYWORD_ONLY]
        assert set(released) <= set(now) and in_order[: len(released)] in ([], released)
        assert all(now[each].default != inspect.Parameter.empty for each in now.keys() - released)


@pytest.mark.parametrize(("command", "flags"), RELEASED["flags"].items())
def test_help_lists_every_flag(command, flags):
    listed = parser_of(command).format_help().replace(",", " ").split()
    assert set(flags.split()) <= set(listed)


def test_parameters_arguments_executables_and_files():
    for node, names in RELEASED["parameters"].items():
        assert set(names.split()) <= {name for kind in SECTIONS[node] for name in kind.describe()}
    assert set(RELEASED["arguments"].split()) <= set(ARGUMENTS)
    for name in RELEASED["executables"].split():
        assert name in (ROOT / "CMakeLists.txt").read_text().replace(")", " ").split()
        assert "def main(" in (ROOT / f"neuro_perception/nodes/{name}.py").read_text()
    assert [name for name in RELEASED["files"].split() if not (ROOT / name).is_file()] == []


def test_topics_and_message_fields():
    """The nodes publish what `TOPICS` lists; tests/vehicle hears each of them."""
    now = {topic: kind.replace("/msg/", "/") for topic, kind in TOPICS.items()}
    assert RELEASED["outputs"].items() <= now.items()
    for name, fields in RELEASED["messages"].items():
        lines = (ROOT / f"msg/{name}.msg").read_text().splitlines()
        words = [line.partition("#")[0].split() for line in lines]
        assert ", ".join(" ".join(each) for each in words if each) == fields


@pytest.mark.parametrize("name", ["runtime/model_v1", "spiking/spiking_v1"])
def test_its_models_open(name):
    assert load_model(HERE.parent / f"{name}.safetensors").processing_version >= 1


def test_its_config_starts_the_nodes():
    vehicle = Vehicle(HERE / "vehicle.yaml")
    depth, events = plan(vehicle)
    assert not vehicle.remarks
    assert {"points:=/lidar/points", "scale:=0.59", "odom:=none"} <= set(depth.arguments)
    assert "events:=/event_camera/events" in events.arguments


def test_its_output_bag_opens_whole_with_todays_messages(capsys):
    by_its_own_definitions = read_outputs(HERE)
    assert {"/gesture", "/motion/objects", "/depth/image"} <= by_its_own_definitions.keys()
    with Bag(HERE / "outputs.mcap", notes := Notes()) as bag:
        for topic, expected in by_its_own_definitions.items():
            found = [typestore().deserialize_cdr(r.data, r.type) for r in bag.records({topic})]
            assert list(map(repr, found)) == list(map(repr, expected))
    assert main(["info", str(HERE / "outputs.mcap"), "--json"]) == 0 and not notes.messages
    counts = {
        row["name"]: row["messages"] for row in json.loads(capsys.readouterr().out)["streams"]
    }
    assert counts == {topic: len(each) for topic, each in by_its_own_definitions.items()}
