"""Works on several sweeps at once, and still begins and ends them in order."""

import contextlib
import threading
from collections import deque
from collections.abc import Callable, Iterator


class Turn:
    """A job's place in the order. Consecutive jobs have consecutive numbers."""

    def __init__(self, number: int, changed: threading.Condition, running: "deque[Turn]") -> None:
        self.number, self.lets_next_begin = number, False
        self._changed, self._running = changed, running

    @contextlib.contextmanager
    def overlapped(self) -> Iterator[None]:
        """Later jobs may begin during this block. What follows it waits for earlier jobs' ends."""
        with self._changed:
            self.lets_next_begin = True
            self._changed.notify_all()
        try:
            yield
        finally:
            with self._changed:
                self._changed.wait_for(lambda: self._running[0] is self)


Job = Callable[[Turn], None]


class OrderedPool:
    """Runs up to `width` jobs at a time. Beyond `backlog` waiting ones, the oldest gives way."""

    def __init__(self, width: int = 1, backlog: int = 1) -> None:
        self.width = width
        self._changed = threading.Condition()
        self._waiting: deque[Job] = deque(maxlen=backlog)
        self._running: deque[Turn] = deque()
        self._threads: list[threading.Thread] = []
        self._begun, self._is_stopping = 0, False

    def submit(self, job: Job) -> bool:
        """Queue a job that does not raise, and return whether it displaced another."""
        with self._changed:
            while len(self._threads) < self.width:
                self._threads.append(threading.Thread(target=self._run, name="worker", daemon=True))
                self._threads[-1].start()
            is_full = len(self._waiting) == self._waiting.maxlen
            self._waiting.append(job)
            self._changed.notify_all()
        return is_full

    def drain(self) -> None:
        """Wait until every job has ended."""
        with self._changed:
            self._changed.wait_for(lambda: not self._waiting and not self._running)

    def stop(self, timeout_s: float | None = None) -> None:
        """Finish the running jobs, and drop the waiting ones."""
        with self._changed:
            self._is_stopping = True
            self._changed.notify_all()
            has_ended = self._changed.wait_for(lambda: not self._running, timeout_s)
        for thread in self._threads if has_ended else ():
            thread.join()

    def _run(self) -> None:
        while taken := self._next_job():
            self._do(*taken)

    def _do(self, job: Job, turn: Turn) -> None:
        try:
            job(turn)
        finally:
            with self._changed:
                # Holding its place keeps the running jobs' numbers consecutive.
                self._changed.wait_for(lambda: self._running[0] is turn)
                self._running.popleft()
                self._changed.notify_all()

    def _next_job(self) -> tuple[Job, Turn] | None:
        with self._changed:
            self._changed.wait_for(lambda: self._is_stopping or self._may_begin())
            if self._is_stopping:
                return None
            self._running.append(Turn(self._begun, self._changed, self._running))
            self._begun += 1
            return self._waiting.popleft(), self._running[-1]

    def _may_begin(self) -> bool:
        has_room = len(self._running) < self.width
        return bool(self._waiting) and has_room and all(t.lets_next_begin for t in self._running)
