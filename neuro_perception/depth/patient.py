"""The depth pipeline of a command, which can wait for a board as long as that takes."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from neuro_perception.depth.completer import DepthCompleter
from neuro_perception.depth.config import BACKENDS, DepthConfig
from neuro_perception.depth.offload import BACKEND, OffloadingCompleter, load_network
from neuro_perception.errors import InputError
from neuro_perception.fpga.link.client import BoardClient
from neuro_perception.fpga.link.config import LinkConfig, PatientConfig
from neuro_perception.fpga.link.supervisor import Standing, Supervisor
from neuro_perception.fpga.link.task import LinkError
from neuro_perception.settings import setting

_GREETING_TIMEOUT_S = 10.0


@dataclass(frozen=True, kw_only=True)
class CommandConfig(DepthConfig):
    """The pipeline's settings, with one more back end."""

    backend: str = setting(
        "auto",
        "What computes: auto takes the fastest that works, cpu the fastest but the GPU, "
        "and fpga the --board.",
        choices=(*BACKENDS, BACKEND),
    )


@contextlib.contextmanager
def patient_completer(
    config: DepthConfig,
    link: LinkConfig,
    remark: Callable[[str], None],
    patience: PatientConfig | None = None,
) -> Iterator[DepthCompleter]:
    """A board that fails before its first answer ends the run. Later, the CPU stands in."""
    if config.backend != BACKEND:
        yield DepthCompleter(config)
        return
    from neuro_perception.fpga.link.channel import Channel

    def report(standing: Standing) -> None:
        if not supervisor.counts["board_answers"]:
            supervisor.close()
            raise _NeverServedError(standing.reason)
        remark(f"the {'board' if standing.is_serving else 'CPU'} took over: {standing.reason}")

    network, patience = load_network(config.model), patience or PatientConfig()
    with contextlib.closing(Channel(link)) as channel:
        client = BoardClient(channel)
        supervisor = Supervisor(
            client, network, patience, waits_for_checks=True, is_trusted=True, on_change=report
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
