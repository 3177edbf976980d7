import sys

import pytest
from host_cupy import HostCupy

from neuro_perception.runtime.cuda import device


@pytest.fixture
def host_gpu(monkeypatch):
    cupy = HostCupy()
    monkeypatch.setitem(sys.modules, "cupy", cupy)
    monkeypatch.setattr(device, "has_driver", lambda: True)
    monkeypatch.setattr(device, "compiled", lambda architecture: b"")
    return cupy


@pytest.fixture(params=["host", "real"])
def gpu(request):
    """The kernels on the host, and on a GPU where there is one."""
    if request.param == "host":
        request.getfixturevalue("host_gpu")
    elif not device.has_driver():
        pytest.skip("needs an NVIDIA GPU")
    return request.param
