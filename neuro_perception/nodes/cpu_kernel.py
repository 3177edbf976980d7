"""The `cpu_kernel` node: `depth_completion` that asks a board first, and else computes itself."""

import sys

from diagnostic_msgs.msg import DiagnosticStatus
from rclpy.node import Node

from neuro_perception.depth.config import DepthSettings
from neuro_perception.messages.results import status_fields
from neuro_perception.nodes.common.diagnostics import Level
from neuro_perception.nodes.common.publishers import LATCHED, filled
from neuro_perception.nodes.common.run import run_node
from neuro_perception.nodes.config import DepthNodeConfig, KernelDepthConfig, KernelNodeConfig
from neuro_perception.nodes.depth.relay import RelayTransport
from neuro_perception.nodes.depth_completion import DepthCompletion
from neuro_perception.offload.completer import OffloadingCompleter, load_network
from neuro_perception.offload.link.client import BoardClient
from neuro_perception.offload.link.config import FallbackConfig
from neuro_perception.offload.link.supervisor import BoardState, Supervisor


class CpuKernel(DepthCompletion):
    """The only publisher of depth: two could not promise "once and in order" when one dies."""

    NODE_CONFIG, DEPTH_CONFIG = KernelNodeConfig, KernelDepthConfig
    BACKLOG = 8

    def __init__(self, node: Node) -> None:
        self._relay = RelayTransport(node)
        self._status = node.create_publisher(DiagnosticStatus, "offload/status", LATCHED)
        self._supervisor: Supervisor | None = None
        self._supervised: tuple[object, ...] = ()
        super().__init__(node)

    def close(self) -> None:
        if self._supervisor:
            self._supervisor.close()
        self._relay.close()
        super().close()

    def _configure(self, config: DepthNodeConfig, settings: DepthSettings) -> None:
        old = self._supervisor
        assert isinstance(config, KernelNodeConfig)
        network = load_network(config.board_model)
        # With one model on both sides, no image may show which of them served.
        is_same = network.digest == load_network(settings.depth.model).digest
        supervised = (
            network.digest,
            is_same,
            *(getattr(config, n) for n in FallbackConfig.describe()),
        )
        if old and supervised == self._supervised:
            supervisor = old
        else:
            client = BoardClient(self._relay)
            supervisor = Supervisor(
                client, network, config, waits_for_checks=is_same, on_change=self._announce
            )
        lanes = range(config.in_flight)
        completers = [OffloadingCompleter(settings.depth, supervisor) for _ in lanes]
        self._take_up(config, settings, completers)
        self._supervisor, self._supervised = supervisor, supervised
        if supervisor is not old:
            if old:
                old.close()
            self._announce(supervisor.state)

    def _announce(self, state: BoardState) -> None:
        level = Level.OK if state.is_serving else Level.WARN
        self._diagnostics.hold(
            "board", "" if state.is_serving else f"the CPU serves: {state.reason}", Level.WARN
        )
        name = self._node.get_fully_qualified_name().lstrip("/")
        values = status_fields(level, name, state.reason, {"serving": _server(state)})
        self._status.publish(filled(DiagnosticStatus(), values))

    def _own_values(self) -> dict[str, str]:
        if not (supervisor := self._supervisor):
            return {}
        state = supervisor.state
        return {
            "serving": _server(state),
            "serving_reason": state.reason,
            "device": supervisor.accelerator.description,
            **{name: str(count) for name, count in supervisor.counts.items()},
        }


def _server(state: BoardState) -> str:
    return "board" if state.is_serving else "cpu"


def main() -> int:
    return run_node("cpu_kernel", CpuKernel)


if __name__ == "__main__":
    sys.exit(main())
