"""The depth pipeline with its network on a board, and the CPU to fall back on."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from neuro_perception.depth.completion.completer import DepthCompleter
from neuro_perception.depth.completion.config import BACKENDS, DepthConfig
from neuro_perception.depth.completion.model import depth_model_path, load_depth_model
from neuro_perception.depth.completion.runner import DepthRunner, Job
from neuro_perception.depth.completion.stages import PIXELS_PER_CELL, Dense
from neuro_perception.depth.completion.workspace import Workspace, session_size, workspace_around
from neuro_perception.errors import InputError
from neuro_perception.offload.link.client import BoardClient
from neuro_perception.offload.link.config import LinkConfig, OfflineFallbackConfig
from neuro_perception.offload.link.supervisor import BoardState, Supervisor
from neuro_perception.offload.link.task import LinkError, Network, Task
from neuro_perception.settings import setting

BACKEND = "fpga"


def load_network(name: str) -> Network:
    """A depth model, ready to be sent to a board."""
    graph, version = load_depth_model(name)
    return Network(graph, depth_model_path(name).read_bytes(), version)


class OffloadingCompleter(DepthCompleter):
    """Runs the supervisor's network while the board serves, and else the config's model.

    `backend` says which gave the last image. Several completers may share a supervisor.
    """

    def __init__(self, config: DepthConfig, supervisor: Supervisor) -> None:
        self._supervisor = supervisor
        super().__init__(config)

    def _make_runner(self) -> DepthRunner:
        return _OffloadingRunner(self._config, self._supervisor)


class _OffloadingRunner(DepthRunner):
    def __init__(self, config: DepthConfig, supervisor: Supervisor) -> None:
        super().__init__(config)
        self._supervisor, self._was_offloaded = supervisor, False
        self._remote: Workspace | None = None

    @property
    def backend(self) -> str:
        return BACKEND if self._was_offloaded else super().backend

    def run(self, size: tuple[int, int], job: Job) -> Dense:
        own = self.workspace(size)  # Planned now, since there is no time for that after a fault.
        graph = self._supervisor.network.graph
        cells = session_size(graph, size)
        if self._remote is None or self._remote.stages is not own.stages:
            session = _BoardSession(self._supervisor, cells)
            self._remote = workspace_around(graph, size, own.stages, session)
        self._was_offloaded = False
        if self._supervisor.state.is_serving:
            with contextlib.suppress(LinkError):  # The supervisor reports it.
                dense = job(self._remote, self._supervisor.network.version)
                self._was_offloaded = True
                return dense
        dense = super().run(size, job)
        rows, step = dense[0].head_rows, PIXELS_PER_CELL if cells == size else 1
        self._supervisor.expect(cells, range(step * rows.start, step * rows.stop))
        return dense


class _BoardSession:
    """A `Session` whose `run` may raise `LinkError`."""

    def __init__(self, supervisor: Supervisor, size: tuple[int, int]) -> None:
        self._supervisor, self._size, graph = supervisor, size, supervisor.network.graph
        self.inputs, self.outputs = (
            {name: np.zeros(graph.shape(name, *size), graph.tensors[name].dtype) for name in names}
            for names in (graph.inputs, graph.outputs)
        )

    def run(self, rows: range | None = None) -> None:
        wanted = slice(None) if rows is None else slice(rows.start, rows.stop)
        if rows := range(self._size[0])[wanted]:
            task = Task(self._supervisor.network, self._size, rows, self.inputs)
            for name, values in self._supervisor.run(task).items():
                self.outputs[name][wanted] = values


_GREETING_TIMEOUT_S = 10.0


@dataclass(frozen=True, kw_only=True)
class OffloadDepthConfig(DepthConfig):
    """The pipeline's settings, with one more back end."""

    backend: str = setting(
        "auto",
        "Back end: auto picks the fastest that works, cpu the fastest CPU kernels, "
        "and fpga the --board.",
        choices=(*BACKENDS, BACKEND),
    )


@contextlib.contextmanager
def open_completer(
    config: DepthConfig,
    link: LinkConfig,
    remark: Callable[[str], None],
    fallback: OfflineFallbackConfig,
) -> Iterator[DepthCompleter]:
    """A board that fails before its first answer ends the run. Later, the CPU stands in."""
    if config.backend != BACKEND:
        yield DepthCompleter(config)
        return
    from neuro_perception.offload.link.channel import Channel

    def report(state: BoardState) -> None:
        if not supervisor.counts["board_answers"]:
            supervisor.close()
            raise _NeverServedError(state.reason)
        remark(f"the {'board' if state.is_serving else 'CPU'} took over: {state.reason}")

    network = load_network(config.model)
    with contextlib.closing(Channel(link)) as channel:
        client = BoardClient(channel)
        supervisor = Supervisor(
            client, network, fallback, waits_for_checks=True, is_trusted=True, on_change=report
        )
        try:
            client.greet(_GREETING_TIMEOUT_S)
            yield OffloadingCompleter(dataclasses.replace(config, backend="cpu"), supervisor)
        except (LinkError, _NeverServedError) as error:
            raise InputError(f"the board did not serve: {error}") from error
        finally:
            supervisor.close()


class _NeverServedError(Exception):
    """Passes by both the fall-back and the skipping of a bad frame."""
