"""Make a Python like Ubuntu 22.04's, with the oldest version that we allow of each dependency."""

import argparse
import shutil
import subprocess
import sys
from pathlib import Path

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib  # pytest brings it.

PYPROJECT = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())
EXTRAS = "bags", "formats", "board"  # The others are for a workstation, and are gigabytes.
UBUNTU = "pip==22.0.2", "setuptools==59.6.0", "wheel==0.37.1", "packaging==21.3", "pytest==6.2.5"


def floors(requirements: list[str]) -> list[str]:
    """Each at the oldest version that it allows."""
    return [text.replace(">=", "==") for text in requirements]


def run(*command: str | Path) -> None:
    subprocess.run(command, check=True)


def prepare(folder: Path) -> None:
    project = PYPROJECT["project"]
    extras = [text for name in EXTRAS for text in project["optional-dependencies"][name]]
    pins = floors([*project["dependencies"], *extras])
    # That PyYAML has no wheel for that Python, and no longer builds.
    (yaml,) = (pin.lower() for pin in pins if pin.startswith("PyYAML"))
    packages = project["requires-python"].replace(">=", "python="), yaml, "pip"
    if (folder / "conda-meta").is_dir():
        shutil.rmtree(folder)
    run("micromamba", "create", "--yes", "--quiet", "-p", folder, "-c", "conda-forge", *packages)
    pip = folder / "bin/python", "-I", "-m", "pip", "--quiet", "--disable-pip-version-check"
    for_building = floors(PYPROJECT["build-system"]["requires"])
    run(*pip, "download", "--dest", folder / "wheels", *for_building)
    run(*pip, "install", "--no-compile", "--prefer-binary", *UBUNTU, *pins)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder.absolute()
    if shutil.which("micromamba"):
        prepare(folder)
    else:
        print("There is no micromamba, so the test of the oldest versions will be skipped.")
