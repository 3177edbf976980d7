"""Keeps a vehicle's processes running, where ROS's `launch` is not at hand."""

import contextlib
import signal
import subprocess
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from neuro_perception.nodes.config import node_command
from neuro_perception.runtime.processes import end_with_parent
from neuro_perception.vehicle.plan import RESPAWN_DELAY_S, VIEWER, Process

_POLL_S = 0.1
_MAX_DELAY_S = 10.0  # The delay doubles for a node that does not live this long.
_EXIT_TIMEOUT_S = 10.0


@dataclass
class _Kept:
    process: Process
    running: subprocess.Popen[bytes] | None = None
    start_at: float = 0.0
    delay_s: float = RESPAWN_DELAY_S / 2

    def start(self) -> None:
        command = [*node_command(self.process.executable), *self.process.arguments]
        # In a session of its own, so that Ctrl-C does not catch it in the middle of its imports.
        self.running = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, start_new_session=True, preexec_fn=end_with_parent
        )
        self.start_at = time.monotonic()

    def postpone(self) -> None:
        was_steady = time.monotonic() - self.start_at > _MAX_DELAY_S
        self.delay_s = RESPAWN_DELAY_S if was_steady else min(2 * self.delay_s, _MAX_DELAY_S)
        self.running, self.start_at = None, time.monotonic() + self.delay_s


def keep_running(processes: Sequence[Process], tell: Callable[[str], None]) -> int:
    """Until a signal, or the end of a bag. Returns 1 if a node failed for good, and else 0."""
    signals: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN or number != signal.SIGHUP:  # For nohup.
            signal.signal(number, lambda number, _: signals.append(number))
    kept, has_failed = [_Kept(process) for process in processes], False
    try:
        while not signals and any(each.process.executable != VIEWER for each in kept):
            for each in list(kept):
                if not each.running:
                    if time.monotonic() >= each.start_at:
                        each.start()
                elif (status := each.running.poll()) is not None:
                    if each.process.ends_all:
                        return int(has_failed or status != 0)
                    ended = f"{each.process.executable} in {each.process.namespace} {_end(status)}"
                    if each.process.respawns:
                        each.postpone()
                        tell(f"{ended}; starting it again in {each.delay_s:.0f} s")
                    else:
                        kept.remove(each)
                        has_failed |= status != 0 and each.process.executable != VIEWER
                        tell(ended)
            time.sleep(_POLL_S)
        return int(has_failed)
    finally:
        _stop([each.running for each in kept if each.running])


def _end(status: int) -> str:
    return f"was killed by signal {-status}" if status < 0 else f"ended with status {status}"


def _stop(running: list[subprocess.Popen[bytes]]) -> None:
    deadline = time.monotonic() + _EXIT_TIMEOUT_S
    for process in running:
        process.terminate()
    for process in running:
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(max(deadline - time.monotonic(), 0))
        process.kill()
        process.wait()
