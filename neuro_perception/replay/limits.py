"""Bounds on the metrics, as a regression check."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from neuro_perception.errors import InputError

_EXAMPLE = "depth.mae_mm=300"


class Limit(NamedTuple):
    """`metric` is a path in an input's entry, in which each variant is found by itself."""

    metric: str
    bound: float
    is_upper: bool

    @classmethod
    def parsed(cls, text: str, is_upper: bool) -> "Limit":
        metric, _, number = text.partition("=")
        try:
            bound = float(number)
        except ValueError:
            bound = math.nan
        if not math.isfinite(bound) or metric.partition(".")[0] not in (
            "depth",
            "events",
            "timing",
        ):
            raise InputError(
                f"a limit is like {_EXAMPLE}, of depth, events or timing; not {text!r}"
            )
        return cls(metric.strip(), bound, is_upper)


def checked(limits: Sequence[Limit], results: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    """One entry for each value. A metric that is missing does not hold: no check passes unmade."""
    entries = []
    for limit in limits:
        sense, *path = limit.metric.split(".")
        found = [
            {"input": result["input"], "variant": variant, "value": value}
            for result in results
            if sense in result
            for variant, value in _values(result[sense], path)
        ]
        for entry in found or [{"input": "", "variant": "", "value": None}]:
            value = entry["value"]
            holds = value is not None and (
                value <= limit.bound if limit.is_upper else value >= limit.bound
            )
            bound = {"max" if limit.is_upper else "min": limit.bound}
            entries.append({"metric": limit.metric, **bound, **entry, "holds": holds})
    return entries


def complaint(entry: dict[str, Any]) -> str:
    """For an entry that does not hold."""
    place = f"{entry['input']} ({entry['variant']})" if entry["variant"] else entry["input"]
    if entry["value"] is None:
        return f"{place or 'no input'} has {'no ' * bool(place)}{entry['metric']} to check"
    side = f"over {entry['max']:g}" if "max" in entry else f"under {entry['min']:g}"
    return f"{place}: {entry['metric']} is {entry['value']:g}, {side}"


def _values(section: dict[str, Any], path: list[str]) -> Iterator[tuple[str, float | None]]:
    own = _number(section, path)
    if own is not None or "variants" not in section:
        yield "", own
    else:
        yield from ((name, _number(each, path)) for name, each in section["variants"].items())


def _number(entry: Any, path: list[str]) -> float | None:
    for key in path:
        entry = entry.get(key) if isinstance(entry, dict) else None
    return entry if isinstance(entry, int | float) else None
