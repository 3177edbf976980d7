"""A vehicle's cameras, each with its own namespace and topics."""

from typing import NamedTuple

from neuro_perception.vehicle.config import LISTS, NONE, VehicleConfig


class Mount(NamedTuple):
    """One camera of either kind. A topic that was not named is missing from `topics`."""

    namespace: str
    topics: dict[str, str]


def depth_cameras(config: VehicleConfig) -> list[Mount]:
    is_off = [NONE] in (config.topics("points"), config.topics("camera_info"))
    return [] if is_off else _mounts(config, "camera_info", ("points", "odom"))


def event_cameras(config: VehicleConfig) -> list[Mount]:
    return [] if config.topics("events") == [NONE] else _mounts(config, "events", ("odom",))


def _mounts(config: VehicleConfig, leader: str, shared: tuple[str, ...]) -> list[Mount]:
    """One camera is in the vehicle's namespace, and several are each in one below it."""
    names = short_names(config.topics(leader))
    given = {name: config.topics(name) for name in (*LISTS, *shared)}
    own = [name for name in given if given[name] and LISTS.get(name, leader) == leader]
    return [
        Mount(config.resolved(name), {key: given[key][index % len(given[key])] for key in own})
        for index, name in enumerate(names)
    ]


def short_names(topics: list[str]) -> list[str]:
    """What tells the topics apart: /cams/front/info and /cams/rear/info give front and rear."""
    if len(topics) < 2:
        return [""]
    parts = [topic.strip("/").split("/") for topic in topics]
    for end in (0, -1):
        while min(map(len, parts)) > 1 and len({each[end] for each in parts}) == 1:
            for each in parts:
                del each[end]
    return ["/".join(each) for each in parts]
