"""A device that many threads use in turn."""

import threading
import time
from collections import OrderedDict
from collections.abc import Callable

from neuro_perception.errors import InputError
from neuro_perception.fpga.device import Device
from neuro_perception.fpga.driver import DeviceError
from neuro_perception.offload.link.task import Arrays, LinkError, Task
from neuro_perception.runtime.graph import Session

MAX_SESSIONS = 4
_POLL_S = 0.02


class SharedDevice:
    """An `Accelerator` in this process. It keeps the sessions that were used last."""

    def __init__(self, device: Device) -> None:
        self._device, self.description = device, device.description
        self._lock = threading.Lock()
        self._sessions: OrderedDict[tuple[str, tuple[int, int]], Session] = OrderedDict()

    def run(self, task: Task, timeout_s: float) -> Arrays:
        """See `Accelerator`. A run that has begun is bound by the device's own deadlines."""
        deadline = time.monotonic() + timeout_s
        return self.run_while(task, lambda: time.monotonic() < deadline)

    def run_while(self, task: Task, is_wanted: Callable[[], bool]) -> Arrays:
        """Gives up waiting for its turn when nobody wants the answer any more."""
        while not self._lock.acquire(timeout=_POLL_S):
            if not is_wanted():
                raise LinkError("the accelerator is busy")
        try:
            return task.run_on(self._session_for(task))
        except InputError as error:
            raise LinkError(f"the model does not fit the accelerator: {error}") from error
        except DeviceError as error:
            raise LinkError(f"the accelerator failed: {error}") from error
        except MemoryError as error:
            self._sessions.clear()
            raise LinkError("the board is out of memory") from error
        finally:
            self._lock.release()

    def retire(self, timeout_s: float) -> bool:
        """Let no other run begin. Returns whether the one under way has ended."""
        return self._lock.acquire(timeout=timeout_s)

    def _session_for(self, task: Task) -> Session:
        key = task.network.digest, task.size
        if key not in self._sessions:
            if len(self._sessions) == MAX_SESSIONS:
                self._sessions.popitem(last=False)
            self._sessions[key] = self._device.session(task.network.graph, *task.size)
        self._sessions.move_to_end(key)
        return self._sessions[key]
