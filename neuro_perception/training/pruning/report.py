"""The tables and plots of a pruning run."""

import io
from collections.abc import Iterable, Sequence
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image

from neuro_perception.files import as_text, write_table
from neuro_perception.outputs import marked, picture_kind, table_kind, write_picture
from neuro_perception.training.pruning.search import Tried, front
from neuro_perception.training.pruning.sensitivity import Sensitivity
from neuro_perception.training.pruning.surgery import Surgeon

_COLUMNS = "layer", *Sensitivity._fields[1:]
_SIZE = 900, 550
_PLOT = picture_kind("prune", _SIZE)
KINDS = {
    "sensitivity.csv": table_kind("a table from `prune`", _COLUMNS),
    "front.csv": marked("a table from `prune`", b"loss,milliseconds,sparsity,"),
    "sensitivity.png": _PLOT,
    "front.png": _PLOT,
}


def write_sensitivity(rows: Sequence[Sensitivity], loss_unit: str, folder: Path) -> None:
    """`sensitivity.csv` and `sensitivity.png`."""
    cells = ([as_text(row.unit), *_numbers(row[1:])] for row in rows)
    write_table(folder / "sensitivity.csv", _COLUMNS, cells)
    axes = _axes("Share of the layer removed", loss_unit)
    for index, unit in enumerate(dict.fromkeys(row.unit for row in rows)):
        points = [(0.0, 0.0), *((row.ratio, row.loss) for row in rows if row.unit == unit)]
        style = "os^Dv"[index // 10 % 5] + "-"
        axes.plot(*zip(*points, strict=True), style, label=unit.replace("$", r"\$"))
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), fontsize="small")
    _save(axes, folder / "sensitivity.png")


def write_front(tried: Tried, surgeon: Surgeon, loss_unit: str, folder: Path) -> None:
    """`front.csv` and `front.png`."""
    best, units = front(tried), list(surgeon.ratios)
    cells = (
        _numbers([*trial, surgeon.sparsity(plan), *(plan[unit] for unit in units)])
        for plan, trial in best
    )
    write_table(
        folder / "front.csv", ["loss", "milliseconds", "sparsity", *map(as_text, units)], cells
    )
    axes = _axes("Measured time (ms)", loss_unit)
    for plans, style, label in ((tried, ".", "tried"), (best, "o-", "front")):
        axes.plot(*zip(*(trial[::-1] for _, trial in plans), strict=True), style, label=label)
    axes.legend()
    _save(axes, folder / "front.png")


def _numbers(values: Iterable[float]) -> list[float]:
    return [float(f"{value:.4g}") for value in values]


def _axes(across: str, loss_unit: str) -> Axes:
    axes = Figure((_SIZE[0] / 100, _SIZE[1] / 100), dpi=100, layout="constrained").subplots()
    axes.set(xlabel=across, ylabel=f"Loss before fine-tuning ({loss_unit})")
    axes.set_yscale("symlog", linthresh=1)
    axes.grid(alpha=0.3)
    return axes


def _save(axes: Axes, path: Path) -> None:
    figure, data = axes.figure, io.BytesIO()
    assert isinstance(figure, Figure)
    figure.savefig(data, format="png")
    write_picture(path, Image.open(data), "prune")
