"""A node's report on `/diagnostics` and in its log."""

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node

from neuro_perception.nodes.problems import Level, ProblemBoard


class Diagnostics:
    def __init__(self, node: Node, board: ProblemBoard) -> None:
        self._node, self._board = node, board
        self._publisher = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._last_message = ""

    def publish(self, when_well: str, hardware_id: str, values: dict[str, str]) -> None:
        """Report the board's problems, or else `when_well`. Only what changed is logged."""
        problems, new = self._board.report()
        message = "; ".join(problem.text for problem in problems) or when_well
        log = self._node.get_logger()
        for problem in new:
            # rclpy allows one severity for each line that logs.
            if problem.level == Level.ERROR:
                log.error(problem.text)
            else:
                log.warning(problem.text)
        if not problems and message != self._last_message:
            log.info(message)
        self._last_message = message
        status = DiagnosticStatus(
            level=bytes([problems[0].level if problems else Level.OK]),
            name=self._node.get_fully_qualified_name().lstrip("/"),
            message=message,
            hardware_id=hardware_id,
            values=[KeyValue(key=key, value=value) for key, value in values.items()],
        )
        report = DiagnosticArray(status=[status])
        report.header.stamp = self._node.get_clock().now().to_msg()
        self._publisher.publish(report)
