"""The real node in a process of its own, for the demo, the benchmarks and the tests."""

import os
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from neuro_perception.runtime.processes import end_with_parent

_EXIT_TIMEOUT_S = 20


def node_command(name: str) -> tuple[str, ...]:
    return sys.executable, "-m", f"neuro_perception.nodes.{name}"


class NodeProcess:
    """Runs `command` with its output in the file `log_path`, until `stop`."""

    def __init__(
        self,
        log_path: Path,
        command: Sequence[str],
        environment: Mapping[str, str] | None = None,
    ) -> None:
        self._log_path = log_path
        with log_path.open("wb") as log:
            self.process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=log_path.parent,
                env={**os.environ, **(environment or {})},
                preexec_fn=end_with_parent,
            )

    def log(self) -> str:
        return self._log_path.read_text(errors="replace")

    def stop(self, signal_number: int = signal.SIGINT) -> int:
        """End the process, by force if it does not go, and return its exit status."""
        self.process.send_signal(signal_number)
        try:
            return self.process.wait(_EXIT_TIMEOUT_S)
        except subprocess.TimeoutExpired:
            self.process.kill()
            return self.process.wait()
