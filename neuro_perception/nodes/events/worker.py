"""The thread that works on events, a batch at a time."""

import threading
import time
from collections.abc import Callable

from neuro_perception.errors import InputError
from neuro_perception.nodes.config import WorkerConfig
from neuro_perception.nodes.events.placement import place_this_thread
from neuro_perception.nodes.problems import Level, Problem, ProblemBoard, cause_of


class EventWorker:
    """`work` is told whether its last pass overran, and says whether to call it again at once."""

    def __init__(
        self, config: WorkerConfig, board: ProblemBoard, work: Callable[[bool], bool]
    ) -> None:
        self.config, self._board, self._work = config, board, work
        self._stopping, self._longest_pass_s = False, 0.0
        self._thread = threading.Thread(target=self._run, name="worker", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._stopping = True
        self._thread.join()

    def take_longest_pass_s(self) -> float:
        longest, self._longest_pass_s = self._longest_pass_s, 0.0
        return longest

    def _run(self) -> None:
        placed, is_behind = ("", 0), False
        while not self._stopping:
            start, config, has_more = time.monotonic(), self.config, False
            if placed != (config.cores, config.priority):
                self._place(placed := (config.cores, config.priority))
            try:
                has_more = self._work(is_behind)
            except Exception as error:  # One batch must never end the node.
                cause = cause_of(error)
                self._board.mention("batch", Problem(Level.ERROR, f"events were dropped: {cause}"))
            busy_s = time.monotonic() - start
            self._longest_pass_s = max(self._longest_pass_s, busy_s)
            is_behind = busy_s > config.batch_period_s
            # It always sleeps a little, or at real-time priority it would starve its own executor.
            time.sleep(max(0 if has_more else config.batch_period_s - busy_s, 1e-4))

    def _place(self, placement: tuple[str, int]) -> None:
        try:
            place_this_thread(*placement)
        except InputError as error:
            self._board.set("placement", Problem(Level.WARN, str(error)))
        else:
            self._board.set("placement", None)
