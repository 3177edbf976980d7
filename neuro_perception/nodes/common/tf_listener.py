"""`/tf` and `/tf_static` into a transform tree."""

from collections.abc import Callable
from functools import partial
from typing import Any

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile

from neuro_perception.errors import InputError
from neuro_perception.messages.tf import add_transforms
from neuro_perception.nodes.common.input_topic import is_off
from neuro_perception.nodes.problems import Level, Problem, ProblemBoard
from neuro_perception.sensors.transforms import TransformTree

# Those of tf2_ros's listener.
DYNAMIC_QOS = QoSProfile(depth=100)
STATIC_QOS = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)


def listen_to_tf(
    node: Node,
    tree: TransformTree,
    board: ProblemBoard,
    on_update: Callable[[], None],
    static_only: bool = False,
) -> None:
    """Keep `tree` up to date for as long as the node lives."""
    try:
        from tf2_msgs.msg import TFMessage
    except ImportError:
        node.get_logger().warning("tf2_msgs is not installed, so there are no transforms from TF")
        return

    def hear(static: bool, msg: Any) -> None:
        try:
            add_transforms(tree, msg, static)
        except InputError as error:
            board.mention("tf", Problem(Level.WARN, str(error)))
        on_update()

    if not static_only and not is_off(node, "/tf"):
        node.create_subscription(TFMessage, "/tf", partial(hear, False), DYNAMIC_QOS)
    if not is_off(node, "/tf_static"):
        node.create_subscription(TFMessage, "/tf_static", partial(hear, True), STATIC_QOS)
