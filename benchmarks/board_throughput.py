"""Sweeps a second through a link held to 1 Gbit/s, to a server on the CPU kernels."""

import argparse
import contextlib
import json
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
from board_wire import Cable, enter_private_network, port_of

from neuro_perception import DepthCompleter, DepthConfig
from neuro_perception.offload.completer import BACKEND, OffloadingCompleter, load_network
from neuro_perception.offload.link.channel import Channel
from neuro_perception.offload.link.client import BoardClient
from neuro_perception.offload.link.config import LinkConfig, OfflineFallbackConfig
from neuro_perception.offload.link.supervisor import Supervisor
from neuro_perception.runtime.ordered_pool import OrderedPool, Turn
from neuro_perception.runtime.processes import reuse_large_blocks
from neuro_perception.simulation.street import CAMERA, LIDAR_TO_CAMERA, Street

TARGET_HZ = 30.0


def measure(completers: list[DepthCompleter], sweeps: int) -> dict[str, Any]:
    """From points to depth, flat out, with one sweep under way for each completer."""
    points, overlap = Street().sweep(0).points, OrderedPool(len(completers), sweeps)
    times_ms, backends = [], []

    def job(turn: Turn) -> None:
        completer, start = completers[turn.number % len(completers)], time.monotonic()
        with turn.overlapped():
            completer.complete(points, CAMERA, LIDAR_TO_CAMERA)
        times_ms.append((time.monotonic() - start) * 1000)
        backends.append(completer.backend)

    start = time.monotonic()
    for _ in range(sweeps):
        overlap.submit(job)
    overlap.drain()
    seconds = time.monotonic() - start
    overlap.stop()
    return {
        "sweeps_per_s": round(sweeps / seconds, 1),
        "ms_p50": round(float(np.median(times_ms)), 1),
        "served_by_board": backends.count(BACKEND),
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=f"{__doc__} Fails under {TARGET_HZ:.0f}.")
    parser.add_argument("--sweeps", type=int, default=500, help="in each run (default: 500)")
    parser.add_argument("--model", default="", help="as for the depth command")
    args = parser.parse_args()
    reuse_large_blocks()  # As in the nodes.
    enter_private_network()
    config = DepthConfig(model=args.model, backend="cpu")
    results = {"no_board": measure([DepthCompleter(config)], args.sweeps)}
    with contextlib.ExitStack() as stack:
        cable = stack.enter_context(Cable(Path(stack.enter_context(tempfile.TemporaryDirectory()))))
        address = f"{cable.host}:{port_of(cable.start_server(cable.host))}"
        channel = Channel(LinkConfig(board=address, secret_file=str(cable.secret_file)))
        stack.callback(channel.close)
        client, network = BoardClient(channel), load_network(args.model)
        supervisor = Supervisor(
            client, network, OfflineFallbackConfig(), waits_for_checks=True, is_trusted=True
        )
        stack.callback(supervisor.close)
        for width in (1, 2, 3):
            completers = [OffloadingCompleter(config, supervisor) for _ in range(width)]
            measure(completers, width)  # Uploads the model, and plans.
            before = cable.traffic()
            results[f"in_flight_{width}"] = result = measure(completers, args.sweeps)
            after = cable.traffic()
            for way in ("to_board", "from_board"):
                result[f"bytes_{way}"] = (after[way] - before[way]) // args.sweeps
    print(json.dumps(results, indent=2))
    usual = results["in_flight_2"]
    return int(usual["sweeps_per_s"] < TARGET_HZ or usual["served_by_board"] < args.sweeps)


if __name__ == "__main__":
    sys.exit(main())
