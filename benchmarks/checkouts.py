"""Runs one program in this checkout and in another, so that they can be timed in turns."""

import contextlib
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path


@contextlib.contextmanager
def workers(program: str, other: Path, *arguments: object) -> Iterator[Callable[..., list[float]]]:
    """Gives a function that sends bytes to each in turn, and returns the numbers they print."""
    with contextlib.ExitStack() as stack:
        started = [
            stack.enter_context(
                subprocess.Popen(
                    [sys.executable, "-c", program, *map(str, arguments)],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    cwd=root,
                    env=os.environ | {"PYTHONPATH": str(root)},
                )
            )
            for root in (Path(__file__).resolve().parents[1], other.resolve())
        ]

        def answer(worker: "subprocess.Popen[bytes]", request: bytes) -> float:
            assert worker.stdin and worker.stdout
            worker.stdin.write(request)
            worker.stdin.flush()
            return float(worker.stdout.readline())

        yield lambda request: [answer(worker, request) for worker in started]
