"""Which tensors share their channels, so that a channel can only leave all of them at once."""

from collections.abc import Collection, Iterable
from typing import NamedTuple


class Link(NamedTuple):
    """How a layer is wired. A concatenation is a sum of layers, one for each of its parts."""

    output: str
    input: str
    mixes: bool  # False if each output channel reads only its own input channel.
    residual: str | None = None


def channel_groups(links: Iterable[Link], ports: Collection[str]) -> dict[str, list[str]]:
    """Tensors tied by residual sums and unmixed layers, by the first of them. None is a port."""
    groups: dict[str, list[str]] = {name: [name] for name in ports}
    for link in links:
        groups.setdefault(link.output, [link.output])
        for other in (None if link.mixes else link.input, link.residual):
            if other is not None and groups[other] is not groups[link.output]:
                joined = [name for name in groups if name in groups[other] + groups[link.output]]
                groups.update(dict.fromkeys(joined, joined))
    return {group[0]: group for group in groups.values() if set(group).isdisjoint(ports)}
