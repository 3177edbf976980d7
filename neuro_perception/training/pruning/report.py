"""The tables and plots of a pruning run."""

import io
from collections.abc import Iterable, Sequence
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from neuro_perception.files import write_atomically, write_table
from neuro_perception.training.pruning.search import Tried, front
from neuro_perception.training.pruning.sensitivity import Sensitivity
from neuro_perception.training.pruning.surgery import Surgeon


def write_sensitivity(rows: Sequence[Sensitivity], loss_unit: str, folder: Path) -> None:
    """`sensitivity.csv` and `sensitivity.png`."""
    cells = ([row.unit, *_numbers(row[1:])] for row in rows)
    write_table(folder / "sensitivity.csv", ["layer", *Sensitivity._fields[1:]], cells)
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
    write_table(folder / "front.csv", ["loss", "milliseconds", "sparsity", *units], cells)
    axes = _axes("Measured time (ms)", loss_unit)
    for plans, style, label in ((tried, ".", "tried"), (best, "o-", "front")):
        axes.plot(*zip(*(trial[::-1] for _, trial in plans), strict=True), style, label=label)
    axes.legend()
    _save(axes, folder / "front.png")


def _numbers(values: Iterable[float]) -> list[float]:
    return [float(f"{value:.4g}") for value in values]


def _axes(across: str, loss_unit: str) -> Axes:
    axes = Figure((9, 5.5), layout="constrained").subplots()
    axes.set(xlabel=across, ylabel=f"Loss before fine-tuning ({loss_unit})")
    axes.set_yscale("symlog", linthresh=1)
    axes.grid(alpha=0.3)
    return axes


def _save(axes: Axes, path: Path) -> None:
    figure, data = axes.figure, io.BytesIO()
    assert isinstance(figure, Figure)
    figure.savefig(data, format="png")
    write_atomically(path, data.getvalue())
