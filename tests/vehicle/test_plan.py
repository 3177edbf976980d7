import json
import re
from collections import Counter
from pathlib import Path

import pytest

from neuro_perception import InputError
from neuro_perception.nodes.config import WorkerConfig
from neuro_perception.vehicle.config import VehicleConfig
from neuro_perception.vehicle.description import ARGUMENTS, SECTIONS, Vehicle
from neuro_perception.vehicle.plan import plan

ROOT = Path(__file__).resolve().parents[2]
CLEAN = """\
/**/vehicle:
  ros__parameters:
    lidar: ouster
/**/depth_completion:
  ros__parameters:
    scale: 0.5
    guided: true
    obstacle_band: [-1.0, 2.0]
"""


@pytest.fixture
def planned(tmp_path):
    """Each process's remappings and parameters, by its full name."""

    def make(text=CLEAN, **arguments):
        (path := tmp_path / "vehicle.yaml").write_bytes(
            text if isinstance(text, bytes) else text.encode()
        )
        return {
            f"{each.namespace.rstrip('/')}/{each.executable}": dict(
                word.split(":=", 1) for word in each.arguments if ":=" in word
            )
            for each in plan(Vehicle(path, arguments))
        }

    return make


def test_arguments_win_over_the_file_and_the_file_over_presets(planned):
    depth = planned(platform="drone")["/depth_completion"]
    assert depth["points"] == "/ouster/points"
    assert depth["model"] == '"pruned"'
    assert depth["obstacle_band"] == "[-1.0, 2.0]"
    depth = planned(platform="drone", model="simulation", points="top", namespace="uav")
    assert depth["/uav/depth_completion"]["points"] == "/uav/top"
    assert depth["/uav/depth_completion"]["model"] == '"simulation"'


def test_every_preset_is_shipped_and_usable():
    names = set()
    for kind in ("platform", "lidar", "event_camera"):
        for name in VehicleConfig.describe()[kind].choices[1:]:
            names.add(name)
            assert plan(Vehicle(None, {kind: name})) != plan(Vehicle(None))
            assert f"`{name}`" in (ROOT / "docs/how-to/vehicle.md").read_text()
    assert names == {path.stem for path in (ROOT / "config/presets").iterdir()}


def test_each_camera_has_a_namespace_and_may_have_its_own_settings(planned):
    text = CLEAN + "/**/rear/depth_completion: {ros__parameters: {scale: 0.25}}"
    found = planned(text, camera_info="/cams/front/info,/cams/rear/info", events="/l/ev, /r/ev")
    front, rear, left, right = found.values()
    assert list(found)[1:3] == ["/rear/depth_completion", "/l/event_pipeline"]
    assert [each["scale"] for each in (front, rear)] == ["0.5", "0.25"]
    assert (rear["camera_info"], rear["odom"]) == ("/cams/rear/info", "/odom")
    assert (left["imu"], right["depth/image"]) == ("/l/imu", "/rear/depth/image")


def test_the_event_nodes_share_no_parameter_but_those_of_their_thread():
    names = Counter(
        name
        for node in ("event_ingest", "gesture", "motion")
        for kind in SECTIONS[node]
        for name in kind.describe()
    )
    assert {name for name in names if names[name] > 1} == set(WorkerConfig.describe())


def test_a_board_brings_the_pair_and_none_turns_a_sense_off(planned):
    found = planned(board="10.0.0.2:7970", backend="fpga", model="simulation", events="none")
    assert list(found) == ["/cpu_kernel", "/fpga_offload"]
    assert found["/cpu_kernel"]["scale"] == "0.5"
    assert found["/cpu_kernel"]["board_model"] == '"simulation"'  # Its licence matters.
    assert list(planned(points="none")) == ["/event_pipeline"]


@pytest.mark.parametrize(
    "data",
    [
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        ("---\n# Größe\n" + CLEAN).encode("cp1252"),
        CLEAN.replace("/**/", "").replace("ouster", "'Ouster'  # On top.").encode(),
        CLEAN.replace("true", "Yes").replace("0.5", "5e-1").replace("-1.0", "-1").encode(),
    ],
)
def test_configs_as_people_save_them(planned, data):
    assert planned(data) == planned()


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("scale", "sclae", "line 6: .* did you mean scale"),
        ("0.5", "0,5", "line 6: scale must be a number"),
        ("2.0]", "-2.0]", "line 8: obstacle_band must rise"),
        ("guided: true", "scale: 1", r"scale twice \(line 7"),
        ("guided: true", "config_version: 2", "line 7: config_version is 2"),
        ("lidar: ouster", "points: /a b", "line 3: points takes at most 1"),
        ("lidar: ouster", "image: a,b", "line 3: image must have one topic, or one for each"),
        ("lidar: ouster", "namespace: my-car", "line 3: namespace must be a ROS name"),
        ("  ros__parameters:\n    lidar", "  lidar", "line 2: expected a node's name"),
        ("    guided", "   guided", "line 7"),
        ("    guided", "\tguided", "line 7: YAML takes spaces, not tabs"),
        ("true", "\0", "line 7: it has a control character"),
    ],
)
def test_a_bad_config_is_refused_with_its_line(planned, old, new, cause):
    with pytest.raises(InputError, match=cause):
        planned(CLEAN.replace(old, new))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"backend": "fpga"}, "board:=HOST:PORT"),
        ({"board": "zcu104"}, "HOST:PORT"),
        ({"namspace": "a"}, "did you mean namespace"),
        ({"points": "none", "events": "none"}, "nothing is left"),
        ({"bag": "absent"}, "does not exist"),
    ],
)
def test_bad_arguments_are_refused(planned, arguments, cause):
    with pytest.raises(InputError, match=cause):
        planned(**arguments)


def test_a_misspelt_section_is_named_and_files_are_found_beside_the_config(tmp_path):
    (tmp_path / "camera.yaml").touch()
    text = (
        CLEAN + "    camera_file: camera.yaml\ngestures:\n  ros__parameters:\n    model: pruned\n"
    )
    (path := tmp_path / "vehicle.yaml").write_text(text)
    vehicle = Vehicle(path)
    assert "gestures is no node of ours; did you mean gesture?" in vehicle.remarks[0]
    assert vehicle.values("depth_completion", "/")["camera_file"] == str(tmp_path / "camera.yaml")


def section(name, line):
    return f"{name}:\n  ros__parameters:\n    {line}\n"


def test_a_second_document_is_applied(tmp_path):
    (path := tmp_path / "a.yaml").write_text(f"{CLEAN}---\n" + section("/**", "scale: 0.25"))
    vehicle = Vehicle(path)
    assert (vehicle.values("depth_completion", "/")["scale"], vehicle.remarks) == (0.25, [])


@pytest.mark.parametrize(
    ("name", "line", "words"),
    [
        ("/depth_completion", "scale: 0.5", "reaches no node.*mean /robot/front/depth_c"),
        ("/robot/vehicle", "lidar: ouster", "reaches no node.*mean /vehicle"),
        ("/rover/*", "scale: 0.5", r"/rover/\* reaches no node"),
        ("/**", "scael: 0.5", "the parameter scael; did you mean scale"),
        ("/robot/rear/*", "flip_x: true", "the parameter flip_x"),
        ("/planner", "speed: 2", "planner is no node of ours$"),
        ("/robot/rear/depth_completion", "scale: 0.5", ""),
        ("/**", "use_sim_time: true", ""),
    ],
)
def test_a_setting_that_reaches_no_node_is_named_by_its_line(tmp_path, name, line, words):
    own = section("/**/vehicle", "namespace: robot\n    camera_info: /front/info, /rear/info")
    (path := tmp_path / "a.yaml").write_text(own + section(name, line))
    remarks = Vehicle(path).remarks
    assert len(remarks) == bool(words)
    assert all(re.search(f"line 7: .*{words}", remark) for remark in remarks)


def test_the_shipped_parameter_files_are_configs_too():
    for name in ("depth_completion", "events", "offload"):
        assert len(plan(Vehicle(ROOT / f"config/{name}.yaml"))) == 2


def test_the_manual_lists_every_argument():
    section = (
        (ROOT / "docs/how-to/vehicle.md").read_text().split("## Arguments\n")[1].split("\n## ")[0]
    )
    assert re.findall(r"^\| `.*", section, re.MULTILINE) == [
        f"| `{name}` | `{json.dumps(each.default)}` | {each.description} |"
        for name, (_, each) in ARGUMENTS.items()
    ]


def test_overrides_of_the_quality_of_service_reach_the_node_or_are_refused(tmp_path):
    path = tmp_path / "vehicle.yaml"
    text = "depth_completion: {ros__parameters: {qos_overrides: {/points: {subscription: {%s}}}}}"
    path.write_text(text % "reliability: best_effort, depth: 3")
    arguments = plan(Vehicle(path, {}))[0].arguments
    assert 'qos_overrides./points.subscription.reliability:="best_effort"' in arguments
    assert "qos_overrides./points.subscription.depth:=3" in arguments
    path.write_text(text % "reliability: sometimes")
    with pytest.raises(InputError, match=r"line 1: .* must be reliable or best_effort"):
        plan(Vehicle(path, {}))


@pytest.mark.parametrize(
    ("namespace", "right"),
    [("", "/fleet/a1"), ("front", "/fleet/a1/front"), ("a1", "/fleet/a1"), ("/b2", "/b2")],
)
def test_a_namespace_lies_within_a_pushed_one_but_never_twice(namespace, right):
    assert VehicleConfig(namespace=namespace).pushed_into("/fleet/a1") == right
