"""Each pruned depth network in turns with the one that it came from, at 1216x352 on one thread."""

import argparse

from neuro_perception.benchmark.timing import time_in_turns
from neuro_perception.depth.completion.depthnet.network import has_depthnet_ports
from neuro_perception.depth.completion.model import load_depth_graph
from neuro_perception.depth.completion.stages import network_size
from neuro_perception.runtime.cpu import CpuSession
from neuro_perception.runtime.native import Processor
from neuro_perception.runtime.passes import weight_count

SIZE = 352, 1216
PAIRS = {("", "pruned"): 500, ("depthnet", "depthnet-pruned"): 10}  # And their runs.


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", default="cpu")
    processor = Processor(parser.parse_args().backend)
    for names, runs in PAIRS.items():
        graphs = [load_depth_graph(name) for name in names]
        size = SIZE if has_depthnet_ports(graphs[0]) else network_size(*SIZE)
        calls = [CpuSession(graph, *size, processor).run for graph in graphs]
        before, after = (timing.median for timing in time_in_turns(calls, runs, names[1]))
        weights = " to ".join(f"{weight_count(graph):,}" for graph in graphs)
        print(
            f"{names[1]}: {weights} weights, {before:.2f} to {after:.2f} ms, {before / after:.2f}x"
        )


if __name__ == "__main__":
    main()
