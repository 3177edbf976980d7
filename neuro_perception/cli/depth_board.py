"""`neuro-perception depth --backend fpga`."""

import argparse
import contextlib
import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass

from neuro_perception.cli.options import add_settings, settings_from
from neuro_perception.depth.completer import DepthCompleter
from neuro_perception.depth.config import BACKENDS, DepthConfig
from neuro_perception.depth.offload import BACKEND, OffloadingCompleter, load_network
from neuro_perception.errors import InputError
from neuro_perception.fpga.link.client import BoardClient
from neuro_perception.fpga.link.config import LinkConfig, PatientConfig
from neuro_perception.fpga.link.supervisor import Standing, Supervisor
from neuro_perception.fpga.link.task import LinkError
from neuro_perception.recordings.notes import Notes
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


def add_board(parser: argparse.ArgumentParser) -> None:
    """Add the flags of the link."""
    group = parser.add_argument_group("with --backend fpga")
    add_settings(group, LinkConfig, ("board", "secret_file", "tls_folder"))
    add_settings(group, PatientConfig, ("deadline_s", "check_every"))


@contextlib.contextmanager
def completer_from(
    args: argparse.Namespace, config: DepthConfig, notes: Notes
) -> Iterator[DepthCompleter]:
    """A board that fails before its first answer ends the run. Later, the CPU stands in."""
    link = settings_from(args, LinkConfig)
    if (config.backend == BACKEND) != bool(link.board):
        raise InputError("--backend fpga and --board HOST:PORT go together")
    if not link.board:
        yield DepthCompleter(config)
        return
    from neuro_perception.fpga.link.channel import Channel

    def report(standing: Standing) -> None:
        if not supervisor.counts["board_answers"]:
            supervisor.close()
            raise _NeverServedError(standing.reason)
        notes.remark_once(
            f"the {'board' if standing.is_serving else 'CPU'} took over: {standing.reason}"
        )

    network, patience = load_network(config.model), settings_from(args, PatientConfig)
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
