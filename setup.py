"""Builds the C library with CMake for pip. The metadata is in pyproject.toml."""

import os
import shutil
import subprocess
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.bdist_wheel import bdist_wheel
from setuptools.command.build_ext import build_ext

TARGET = "neuro_perception_native"


class BuildWithCMake(build_ext):
    """Builds the target that colcon builds. ctypes loads it, so its name has no Python tag."""

    def get_ext_filename(self, fullname: str) -> str:
        return str(Path(*fullname.split("."))) + ".so"

    def build_extension(self, ext: Extension) -> None:
        if not shutil.which("cmake"):
            raise SystemExit("neuro-perception needs cmake and a C compiler to build its kernels")
        output = Path(self.get_ext_fullpath(ext.name))
        folder = "build/native" if self.editable_mode else self.build_temp  # As `make native`.
        kind = f"-DCMAKE_BUILD_TYPE={'Debug' if self.debug else 'Release'}"
        subprocess.run(["cmake", "-S", "native", "-B", folder, kind], check=True)
        jobs = f"-j{os.cpu_count() or 1}"
        subprocess.run(["cmake", "--build", folder, "--target", TARGET, jobs], check=True)
        output.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(Path(folder, output.name), output)


class WheelForAnyPython(bdist_wheel):
    """The library does not link to Python, so one wheel a platform serves every version."""

    def get_tag(self) -> tuple[str, str, str]:
        return "py3", "none", super().get_tag()[2]


setup(
    ext_modules=[Extension(f"neuro_perception.runtime.lib{TARGET}", sources=[])],
    cmdclass={"build_ext": BuildWithCMake, "bdist_wheel": WheelForAnyPython},
    data_files=[
        (f"share/neuro_perception/{folder}", sorted(map(str, Path(folder).glob("*.*"))))
        for folder in ("config", "config/presets", "config/rviz", "launch", "msg")
    ],
)
