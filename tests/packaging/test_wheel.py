"""The pip package, built by way of its sdist and used outside the checkout."""

import importlib.metadata
import json
import site
import subprocess
import sys
import xml.etree.ElementTree as ElementTree
from pathlib import Path

import pytest
from commands import run
from packaging.requirements import Requirement

from neuro_perception import __version__

INFERENCE = """
import importlib.util, json, numpy
from neuro_perception.depth.completion.completer import DepthCompleter
from neuro_perception.files import shared_folder
from neuro_perception.simulation.street import CAMERA, LIDAR_TO_CAMERA, Street

completer = DepthCompleter()
depth = completer.complete(Street().sweep(0).points, CAMERA, LIDAR_TO_CAMERA).depth
print(json.dumps({
    "backend": completer.backend,
    "valid": numpy.isfinite(depth).mean(),
    "present": [name for name in ("torch", "rclpy", "rosbags") if importlib.util.find_spec(name)],
    "config": str(shared_folder("config")),
}))
"""


@pytest.fixture(scope="module")
def environment(source, tmp_path_factory):
    """A new environment with the wheel, and links to this one's copies of what that requires."""
    folder = tmp_path_factory.mktemp("wheel")
    with pytest.MonkeyPatch.context() as patch:
        run(sys.executable, "-m", "build", "--no-isolation", "-o", folder, source, cwd=folder)
        (wheel,) = folder.glob("neuro_perception-*-py3-none-linux_*.whl")
        patch.delenv("PYTHONPATH", raising=False)
        run(sys.executable, "-m", "venv", "venv", cwd=folder)
        run("venv/bin/pip", "install", "--no-index", "--no-deps", wheel, cwd=folder)
        (packages,) = folder.glob("venv/lib/*/site-packages")
        (installed,) = packages.glob("neuro_perception-*.dist-info")
        for requirement in map(Requirement, importlib.metadata.Distribution.at(installed).requires):
            if requirement.marker is None:
                link_distribution(requirement.name, packages)
        yield folder / "venv"


def link_distribution(name, packages):
    distribution = importlib.metadata.distribution(name)
    # Debian's packages list no files, only their top-level names.
    tops = (distribution.read_text("top_level.txt") or name).split()
    for top in {*tops, *(file.parts[0] for file in distribution.files or ())} - {".."}:
        if (path := Path(distribution.locate_file(top))).exists():
            (packages / top).symlink_to(path)


def test_inference_needs_neither_torch_nor_ros(environment, tmp_path):
    result = json.loads(run(environment / "bin/python", "-c", INFERENCE, cwd=tmp_path))
    assert result["present"] == []
    assert result["backend"] != "reference"
    assert result["valid"] > 0.4
    assert Path(result["config"]).is_relative_to(environment)


def test_the_command_is_installed_and_says_what_the_demo_lacks(environment, tmp_path):
    command = environment / "bin/neuro-perception"
    assert __version__ in run(command, "--version", cwd=tmp_path)
    demo = subprocess.run([command, "demo"], cwd=tmp_path, capture_output=True, timeout=60)
    assert demo.returncode == 1
    assert b"needs ROS 2" in demo.stderr


def test_the_main_job_runs_from_the_installed_files(environment, robot, tmp_path):
    """The `bags` extra comes from this environment, behind the installed package."""
    script = (
        "import sys; sys.path += sys.argv.pop(1).split(':')\n"
        "from neuro_perception.cli import main\n"
        "assert main.__file__.startswith(sys.prefix)\n"
        "sys.exit(main.main())"
    )
    command = environment / "bin/python", "-c", script, ":".join(site.getsitepackages())
    run(*command, "doctor", robot[0], cwd=tmp_path)
    config = tmp_path / "vehicle.yaml"
    config.write_text(config.read_text().replace("# platform: car", "platform: drone"))
    flags = "--config", "vehicle.yaml", "--out", "out", "--samples", "1", "--scale", "0.25"
    output = run(*command, "replay", robot[0], *flags, cwd=tmp_path)
    assert "25 sweeps" in output and "1 gesture" in output
    assert '"model": "pruned"' in (tmp_path / "out/metrics.json").read_text()


def test_the_wheel_holds_the_model_card_and_the_typing_marker(environment):
    (package,) = environment.glob("lib/*/site-packages/neuro_perception")
    assert (package / "py.typed").is_file()
    assert list(package.glob("models/*.md"))


def test_the_ros_package_has_the_same_version(source):
    assert ElementTree.parse(source / "package.xml").findtext("version") == __version__
