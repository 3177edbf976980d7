"""A thread that always works on the newest job."""

import threading
from collections.abc import Callable


class NewestJobWorker:
    """Runs one job at a time. A job that is still waiting gives way to the next."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._waiting: Callable[[], None] | None = None
        self._stopping = False
        self._thread = threading.Thread(target=self._run, name="worker", daemon=True)
        self._thread.start()

    def submit(self, job: Callable[[], None]) -> bool:
        """Queue a job that does not raise, and return whether it displaced another."""
        with self._changed:
            displaced, self._waiting = self._waiting, job
            self._changed.notify()
        return displaced is not None

    def stop(self) -> None:
        """Finish the running job, and drop the waiting one."""
        with self._changed:
            self._stopping = True
            self._changed.notify()
        self._thread.join()

    def _run(self) -> None:
        while job := self._next_job():
            job()

    def _next_job(self) -> Callable[[], None] | None:
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._stopping)
            job, self._waiting = self._waiting, None
            return None if self._stopping else job
