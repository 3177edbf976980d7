"""Runs many jobs: in processes here, or on a Dask cluster. One that dies takes no other with it."""

import contextlib
import multiprocessing
import signal
import sys
from collections import deque
from collections.abc import Iterator, Sequence
from multiprocessing import resource_tracker
from multiprocessing.connection import Connection, wait
from typing import Any

from neuro_perception.errors import InputError
from neuro_perception.replay.config import Job
from neuro_perception.replay.job import Result, failure, run_job
from neuro_perception.runtime.processes import end_with_parent

_CONNECT_TIMEOUT_S = 10


def in_processes(jobs: Sequence[Job], width: int) -> Iterator[tuple[Job, Result]]:
    """Each job gets a process of its own. Results come as they finish."""
    context, waiting = multiprocessing.get_context("spawn"), deque(jobs)
    running: dict[Any, tuple[Job, Any]] = {}
    try:
        while waiting or running:
            while waiting and len(running) < width:
                (reader, writer), job = context.Pipe(duplex=False), waiting.popleft()
                process = context.Process(target=_work, args=(job, writer))
                with _interrupts_held():
                    process.start()
                    writer.close()
                    running[reader] = job, process
            for ready in wait(list(running)):
                job, process = running.pop(ready)
                yield job, _outcome(job, ready, process)
    finally:
        for _, process in running.values():
            process.terminate()
            process.join()


@contextlib.contextmanager
def _interrupts_held() -> Iterator[None]:
    """A process that starts here never hears Ctrl-C. Its parent does, afterwards, and ends it."""
    resource_tracker.ensure_running()  # Its start would unblock the signal.
    heard = []
    handler = signal.signal(signal.SIGINT, lambda *_: heard.append(True))
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        signal.signal(signal.SIGINT, handler)
    if heard:
        signal.raise_signal(signal.SIGINT)


def _work(job: Job, writer: Connection) -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # So that partial files are removed.
    end_with_parent()
    writer.send(run_job(job))


def _outcome(job: Job, reader: Any, process: Any) -> Result:
    with reader:
        try:
            result: Result = reader.recv()
        except EOFError:
            process.join()
            return failure(job, f"its process ended with status {process.exitcode}")
    process.join()
    return result


def on_cluster(jobs: Sequence[Job], scheduler: str) -> Iterator[tuple[Job, Result]]:
    """The workers need this package, and the inputs and outputs at the same paths."""
    import distributed

    try:
        client = distributed.Client(scheduler, timeout=_CONNECT_TIMEOUT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach the Dask scheduler at {scheduler}: {error}") from error
    with client:
        futures = {client.submit(run_job, job, pure=False): job for job in jobs}
        for future in distributed.as_completed(futures, loop=client.loop):
            try:
                result = future.result()
            except Exception as error:  # A worker can die in any way.
                result = failure(futures[future], f"its worker failed: {error!r}")
            yield futures[future], result
