"""Advice that several checks give."""

import shlex


def mounting(parent: str, child: str) -> str:
    naming = "" if parent and child else "give the driver a frame_id, and "
    parent, child = (shlex.quote(each.lstrip("/") or "FRAME") for each in (parent, child))
    return (
        f"{naming}publish the mounting: ros2 run tf2_ros static_transform_publisher "
        f"--frame-id {parent} --child-frame-id {child} "
        "--x X --y Y --z Z --qx QX --qy QY --qz QZ --qw QW"
    )
