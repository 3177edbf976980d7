"""`neuro-perception depth --backend fpga`."""

import argparse
from contextlib import AbstractContextManager

from neuro_perception.cli.options import add_settings, settings_from
from neuro_perception.depth.completion.completer import DepthCompleter
from neuro_perception.depth.completion.config import DepthConfig
from neuro_perception.errors import InputError
from neuro_perception.offload.completer import BACKEND, open_completer
from neuro_perception.offload.link.config import LinkConfig, OfflineFallbackConfig
from neuro_perception.recordings.notes import Notes


def add_board(parser: argparse.ArgumentParser) -> None:
    """Add the flags of the link."""
    group = parser.add_argument_group("with --backend fpga")
    add_settings(group, LinkConfig, ("board", "secret_file", "tls_folder"))
    add_settings(group, OfflineFallbackConfig, ("deadline_s", "check_every"))


def completer_from(
    args: argparse.Namespace, config: DepthConfig, notes: Notes
) -> AbstractContextManager[DepthCompleter]:
    """On the board if the flags name one."""
    link = settings_from(args, LinkConfig)
    if (config.backend == BACKEND) != bool(link.board):
        raise InputError("--backend fpga and --board HOST:PORT go together")
    return open_completer(
        config, link, notes.remark_once, settings_from(args, OfflineFallbackConfig)
    )
