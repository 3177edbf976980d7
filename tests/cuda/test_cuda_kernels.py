"""The CUDA kernels compile, and give the reference's bits."""

import inspect
import re
import types

import numpy as np
import pytest
import torch
from host_cupy import KERNELS, HostCupy
from kernel_cases import depth_cases, network_cases
from spiking_cases import spiking_cases

from neuro_perception import Camera, DepthCompleter, DepthConfig
from neuro_perception.depth.completion.cuda_workspace import CudaWorkspace
from neuro_perception.depth.completion.model import load_depth_graph
from neuro_perception.depth.completion.workspace import make_workspace
from neuro_perception.runtime.cuda import source
from neuro_perception.runtime.cuda.device import Gpu
from neuro_perception.runtime.cuda.network import CudaNetwork
from neuro_perception.runtime.cuda.spiking import CudaSpikingSession
from neuro_perception.runtime.native import Processor
from neuro_perception.runtime.spiking.cpu import SpikingSession
from neuro_perception.simulation.street import LIDAR_TO_CAMERA, Street
from neuro_perception.training.spiking import fused


@pytest.mark.parametrize("architecture", ["sm_87", "sm_90"], ids=["Jetson Orin", "H100"])
def test_every_kernel_compiles(architecture):
    cubin = source.compiled(architecture)
    assert cubin[:4] == b"\x7fELF" and len(KERNELS) > 20
    assert [name for name in KERNELS if f".text.{name}\0".encode() not in cubin] == []


def test_no_float_is_fused_flushed_or_approximated():
    ptx = source.compiled("compute_87").decode()
    assert all(needed in ptx for needed in ("div.rn.f32", "sqrt.rn.f32", "mul.rn.f32", "dp4a"))
    assert (
        re.findall(
            r"fma\.\w+|\.ftz|\.approx|div\.full|\.f64|(?:add|mul)\.f32(?<!global.add.f32)", ptx
        )
        == []
    )


def test_no_kernel_spills_on_a_jetson_orin():
    from cupy.cuda import nvrtc

    program = nvrtc.createProgram(source.source(), "kernels.cu", [], [])
    nvrtc.compileProgram(program, [*source.OPTIONS, "-arch=sm_87", "--ptxas-options=-v"])
    spills = re.findall(r"(\d+) bytes spill stores", nvrtc.getProgramLog(program))
    assert spills == ["0"] * len(KERNELS)


def test_the_stand_in_offers_nothing_that_cupy_lacks():
    import cupy

    stand_in = HostCupy().cuda
    assert set(vars(stand_in)) <= set(dir(cupy.cuda))
    assert set(vars(stand_in.runtime)) <= set(dir(cupy.cuda.runtime))
    assert set(vars(stand_in.Module())) <= set(dir(cupy.cuda.Module))
    assert set(vars(stand_in.Device())) <= set(dir(cupy.cuda.Device))
    assert {"begin_capture", "end_capture", "synchronize"} <= set(dir(cupy.cuda.Stream))
    for name in ("memcpyAsync", "memsetAsync"):
        real = re.findall(r"(\w+)[,)]", getattr(cupy.cuda.runtime, name).__doc__.splitlines()[0])
        assert list(inspect.signature(getattr(stand_in.runtime, name)).parameters) == real


def test_networks_equal_the_reference(gpu):
    inlined = 0
    for index, case in enumerate(network_cases()):
        device, graph = Gpu(), case.graph
        network = CudaNetwork(graph, *case.given.shape[:2], device)
        given = np.pad(
            case.given, [(0, 0), (0, 0), (0, -case.given.shape[2] % 4)], constant_values=99
        )
        device.upload(network.addresses[graph.inputs[0]], given)
        device.graph(network.launches)()
        for name, expected in case.expected.items():
            found = np.empty(network.shape(name), expected.dtype)
            device.download(network.addresses[name], found)
            np.testing.assert_array_equal(
                found[..., : expected.shape[2]], expected, f"case {index}"
            )
        inlined += len(graph.operations) - len(network.launches)
    assert inlined > 50


def bits(dense):
    return dense[0], dense[1].tobytes(), dense[2].tobytes()


def test_depth_equals_the_cpus_from_sweep_to_sweep(gpu):
    graph = load_depth_graph()
    for index, case in enumerate(depth_cases()):
        size = case.view.camera.height, case.view.camera.width
        ours, cpu = CudaWorkspace(graph, size), make_workspace(graph, size, Processor())
        for points in (case.points, case.points[::3])[: 2 if size[0] < 100 else 1]:
            given = points, case.projection, case.projection.epipole, case.view.gaps(case.version)
            assert bits(ours.complete(*given)) == bits(cpu.complete(*given)), f"case {index}"


@pytest.mark.parametrize(
    ("model", "turns"), [("pruned", 1), ("", -1), ("depthnet-ds", 0), ("depthnet", 1)]
)
def test_every_model_and_mounting_equals_the_reference(gpu, model, turns):
    camera, points = Camera.pinhole(61, 43, 40, 40, 30, 20), Street(0).sweep(0.0, 16, 600).points
    roll = np.eye(4)
    roll[:2, :2] = np.linalg.matrix_power([[0, -1], [1, 0]], turns)
    sparse = np.random.default_rng(0).uniform(-600, 60, (43, 61)).clip(min=0)
    results = []
    for backend in ("cuda", "reference"):
        completer = DepthCompleter(DepthConfig(model=model, backend=backend))
        both = (
            completer.complete(points, camera, roll @ LIDAR_TO_CAMERA),
            completer.complete_sparse(sparse, camera),
        )
        assert completer.backend == backend and min(each.returns for each in both) > 100
        results.append([(each.depth.tobytes(), each.confidence.tobytes()) for each in both])
    assert results[0] == results[1]


def test_spiking_networks_equal_the_reference_also_after_a_reset(gpu):
    for index, case in enumerate(spiking_cases()):
        session, (sums, state) = CudaSpikingSession(case.graph), case.expected
        cpu = SpikingSession(case.graph, Processor())
        for each in (session, cpu):
            each.step(case.steps[0])
            each.reset()
            assert [each.step(step).tolist() for step in case.steps] == sums, f"case {index}"
        for layer, (membranes, _) in enumerate(state):
            np.testing.assert_array_equal(session.membranes(layer), membranes)
        assert session.fired().tolist() == cpu.fired().tolist() and not session.failure


@pytest.mark.parametrize("pool", [1, 2])
def test_the_fused_training_step_equals_the_cpus(gpu, pool, monkeypatch):
    def results(device):
        torch.manual_seed(0)
        currents, leak, first = torch.randn(3, 9, 4, 6, 5), torch.rand(5), torch.rand(3, 4, 6, 5)
        currents, leak = (each.to(device).requires_grad_() for each in (currents, leak))
        spikes, last = fused.pooled_lif(currents * 1, leak, first.to(device), pool)
        (spikes * torch.randn(spikes.shape).to(device)).sum().backward()
        return [each.detach().cpu() for each in (spikes, last, currents.grad, leak.grad)]

    if gpu == "real" and not torch.cuda.is_available():
        pytest.skip("needs a torch that was built for CUDA")
    expected = results("cpu")
    if gpu == "host":
        monkeypatch.setattr(fused, "_is_on_gpu", lambda tensor: True)
        monkeypatch.setattr(fused, "_gpu", Gpu)
        monkeypatch.setattr(
            torch.cuda, "current_stream", lambda: types.SimpleNamespace(cuda_stream=0)
        )
    found = results("cpu" if gpu == "host" else "cuda")
    assert all(map(torch.equal, found[:3], expected)) and expected[0].sum() > 100
    np.testing.assert_allclose(found[3], expected[3], rtol=1e-4, atol=1e-4)
