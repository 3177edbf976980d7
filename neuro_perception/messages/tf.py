"""`tf2_msgs/TFMessage` into a transform tree."""

from typing import Any

from neuro_perception.errors import InputError
from neuro_perception.messages.fields import stamp_ns
from neuro_perception.sensors.transforms import TransformTree, transform_matrix


def add_transforms(tree: TransformTree, tf_message: Any, static: bool) -> None:
    """Add every usable transform of a message, then raise `InputError` if one was not."""
    problems = []
    for stamped in tf_message.transforms:
        parent, child = stamped.header.frame_id, stamped.child_frame_id
        t, q = stamped.transform.translation, stamped.transform.rotation
        try:
            matrix = transform_matrix((t.x, t.y, t.z), (q.x, q.y, q.z, q.w))
            tree.add(parent, child, matrix, stamp_ns(stamped.header.stamp), static)
        except InputError as error:
            problems.append(f"the transform of {child!r} in {parent!r} is unusable: {error}")
    if problems:
        more = f" (and {len(problems) - 1} more)" if len(problems) > 1 else ""
        raise InputError(problems[0] + more)
