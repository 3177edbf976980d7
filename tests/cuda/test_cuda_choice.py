"""Which back end runs, what it says, and what happens when the GPU fails."""

import itertools
import sys

import numpy as np
import pytest
import torch

from neuro_perception import Camera, DepthCompleter, DepthConfig, InputError
from neuro_perception.cli.main import main
from neuro_perception.depth.completion import runner
from neuro_perception.depth.completion.cuda_workspace import CudaWorkspace
from neuro_perception.events.gestures.recogniser import GestureConfig, GestureRecogniser
from neuro_perception.runtime.cuda import device
from neuro_perception.runtime.native import Processor
from neuro_perception.runtime.spiking.graph import NO_SPIKES
from neuro_perception.simulation.street import LIDAR_TO_CAMERA, Street
from neuro_perception.training.spiking.config import SpikingConfig
from neuro_perception.training.spiking.fused import SparseFrames
from neuro_perception.training.spiking.network import SpikingNetwork, default_plan
from neuro_perception.training.spiking.objective import final_loss, streaming_loss, votes

CAMERA = Camera.pinhole(64, 40, 40, 40, 32, 20)
CPU = Processor().name


def depth_of(completer, seed=0):
    points = Street(seed).sweep(0.0, 16, 600).points
    return completer.complete(points, CAMERA, LIDAR_TO_CAMERA).depth


def assert_as_on_the_cpu(depth, seed=0):
    np.testing.assert_array_equal(depth, depth_of(DepthCompleter(DepthConfig(backend="cpu")), seed))


def test_a_sweep_is_one_upload_one_graph_and_one_download(host_gpu):
    completer = DepthCompleter(DepthConfig(backend="cuda"))
    first = depth_of(completer)
    host_gpu.calls.clear()
    assert_as_on_the_cpu(depth_of(completer, 1), 1)
    assert host_gpu.calls == ["upload", "graph", "download"]
    assert_as_on_the_cpu(first)  # It was not written over.


@pytest.mark.parametrize(
    ("times", "backend", "note"),
    [((1, 5), "cuda", ""), ((5, 1), CPU, "the GPU takes 5.0 ms, and the CPU only 1.0")],
)
def test_auto_takes_the_faster_and_says_why(host_gpu, monkeypatch, times, backend, note):
    clock = itertools.cycle(times)
    monkeypatch.setattr(runner, "least_milliseconds", lambda call, seconds: next(clock))
    completer = DepthCompleter()
    assert_as_on_the_cpu(depth_of(completer))
    assert (completer.backend, completer.backend_note) == (backend, note)
    assert not completer.has_fallen_back


def test_a_failing_gpu_loses_no_sweep(host_gpu):
    completer = DepthCompleter(DepthConfig(backend="cuda"))
    depth_of(completer)
    host_gpu.broken = True
    assert_as_on_the_cpu(depth_of(completer, 1), 1)
    assert completer.backend == CPU and completer.has_fallen_back
    assert "cudaErrorLaunchFailure" in completer.backend_note


def test_a_gpu_with_other_bits_is_never_believed(host_gpu, monkeypatch):
    right = CudaWorkspace.complete

    def wrong(*given):
        report, depth, confidence = right(*given)
        return report, np.nextafter(depth, np.float32(0)), confidence

    monkeypatch.setattr(CudaWorkspace, "complete", wrong)
    completer = DepthCompleter(DepthConfig(backend="cuda"))
    assert_as_on_the_cpu(depth_of(completer))
    assert completer.backend == CPU and "differs from the CPU's" in completer.backend_note


def test_without_a_driver_or_cupy_auto_goes_on_and_cuda_is_refused(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    for has_driver, cause in ((False, "no NVIDIA driver"), (True, "CuPy cannot be imported")):
        monkeypatch.setattr(device, "has_driver", lambda found=has_driver: found)
        completer = DepthCompleter()
        assert completer.backend == CPU and (cause in completer.backend_note) == has_driver
        with pytest.raises(InputError, match=f"cannot run the cuda back end: {cause}"):
            DepthCompleter(DepthConfig(backend="cuda"))
        with pytest.raises(InputError, match=f"cannot run the cuda back end: {cause}"):
            GestureRecogniser(GestureConfig(backend="cuda"))


def test_gestures_go_on_from_rest_on_the_cpu(host_gpu):
    recogniser, cpu = (GestureRecogniser(GestureConfig(backend=name)) for name in ("cuda", "auto"))
    assert (recogniser.backend, cpu.backend) == ("cuda", CPU)
    recogniser.vote.session.step(NO_SPIKES)
    host_gpu.broken = True
    spikes = np.arange(0, 4000, 3, dtype=np.uint32), np.full(1334, 2, np.uint8)
    for _ in range(5):
        assert (
            recogniser.vote.session.step(spikes).tolist() == cpu.vote.session.step(spikes).tolist()
        )
    assert recogniser.backend == CPU and "the CPU took over" in recogniser.backend_note


def test_spiking_training_keeps_every_tensor_on_the_networks_device():
    """torch's meta device refuses a CPU tensor just as a GPU does."""
    network = SpikingNetwork(default_plan(SpikingConfig(), 32), ("a", "b"), "arctan").to("meta")
    one = np.ones(1, np.int32)
    frames = SparseFrames(2, 12, network.input_shape, one, one, one.astype(np.float32))
    network.bits = 8
    logits, _, _ = network(frames, network.rest(2))
    marks = torch.ones(2, 5, 2, dtype=bool, device="meta")
    loss = final_loss(logits, torch.zeros(2, dtype=int, device="meta"), True)
    (loss + streaming_loss(votes(logits, 8), marks, marks, True)).backward()
    assert all(layer.synapses.rows.grad.is_meta for layer in network.layers)


def test_the_benchmark_runs_on_the_gpu_or_says_why_not(host_gpu, capsys, monkeypatch):
    arguments = ["bench", "gpu", "--runs", "1", "--scale", "0.05"]
    assert main(arguments) == 0 and "host memory" in capsys.readouterr().out
    monkeypatch.setattr(device, "has_driver", lambda: False)
    assert main(arguments) == 1 and "no NVIDIA driver" in capsys.readouterr().err
