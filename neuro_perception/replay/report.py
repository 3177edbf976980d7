"""`report.html`: one file, with its data and pictures inside."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from neuro_perception.depth.colours import DEPTH_COLOURS, FAR_M, NEAR_M
from neuro_perception.files import write_atomically
from neuro_perception.replay import pictures
from neuro_perception.replay.depth_pass import DepthPass
from neuro_perception.replay.event_pass import EventPass

_PAGE = Path(__file__).with_name("page")
_SAME_CLOCK_S = 3600  # Senses that start further apart are taken to start together.
_KEYS = {
    "depth": (DEPTH_COLOURS, f"{NEAR_M:g} m", f"{FAR_M:g} m"),
    "confidence": (pictures.SCALE_COLOURS, "0", "1"),
    "error": (pictures.ERROR_COLOURS, "0", f"{pictures.WORST_ERROR:.0%} or more"),
}


def write_report(
    path: Path, metrics: dict[str, Any], passes: Mapping[str, DepthPass | EventPass]
) -> None:
    """With no passes, it is the index of several inputs' reports."""
    write_atomically(path, _parts(metrics, passes))


def _parts(metrics: dict[str, Any], passes: Mapping[str, DepthPass | EventPass]) -> Iterator[bytes]:
    firsts = {sense: (each.elapsed.first_ns or 0) / 1e9 for sense, each in passes.items()}
    starts = {sense: first - min(firsts.values()) for sense, first in firsts.items()}
    depth = passes.get("depth")
    facts = {
        "metrics": metrics,
        "keys": _KEYS,
        "starts": {sense: each if each < _SAME_CLOCK_S else 0 for sense, each in starts.items()},
        "overlay": depth.overlay if isinstance(depth, DepthPass) else "",
    }
    page, style, script = (
        (_PAGE / f"report.{kind}").read_bytes() for kind in ("html", "css", "js")
    )
    head, tail = page.replace(b"/* STYLE */", style).split(b"<!-- DATA -->")
    yield head
    yield _block("facts", json.dumps(facts).encode())
    for sense, each in passes.items():
        yield from (_block(sense, moment) for moment in each.gallery.moments())
    yield tail.replace(b"/* SCRIPT */", script)


def _block(kind: str, data: bytes) -> bytes:
    """With no `<` in it, a user's text cannot end the element."""
    text = data.strip().replace(b"<", rb"\u003c")
    return b'<script type="application/json" class="%s">%s</script>\n' % (kind.encode(), text)
