"""Estimates ARM times without an ARM machine: qemu counts instructions, and llvm-mca prices them.

It needs the packages of `make test`, and LLVM 19 or newer. Each block of code is priced as a loop
that never misses the cache or mispredicts a branch, so a real machine is slower.
"""

import argparse
import collections
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from neuro_perception import DepthConfig
from neuro_perception.depth.completion.depthnet.network import has_depthnet_ports
from neuro_perception.depth.completion.model import load_depth_graph, load_depth_model
from neuro_perception.depth.completion.stages import network_size
from neuro_perception.depth.completion.view import View
from neuro_perception.depth.completion.workspace import make_workspace
from neuro_perception.events.gestures.model import load_gesture_graph
from neuro_perception.runtime.graph import Graph
from neuro_perception.runtime.native import Processor
from neuro_perception.runtime.packing import CROSSOVERS, Crossover
from neuro_perception.simulation.gesture_clips import make_clip
from neuro_perception.simulation.street import CAMERA, LIDAR_TO_CAMERA, Street
from neuro_perception.training.spiking.examples import cropped_steps

NATIVE_TESTS = Path(__file__).resolve().parent.parent / "tests" / "native"
sys.path.append(str(NATIVE_TESTS))
from kernel_cases import DepthCase, NetworkCase, as_stream, network_job  # noqa: E402
from spiking_cases import SpikingCase  # noqa: E402

# The kernels, LLVM's model and the clock in GHz. The Neoverse N1 is the A76 for servers, and LLVM
# has no model of the A76 itself.
CORES = {"cortex-a53": ("neon", "cortex-a53", 1.2), "cortex-a76": ("neondot", "neoverse-n1", 2.4)}
BRANCH = re.compile(r"(b|bl|br|blr|ret|b\.\w+|cbn?z|tbn?z|svc)\b")
PRICED_SHARE = 0.995  # Of the instructions. The rest count one cycle each.


class Program:
    """The test runner for ARM, linked statically so that its addresses are those of the listing."""

    def __init__(self, folder: Path) -> None:
        arm = "SYSTEM_NAME=Linux", "SYSTEM_PROCESSOR=aarch64", "C_COMPILER=aarch64-linux-gnu-gcc"
        quiet = {"check": True, "stdout": subprocess.DEVNULL}
        options = [f"-DCMAKE_{each}" for each in (*arm, "BUILD_TYPE=Release")]
        subprocess.run(["cmake", "-S", NATIVE_TESTS, "-B", folder, *options], **quiet)
        subprocess.run(["cmake", "--build", folder, "-j2"], **quiet)
        self.path = folder / "static"
        objects = sorted(folder.rglob("*.c.o"))
        subprocess.run(
            ["aarch64-linux-gnu-gcc", "-static", *objects, "-lm", "-o", self.path], **quiet
        )
        command = ["aarch64-linux-gnu-objdump", "-d", "--no-show-raw-insn", self.path]
        self.code: dict[int, tuple[str, str]] = {}
        function = ""
        for line in subprocess.check_output(command, text=True).splitlines():
            if start := re.match(r"\w+ <([^.>]+)", line):
                function = start[1]
            elif found := re.match(r" +(\w+):\t(.*)", line):
                self.code[int(found[1], 16)] = function, found[2]

    def block(self, address: int) -> list[str]:
        """As qemu cuts it: at a branch, at the end of a page, or after 512 instructions."""
        lines = [self.code[address][1]]
        while not BRANCH.match(lines[-1]) and (address := address + 4) % 4096 and len(lines) < 512:
            lines.append(self.code[address][1])
        return lines

    def counts(self, core: str, job: list[object]) -> collections.Counter[int]:
        """How often each block runs."""
        command = ["qemu-aarch64", "-cpu", core, "-d", "exec,nochain", self.path, CORES[core][0]]
        with tempfile.TemporaryFile() as given:
            given.write(as_stream(job))
            given.seek(0)
            with subprocess.Popen(
                command, stdin=given, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
            ) as qemu:
                lines = collections.Counter(qemu.stderr)
        if qemu.returncode:
            sys.exit(f"qemu failed: {next(iter(lines), b'').decode()}")
        counts = collections.Counter[int]()
        for line, count in lines.items():
            counts[int(line.split(b"/")[1], 16)] += count
        return counts


def cycles_of(blocks: list[list[str]], model: str, mca: str) -> list[float]:
    def plain(line: str) -> str:  # Calls would be priced at 100 cycles, and targets are not known.
        return re.sub(r"^blr?\b.*", "b .", re.sub(r"\w+ <.*", ".", line)).replace("adrp", "adr")

    text = "".join(
        "# LLVM-MCA-BEGIN\n" + "\n".join(map(plain, block)) + "\n# LLVM-MCA-END\n"
        for block in blocks
    )
    command = [mca, "-mtriple=aarch64", f"-mcpu={model}", "-mattr=+dotprod", "-iterations=20"]
    command.append("-skip-unsupported-instructions=lack-sched")
    report = subprocess.run(command, input=text, capture_output=True, text=True, check=True).stdout
    return [int(total) / 20 for total in re.findall(r"Total Cycles: +(\d+)", report)]


def estimate(program: Program, core: str, job: list[object], mca: str) -> dict[str, np.ndarray]:
    """Instructions and cycles of each function."""
    counts = program.counts(core, job)
    blocks = {address: program.block(address) for address in counts}
    order = sorted(counts, key=lambda address: -counts[address] * len(blocks[address]))
    so_far = np.cumsum([counts[address] * len(blocks[address]) for address in order])
    hot = order[: np.searchsorted(so_far, PRICED_SHARE * so_far[-1]) + 1]
    prices = dict(zip(hot, cycles_of([blocks[a] for a in hot], CORES[core][1], mca), strict=True))
    totals = collections.defaultdict(lambda: np.zeros(2))
    for address, count in counts.items():
        size = len(blocks[address])
        totals[program.code[address][0]] += count * np.array([size, prices.get(address, size)])
    return totals


def sweep_jobs(isa: str, model: str) -> tuple[list[object], list[object]]:
    """The network's part of a generated 64-beam sweep, and that of the stages and the cloud."""
    (graph, version), view = load_depth_model(model), View(CAMERA, DepthConfig())
    points, projection = Street(0).sweep(0.0).points, view.projection(LIDAR_TO_CAMERA)
    work = make_workspace(graph, (CAMERA.height, CAMERA.width), Processor())
    work.complete(points, projection, projection.epipole, view.gaps(version))
    plan = NetworkCase(graph, work.session.inputs["features"], 1, CROSSOVERS[isa]).plan(0)
    plan.wanted[:] = work.session.wanted
    stages = DepthCase(view, points, work.session.outputs["head"], 1, 1, version)
    return network_job(plan), stages.job(12, is_projected=True)


def jobs(isa: str, models: list[str]) -> dict[str, tuple[list[object], float]]:
    """Each job, and what its figures are multiplied by to give one sweep or one step."""
    cells, rng, found = network_size(CAMERA.height, CAMERA.width), np.random.default_rng(0), {}

    def every_tile(graph: Graph, crossover: Crossover) -> tuple[list[object], float]:
        kind = graph.tensors[graph.inputs[0]]
        size, whole = ((8, 304), 176) if kind.dtype == "int16" else ((8, cells[1]), cells[0] / 8)
        given = rng.integers(100, size=(*size, kind.channels), dtype=kind.dtype)  # No row repeats.
        return network_job(NetworkCase(graph, given, 1, crossover).plan(0)), whole

    for name in models:
        graph = load_depth_graph(name)
        found[f"every tile {name}"] = every_tile(graph, CROSSOVERS[isa])
        if not has_depthnet_ports(graph):
            for part, job in zip(("network", "stages"), sweep_jobs(isa, name), strict=True):
                found[f"sweep {name}, {part}"] = job, 1
    found["sparse kernels, no zeros"] = every_tile(load_depth_graph(), Crossover(0))
    steps = list(
        cropped_steps(make_clip("validation", 0, "wave", "close", (128, 128)).batches()).values()
    )
    found["gesture step"] = SpikingCase(load_gesture_graph(), steps).job(), 1 / len(steps)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="*", default=["", "pruned", "depthnet-ds"])
    parser.add_argument("--only", default="", help="the jobs whose names start so")
    parser.add_argument("--llvm-mca", default="llvm-mca")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        program = Program(Path(folder))
        for core, (isa, _, gigahertz) in CORES.items():
            print(f"{core} at {gigahertz} GHz, estimated: million instructions, million cycles, ms")
            for name, (job, factor) in jobs(isa, args.models).items():
                if not name.startswith(args.only):
                    continue
                totals = estimate(program, core, job, args.llvm_mca)
                totals.pop("np_nearest_base", None)  # Only DepthNet has that stage.
                totals.pop("np_frame_create", None)  # It runs once, not for each sweep.
                whole = sum(totals.values())
                largest = sorted(totals.items(), key=lambda pair: -pair[1][1])
                rows = [(f"  {key}", each) for key, each in largest if each[1] > whole[1] / 50]
                for label, figures in [(name, whole), *rows]:
                    instructions, cycles = factor * figures / 1e6
                    print(
                        f"  {label:32}{instructions:10.3f}{cycles:10.3f}{cycles / gigahertz:10.3f}"
                    )


if __name__ == "__main__":
    main()
