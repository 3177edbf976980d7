"""`Settings` dataclasses as ROS parameters."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from rcl_interfaces.msg import (
    FloatingPointRange,
    IntegerRange,
    ParameterDescriptor,
    SetParametersResult,
)
from rclpy.node import Node
from rclpy.parameter import Parameter
from rclpy.qos import QoSPolicyKind
from rclpy.qos_overriding_options import QoSOverridingOptions

from neuro_perception.errors import InputError
from neuro_perception.nodes.config import QOS_OVERRIDES, checked_qos_override
from neuro_perception.settings import Setting, Settings, did_you_mean

S = TypeVar("S", bound=Settings)


def declare_settings(node: Node, settings_class: type[S]) -> S:
    """Declare a parameter for each field, and return the checked values the node was given."""
    settings = with_parameters(settings_class(), _given(node).values())
    for name, described in settings_class.describe().items():
        value = getattr(settings, name)
        value = list(value) if isinstance(value, tuple) else value
        node.declare_parameter(name, value, _descriptor(described), ignore_override=True)
    return settings


def with_parameters(settings: S, parameters: Iterable[Parameter]) -> S:
    """A checked copy of `settings`, changed by those of the parameters that are its fields."""
    return settings.changed({each.name: each.value for each in parameters})


def on_change(node: Node, apply: Callable[[list[Parameter]], None]) -> None:
    """`apply` takes up changed parameters, or raises and changes nothing."""

    def callback(changes: list[Parameter]) -> Any:
        try:
            # Declaring an override of the quality of service comes here too.
            if own := [each for each in changes if not each.name.startswith(QOS_OVERRIDES)]:
                apply(own)
        except Exception as error:  # A parameter must never end the node.
            return SetParametersResult(successful=False, reason=str(error))
        return SetParametersResult(successful=True)

    node.add_on_set_parameters_callback(callback)


def warn_of_unknown_parameters(node: Node, *others: Node) -> None:
    """ROS ignores a misspelt name in silence. It is no error: a file may serve many nodes."""
    declared = [name for each in (node, *others) for name in each.get_parameters_by_prefix("")]
    for name in _given(node):
        if name not in declared:
            hint = did_you_mean(name, declared)
            node.get_logger().warning(f"ignoring the unknown parameter {name}{hint}")


def check_qos_overrides(node: Node) -> None:
    """All of them, at the start: an input may find its topic much later."""
    for name, each in _given(node).items():
        is_qos = name.startswith(f"{QOS_OVERRIDES}.")
        if is_qos and type(checked_qos_override(name, each.value)) is not type(each.value):
            raise InputError(f"{name} must be a number, not text")


def qos_overrides(node: Node, topic: str, entity: str) -> QoSOverridingOptions:
    """Only the policies that were given, so that an input still follows its publisher in the rest.

    `entity` is `publisher` or `subscription`.
    """
    prefix = f"{QOS_OVERRIDES}.{node.resolve_topic_name(topic)}.{entity}."
    policies = [name[len(prefix) :] for name in _given(node) if name.startswith(prefix)]
    return QoSOverridingOptions([QoSPolicyKind[each.upper()] for each in policies])


def _given(node: Node) -> dict[str, Parameter]:
    # rclpy has no public way to read these before they are declared.
    return dict(node._parameter_overrides)


def _descriptor(described: Setting) -> Any:
    # Dynamic typing lets `scale: 1` stand for 1.0. The dataclass still checks the type.
    descriptor = ParameterDescriptor(description=described.description, dynamic_typing=True)
    if described.choices:
        descriptor.additional_constraints = "One of: " + ", ".join(described.choices)
    if described.limits:
        low, high = described.limits
        if isinstance(described.default, tuple):
            descriptor.additional_constraints = f"Each {low} to {high}"
        elif isinstance(described.default, int):
            descriptor.integer_range = [IntegerRange(from_value=low, to_value=high, step=1)]
        else:
            limits = FloatingPointRange(from_value=float(low), to_value=float(high))
            descriptor.floating_point_range = [limits]
    return descriptor
