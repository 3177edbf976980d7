"""Sweeps through `cpu_kernel`, `fpga_offload` and a server on the CPU kernels, under faults."""

import argparse
import contextlib
import gc
import itertools
import json
import random
import signal
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from board_wire import GIGABIT, LOSSY, UNLIMITED, Cable, Loopback, enter_private_network, port_of
from diagnostic_msgs.msg import DiagnosticStatus
from proc_usage import stolen_ms
from sensor_msgs.msg import Image, PointCloud2
from tqdm import tqdm

from neuro_perception import DepthCompleter
from neuro_perception.demo.harness import (
    Harness,
    NodeProcess,
    cloud_message,
    private_ros,
    time_message,
)
from neuro_perception.depth.obstacles.lone import Company
from neuro_perception.messages.fields import stamp_ns
from neuro_perception.nodes.common.input_topic import STATIC_QOS
from neuro_perception.nodes.config import node_command
from neuro_perception.runtime.processes import reuse_large_blocks
from neuro_perception.simulation.street import CAMERA, LIDAR_TO_CAMERA, Street

SCENES = 13
TARGET_MS = 100.0
STRIKE_WITHIN_S = 0.03  # Of a sweep's publication, so that most faults catch it under way.
REST_S = 5.0  # A fault that came sooner after the board's return would count as a relapse.
PATIENCE_S = 120.0
Action = Callable[[], object]


class Chain:
    """Everything beyond `cpu_kernel`, and how to break and mend it."""

    def __init__(self, harness: Harness, wire: Loopback, folder: Path) -> None:
        self._harness, self._wire, self._folder = harness, wire, folder
        self._server = wire.start_server("127.0.0.1")
        self._port = port_of(self._server)
        script = Path(__file__).absolute().with_name("board_proxy.py")
        proxy = wire.start("proxy", [sys.executable, script, wire.host, self._port])
        self._address = f"{wire.host}:{port_of(proxy)}"
        self._start_offload()
        self.aborts = 0

        def to_server(number: int) -> Action:
            return lambda: self._server.process.send_signal(number)

        self.faults: dict[str, tuple[Action, Action]] = {
            "server killed": (to_server(signal.SIGKILL), self._restart_server),
            "server frozen": (to_server(signal.SIGSTOP), to_server(signal.SIGCONT)),
            "delay": (lambda: proxy.process.send_signal(signal.SIGUSR1),) * 2,
            "damaged replies": (lambda: proxy.process.send_signal(signal.SIGUSR2),) * 2,
            "offload node killed": (lambda: self._offload.process.kill(), self._start_offload),
        }
        if isinstance(wire, Cable):
            self.faults["link cut"] = lambda: wire.plug(False), lambda: wire.plug(True)
            self.faults["loss"] = lambda: wire.shape(LOSSY), wire.shape

    def respawn(self) -> None:
        """As the launch file does. grpcio 1.85 aborts at some damage to HTTP/2's own frames."""
        status = self._offload.process.poll()
        if status == -signal.SIGABRT:
            self.aborts += 1
            self._start_offload()
        elif status not in (None, -signal.SIGKILL):
            raise RuntimeError(f"fpga_offload ended with {status}:\n{self._offload.log()}")

    def _restart_server(self) -> None:
        self._server = self._wire.start_server("127.0.0.1", self._port)

    def _start_offload(self) -> None:
        command = [
            *node_command("fpga_offload"),
            "--ros-args",
            "-r",
            f"__ns:={self._harness.namespace}",
        ]
        command += ["-p", f"board:={self._address}", "-p", f"secret_file:={self._wire.secret_file}"]
        self._offload = NodeProcess(self._folder / "offload.log", command)
        self._harness.callback(self._offload.stop)


class Soak:
    """The LiDAR, and a consumer that compares each image with the plain CPU pipeline's."""

    def __init__(self, harness: Harness, args: argparse.Namespace) -> None:
        self._harness, self._args, self._random = harness, args, random.Random(args.seed)
        sweeps = [Street().sweep(3 * position) for position in range(SCENES)]
        self._clouds = [cloud_message(sweep) for sweep in sweeps]
        complete = DepthCompleter().complete
        kept = (Company(sweep).returns().points for sweep in sweeps)
        self._right = [complete(each, CAMERA, LIDAR_TO_CAMERA).depth.tobytes() for each in kept]
        self._sent: list[float] = []
        self._heard: list[tuple[int, float, bool]] = []  # Number, latency in ms, and whether right.
        self._is_serving, self._reasons = False, []  # One for each fall-back.
        self._struck: list[dict[str, Any]] = []
        self._stolen_at_send, self._stolen_ms = list[int](), dict[int, int]()

        settings = ["model:=''", "board_model:=''", *args.parameter]
        harness.start_node(*(word for each in settings for word in ("-p", each)), name="cpu_kernel")
        harness.publish_calibration()
        self._lidar = harness.node.create_publisher(PointCloud2, "points", 10)
        harness.node.create_subscription(Image, "depth/image", self._on_depth, 10)
        harness.node.create_subscription(
            DiagnosticStatus, "offload/status", self._on_status, STATIC_QOS
        )
        harness.wait_for_subscribed("image", node="cpu_kernel")
        harness.wait_for(self._lidar.get_subscription_count, "the node to subscribe")

    def run(self, chain: Chain) -> dict[str, Any]:
        gc.freeze()  # As in the nodes.
        self._play(self._until_serving(), chain)
        start_up = len(self._sent)
        self._play(self._script(chain, start_up), chain)
        self._harness.spin_for(1.5)  # For the last images, and the report that counts them.
        return self._results(start_up) | {"offload_aborts": chain.aborts}

    def _play(self, script: Iterator[None], chain: Chain) -> None:
        """Send sweeps, and take one step of the script during each."""
        due, period_s = time.monotonic(), 1 / self._args.hz
        while True:
            cloud = self._clouds[len(self._sent) % SCENES]
            cloud.header.stamp = time_message(len(self._sent))
            self._stolen_at_send.append(stolen_ms())
            self._sent.append(time.monotonic())
            self._lidar.publish(cloud)
            self._harness.spin_for(self._random.uniform(0, min(STRIKE_WITHIN_S, period_s / 2)))
            chain.respawn()
            is_over = next(script, True)
            due += period_s
            self._harness.spin_for(due - time.monotonic())
            if self._args.lockstep:
                self._harness.wait_for(lambda: len(self._heard) >= len(self._sent), "an image")
                due = time.monotonic()
            if is_over:
                return

    def _script(self, chain: Chain, first: int) -> Iterator[None]:
        sweeps, count = self._args.sweeps, self._args.faults
        kinds = itertools.islice(itertools.cycle(chain.faults), count)
        for number, kind in enumerate(tqdm(kinds, total=count, unit="fault", disable=None)):
            while len(self._sent) < first + (number + 0.25) * sweeps / count:
                yield
            yield from self._until_serving()
            strike, mend = chain.faults[kind]
            before, end = len(self._reasons), time.monotonic() + self._random.uniform(0.5, 3.0)
            entry = {"fault": kind, "sweep": len(self._sent) - 1}
            strike()
            try:
                while time.monotonic() < end and not (self._args.lockstep and not self._is_serving):
                    yield
            finally:
                mend()
            mended = time.monotonic()
            yield from self._until_serving()
            entry |= {
                "felt_as": self._reasons[before:],
                "back_s": round(time.monotonic() - mended, 1),
            }
            self._struck.append(entry)
            tqdm.write(json.dumps(entry), file=sys.stderr)
            rested = time.monotonic() + (0 if self._args.lockstep else REST_S)
            while time.monotonic() < rested:
                yield
        while len(self._sent) < first + sweeps:
            yield

    def _until_serving(self) -> Iterator[None]:
        deadline = time.monotonic() + PATIENCE_S
        while not self._is_serving:
            if time.monotonic() > deadline:
                raise TimeoutError(
                    f"the board does not serve: {self._harness.values('cpu_kernel')}"
                )
            yield

    def _on_depth(self, msg: Any) -> None:
        number = stamp_ns(msg.header.stamp)
        latency_ms = (time.monotonic() - self._sent[number]) * 1000
        if latency_ms > TARGET_MS:
            self._stolen_ms[number] = stolen_ms() - self._stolen_at_send[number]
        self._heard.append((number, latency_ms, msg.data.tobytes() == self._right[number % SCENES]))

    def _on_status(self, msg: Any) -> None:
        was_serving, self._is_serving = self._is_serving, msg.values[0].value == "board"
        if was_serving and not self._is_serving:
            self._reasons.append(msg.message)

    def _results(self, start_up: int) -> dict[str, Any]:
        """The sweeps before the board first serves count for all but latency, which is apart."""
        numbers = [number for number, _, _ in self._heard]
        timed = {number: round(ms, 1) for number, ms, _ in self._heard if number >= start_up}
        p50, p99, worst = np.percentile(list(timed.values()), (50, 99, 100)).round(1).tolist()
        values, felt = self._harness.values("cpu_kernel"), [s for s in self._struck if s["felt_as"]]
        return {
            "device": values["device"],
            "sweeps": len(self._sent) - start_up,
            "served_by_board": int(values["board_answers"]),
            "faults": Counter(each["fault"] for each in self._struck),
            "faults_felt": len(felt),
            "fallbacks": int(values["fallbacks"]),
            "lost": len(self._sent) - len(set(numbers)),
            "repeated": len(numbers) - len(set(numbers)),
            "out_of_order": sum(b < a for a, b in itertools.pairwise(numbers)),
            "different": sum(not is_right for _, _, is_right in self._heard),
            "latency_ms": {"p50": p50, "p99": p99, "max": worst},
            "late": {number: ms for number, ms in timed.items() if ms > TARGET_MS},
            "stolen_while_late_ms": {n: ms for n, ms in self._stolen_ms.items() if n >= start_up},
            "start_up": {
                "sweeps": start_up,
                "latency_ms_max": round(max(ms for n, ms, _ in self._heard if n < start_up), 1),
            },
            "back_after_mending_s_max": max((s["back_s"] for s in self._struck), default=0),
        }


def main() -> int:
    parser = argparse.ArgumentParser(
        description=f"{__doc__} Fails if an image is lost, repeated, out of order, different or "
        f"over {TARGET_MS:.0f} ms late, or if the board serves under half of them."
    )
    parser.add_argument("--sweeps", type=int, default=10_000, help="at least (default: 10000)")
    parser.add_argument("--faults", type=int, default=50, help="(default: 50)")
    parser.add_argument("--hz", type=float, default=10.0, help="(default: 10)")
    parser.add_argument("--seed", type=int, default=0, help="of the faults' timing")
    parser.add_argument(
        "--link",
        choices=("veth", "gigabit", "loopback"),
        default="veth",
        help="veth joins two network namespaces, gigabit holds it to 1 Gbit/s, and loopback "
        "needs no namespace but has no cut and no loss (default: veth)",
    )
    parser.add_argument(
        "--lockstep",
        action="store_true",
        help="for a busy machine: wait for each image, and end each fault once it is felt",
    )
    parser.add_argument(
        "-p", "--parameter", action="append", default=[], metavar="NAME:=VALUE", help="cpu_kernel's"
    )
    args = parser.parse_args()
    reuse_large_blocks()  # As in the nodes.
    if args.link != "loopback":
        enter_private_network()
    with contextlib.ExitStack() as stack:
        folder = stack.enter_context(private_ros())
        bucket = GIGABIT if args.link == "gigabit" else UNLIMITED
        wire = Loopback(folder) if args.link == "loopback" else Cable(folder, bucket)
        stack.enter_context(wire)
        harness = stack.enter_context(Harness(folder))
        chain = Chain(harness, wire, folder)
        result = Soak(harness, args).run(chain)
        if isinstance(wire, Cable):
            result["packets_dropped"] = wire.traffic()["dropped"]
    print(json.dumps(result, indent=2))
    flaws = (result[name] for name in ("lost", "repeated", "out_of_order", "different", "late"))
    return int(any(flaws) or 2 * result["served_by_board"] < result["sweeps"])


if __name__ == "__main__":
    sys.exit(main())
