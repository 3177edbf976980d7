"""The same cases under the sanitizers, on emulated ARM cores, and with AVX-512 emulated."""

import io
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from event_cases import event_cases
from kernel_cases import (
    as_stream,
    depth_cases,
    guide_cases,
    guide_job,
    network_cases,
    network_job,
    sparse_cases,
)
from runners import OPTIONS, build
from sense_cases import sense_cases
from spiking_cases import spiking_cases

from neuro_perception.runtime.native import Processor, available_instruction_sets
from neuro_perception.runtime.spiking.cpu import SpikingSession


def require(present, package):
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs the package {package}")


def on_arm(core, name="arm"):
    require(shutil.which("aarch64-linux-gnu-gcc"), "gcc-aarch64-linux-gnu")
    require(shutil.which("qemu-aarch64"), "qemu-user")
    return ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", "-cpu", core, build(name)]


def exchange(command, blobs):
    jobs = as_stream(blobs)
    # The leak check needs ptrace, which qemu and many containers lack.
    environment = {**os.environ, "ASAN_OPTIONS": "detect_leaks=0"}
    done = subprocess.run(command, input=jobs, capture_output=True, timeout=600, env=environment)
    assert done.returncode == 0, done.stderr.decode()
    stream = io.BytesIO(done.stdout)
    while size := stream.read(8):
        yield stream.read(int.from_bytes(size, "little"))


def check_networks(command):
    cases = network_cases() + sparse_cases()
    plans = [case.plan(0x80 if command[-1].startswith("avx") else 0) for case in cases]
    arenas = exchange(command, [blob for plan in plans for blob in network_job(plan)])
    for index, (case, plan, arena) in enumerate(zip(cases, plans, arenas, strict=True)):
        plan.arena[:] = np.frombuffer(arena, np.uint8)
        assert case.is_met_by(plan.outputs), f"case {index}"


def check_depth(command):
    jobs = [case.job((12, 13, 16, 21)[index % 4]) for index, case in enumerate(depth_cases())]
    jobs += [guide_job(*given) for given, _ in guide_cases()]
    results = exchange(command, [blob for job in jobs for blob in job])
    for index, case in enumerate(depth_cases()):
        wrong = [name for name, expected in case.expected.items() if next(results) != expected]
        assert wrong == [], f"case {index}"
    assert list(results) == [expected.tobytes() for _, expected in guide_cases()]


def check_events(command):
    results = exchange(command, [blob for case in event_cases() for blob in case.job()])
    kept = 0
    for index, case in enumerate(event_cases()):
        expected = case.run()
        assert [next(results) for _ in expected] == expected, f"case {index}"
        kept += sum(map(len, expected)) // 16
    assert kept > 100_000


def check_spiking(command):
    results = exchange(command, [blob for case in spiking_cases() for blob in case.job()])
    for index, case in enumerate(spiking_cases()):
        sums, state = case.expected
        found = [np.frombuffer(next(results), np.int32)[: len(row)].tolist() for row in sums]
        assert found == sums, f"case {index}"
        session = SpikingSession(case.graph, Processor(), case.crossover)
        session.arena[:] = np.frombuffer(next(results), np.uint8)
        for layer, (membranes, _) in enumerate(state):
            np.testing.assert_array_equal(session.membranes(layer), membranes)


def check_senses(command):
    results = exchange(command, [blob for case in sense_cases() for blob in case.job()])
    voxels = looms = 0
    for index, case in enumerate(sense_cases()):
        expected = case.run()
        assert [next(results) for _ in expected] == expected, f"case {index}"
        voxels, looms = (
            voxels + sum(map(len, expected[::2])),
            looms + sum(map(bool, expected[1::2])),
        )
    assert voxels > 10_000 and looms > 3


@pytest.mark.parametrize("check", [check_events, check_senses])
def test_fuzzed_event_streams_under_the_sanitizers(check):
    check([build("sanitized"), "portable"])


@pytest.mark.parametrize("check", [check_networks, check_depth, check_spiking])
@pytest.mark.parametrize("isa", available_instruction_sets())
def test_under_the_sanitizers(isa, check):
    check([build("sanitized"), isa])


@pytest.mark.parametrize(
    ("core", "isa", "check"),
    [
        ("cortex-a53", "neon", check_networks),
        ("cortex-a53", "neon", check_depth),
        ("cortex-a53", "neon", check_events),
        ("cortex-a53", "neon", check_spiking),
        ("cortex-a53", "neon", check_senses),
        ("cortex-a76", "neondot", check_networks),
        ("cortex-a76", "neondot", check_depth),
    ],
)
def test_on_arm_cores(core, isa, check):
    check([*on_arm(core), isa])


@pytest.mark.parametrize("isa", ["neon", "neondot"])
def test_on_arm_under_the_sanitizers(isa):
    check_networks([*on_arm("cortex-a76", "arm-sanitized"), isa])
    check_spiking([*on_arm("cortex-a76", "arm-sanitized"), isa])


def test_the_cortex_a53_is_not_offered_the_dot_product():
    done = subprocess.run([*on_arm("cortex-a53"), "neondot"], input=b"", capture_output=True)
    assert done.returncode == 3


@pytest.mark.skipif("avx512-emulated" not in OPTIONS, reason="the emulation is built on AVX2")
@pytest.mark.parametrize("isa", ["avx512", "avx512vnni"])
def test_avx512_emulated_under_the_sanitizers(isa):
    require(Path("/usr/include/simde").is_dir(), "libsimde-dev")
    check_networks([build("avx512-emulated"), isa])
