"""`teach` on five simulated recordings of gestures that the shipped model has never seen."""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from neuro_perception.events.gestures.model import load_gesture_graph
from neuro_perception.sensors.events import join_batches
from neuro_perception.simulation.events import write_evt3
from neuro_perception.simulation.gesture_clips import make_clip
from neuro_perception.training.spiking.scoring import share_right
from neuro_perception.training.spiking.simulated import example_of, simulated_examples

VIEW = "close", (128, 128)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("gestures", nargs="*", default=["pat", "push", "chatter"])
    parser.add_argument("--split", default="test", choices=["validation", "test"])
    parser.add_argument("--new-clips", type=int, default=100)
    parser.add_argument("--old-clips", type=int, default=1000)
    parser.add_argument("--cache", type=Path, help="a folder that keeps the simulated clips")
    args = parser.parse_args()
    old = list(simulated_examples(args.split, args.old_clips, args.cache))
    results = {"old_before": share_right(load_gesture_graph(), old)["(all)"]}
    for name in args.gestures:
        with tempfile.TemporaryDirectory() as folder:
            paths, out = [Path(folder, f"{number}.raw") for number in range(5)], f"{folder}/model"
            for number, path in enumerate(paths):
                clip = make_clip("train", 10**6 + number, name, *VIEW)
                write_evt3(path, join_batches(list(clip.batches()))[0])
            start, command = time.monotonic(), [sys.executable, "-m", "neuro_perception", "teach"]
            subprocess.run([*command, name, *paths, "--out", out], check=True, capture_output=True)
            seconds, graph = time.monotonic() - start, load_gesture_graph(out)
        new = (make_clip(args.split, 10**6 + n, name, *VIEW) for n in range(args.new_clips))
        results[name] = {
            "seconds": round(seconds, 1),
            "new": share_right(graph, map(example_of, new))[name],
            "old_after": share_right(graph, old)["(all)"],
        }
    print(json.dumps(results, indent=2))


if __name__ == "__main__":
    main()
