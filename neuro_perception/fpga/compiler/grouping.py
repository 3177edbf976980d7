"""Runs several layers at a time, row by row, so that what they hand on stays on the chip."""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from neuro_perception.errors import InputError
from neuro_perception.fpga import builds, isa
from neuro_perception.fpga.builds import BANKS, BURST_BEATS, Build
from neuro_perception.fpga.compiler.lowering import Layer
from neuro_perception.runtime.graph import Graph

MAX_LAYERS = 16  # In a group. More would save little, and the search is quadratic in this.
MAX_PASSES = 1 << 17
PIPELINE_DEPTH = 48  # Cycles. The first release lets it drain after every pass.
_PASS_GAP, _SHORTEST_PASS = 3, 80  # Since then, a pass only waits for its parameters.
_TRAFFIC_COST = 0.25  # Of a beat, in cycles, even when it hides behind the computing.


class Extent(NamedTuple):
    """A tensor as words. In memory it is rows of planes, and a narrow plane has fewer beats."""

    rows: int
    columns: int
    beats: tuple[int, ...]  # Of a word of each plane.
    packed: bool = False  # Then `columns` counts words, and not pixels.

    @property
    def pitch(self) -> int:
        """Words in a plane of a row: whole bursts."""
        return -(-self.columns // BURST_BEATS) * BURST_BEATS

    @property
    def row_beats(self) -> int:
        """Of all planes."""
        return self.pitch * sum(self.beats)


def extents_of(
    graph: Graph, layers: list[Layer], build: Build, height: int, width: int
) -> dict[str, Extent]:
    """Of every tensor."""
    extents = {}
    packed = {name for layer in layers if layer.packs for name in (layer.input, layer.output)}
    for name in graph.tensors:
        rows, columns, channels = graph.shape(name, height, width)
        if name in packed:
            columns, channels = build.planes(columns * isa.PACKED_CHANNELS), build.lanes
        lanes = (min(build.lanes, channels - start) for start in range(0, channels, build.lanes))
        beats = tuple(-(-count * build.bits // (8 * builds.BEAT_BYTES)) for count in lanes)
        extents[name] = Extent(rows, columns, beats, name in packed)
    return extents


def window_rows(layer: Layer, row: int, source: Extent, output: Extent) -> list[int | None]:
    """The input's row under each row of the window; None for padding and inserted zeros."""
    rows = [(2 * row if layer.strided else row) + step for step in (-1, 0, 1)]
    if layer.spread:
        return [each // 2 if each % 2 == 0 and each < output.rows else None for each in rows]
    return [each if 0 <= each < source.rows else None for each in rows]


def scanned_columns(layer: Layer, extents: dict[str, Extent]) -> int:
    """Of the input, with its inserted zeros unless the phases leave them out."""
    return extents[layer.input if layer.strided or layer.interleaved else layer.output].columns


@dataclass(frozen=True)
class Group:
    """Layers that run together. Each tensor has a ring of rows where it is read from."""

    layers: dict[str, Layer]  # By output.
    stored: set[str]
    steps: list[tuple[str, int]]  # Rows in the order in which they are computed or loaded.
    window_rings: dict[str, int]
    residual_rings: dict[str, int]

    @property
    def loaded(self) -> set[str]:
        """What it reads from memory."""
        return {*self.window_rings, *self.residual_rings} - set(self.layers)


def split(
    layers: list[Layer], graph: Graph, extents: dict[str, Extent], revision: int
) -> list[Group]:
    """The groups that fit the chip and are estimated to take the fewest cycles."""
    _check_size(layers, extents)
    orders = [layers]
    if revision and (early := _with_skips_early(layers)) != layers:
        orders.append(early)
    plans = [_best_cuts(order, graph, extents, revision) for order in orders]
    return min(plans, key=lambda plan: plan[0])[1]


def _with_skips_early(layers: list[Layer]) -> list[Layer]:
    """A layer that only makes a residual follows its input, and not its reader.

    That gives the encoder, which waits for memory, work to do, and the decoder a ring less.
    """
    inputs, order = {layer.input for layer in layers}, list(layers)
    residuals = {layer.residual for layer in layers}
    for layer in layers:
        if layer.output in residuals - inputs and not layer.residual:
            order.remove(layer)
            places = (n + 1 for n, maker in enumerate(order) if maker.output == layer.input)
            order.insert(next(places, 0), layer)
    return order


def _best_cuts(
    layers: list[Layer], graph: Graph, extents: dict[str, Extent], revision: int
) -> tuple[float, list[Group]]:
    last_use = {name: index for index, layer in enumerate(layers) for name in _reads(layer)}
    last_use |= dict.fromkeys(graph.outputs, len(layers))
    best: dict[int, tuple[float, list[Group]]] = {0: (0, [])}
    for start, first in enumerate(layers):
        for end in range(start + 1, min(start + MAX_LAYERS, len(layers)) + 1):
            members = layers[start:end]
            # A tensor whose every weight is zero is read by no one, and goes to memory.
            stored = {each.output for each in members if last_use.get(each.output, end) >= end}
            group = _planned(members, stored, graph, extents, revision)
            if not _fits(group, extents):
                break
            cost = best[start][0] + _cost(group, extents, revision)
            if end not in best or cost < best[end][0]:
                best[end] = cost, [*best[start][1], _with_rows_ahead(group, extents)]
        if start + 1 not in best:
            raise InputError(
                f"rows of {extents[first.input].columns} pixels are too wide for the buffers at "
                f"{first.output}: lower the scale, crop, or use fewer channels"
            )
    return best[len(layers)]


def _check_size(layers: list[Layer], extents: dict[str, Extent]) -> None:
    if (widest := max(each.columns for each in extents.values())) > builds.MAX_COLUMNS:
        raise InputError(f"the input is {widest:,} wide, over the limit of {builds.MAX_COLUMNS:,}")
    if (passes := sum(_pass_count(layer, extents) for layer in layers)) > MAX_PASSES:
        raise InputError(f"the model needs {passes:,} row passes, over the limit of {MAX_PASSES:,}")


def _pass_count(layer: Layer, extents: dict[str, Extent]) -> int:
    per_row = sum(len(passes) or 1 for phase in layer.passes for passes in phase)
    return extents[layer.output].rows * per_row


def _pass_cycles(layer: Layer, extents: dict[str, Extent], revision: int) -> int:
    columns = scanned_columns(layer, extents)
    if not revision:
        return columns + PIPELINE_DEPTH
    return max((columns >> layer.strided) + _PASS_GAP, _SHORTEST_PASS)


def _reads(layer: Layer) -> list[str]:
    return [*([layer.input] if layer.reach else []), *filter(None, [layer.residual])]


def _planned(
    members: list[Layer], stored: set[str], graph: Graph, extents: dict[str, Extent], revision: int
) -> Group:
    """Make each row as late as it can be, and note how far back its readers reach.

    A row that only goes to memory is made as early as it can be, so that stores are spread out.
    """
    group = Group({layer.output: layer for layer in members}, stored, [], {}, {})
    reach = {layer.output: layer.reach for layer in members}
    read = {name for layer in members for name in _reads(layer)}
    leaves = [layer for layer in members if revision and layer.output not in read]
    followers = {name: [each for each in leaves if name in _reads(each)] for name in group.layers}
    made = Counter[str]()

    def needs(layer: Layer, row: int) -> list[tuple[dict[str, int], str, int]]:
        under = window_rows(layer, row, extents[layer.input], extents[layer.output])
        reads = [(group.window_rings, layer.input, under[each]) for each in reach[layer.output]]
        if layer.residual:
            reads.append((group.residual_rings, layer.residual, row >> layer.halved))
        return [(ring, source, at) for ring, source, at in reads if at is not None]

    def is_ready(layer: Layer) -> bool:
        row = made[layer.output]
        return row < extents[layer.output].rows and all(
            at < made[source] for _, source, at in needs(layer, row)
        )

    def make(name: str, last_row: int) -> None:
        while (row := made[name]) <= last_row:
            needed = needs(layer, row) if (layer := group.layers.get(name)) else []
            for _, source, at in needed:
                make(source, at)
            if made[name] > row:  # It has followed its sources.
                continue
            for ring, source, at in needed:
                ring[source] = max(ring.get(source, 0), made[source] - at)
            group.steps.append((name, row))
            made[name] += 1
            for leaf in followers.get(name, ()):
                while is_ready(leaf):
                    make(leaf.output, made[leaf.output])

    for row in range(extents[graph.inputs[0]].rows):
        for name in group.layers:
            if name in stored:
                make(name, row >> graph.levels[name])
    return group


def ring_words(rings: dict[str, int], extents: dict[str, Extent], banks: int) -> dict[str, int]:
    """What each ring takes of each bank."""
    return {
        name: -(-rows // banks) * extents[name].pitch * len(extents[name].beats)
        for name, rows in rings.items()
    }


def _fits(group: Group, extents: dict[str, Extent]) -> bool:
    return (
        sum(ring_words(group.window_rings, extents, BANKS).values()) <= builds.BANK_WORDS
        and sum(ring_words(group.residual_rings, extents, 1).values()) <= builds.RESIDUAL_WORDS
    )


def _with_rows_ahead(group: Group, extents: dict[str, Extent]) -> Group:
    """Spend what room is left on loading rows while those before them are in use."""
    for _ in range(2):
        for name in sorted(group.loaded):
            for rings in group.window_rings, group.residual_rings:
                if name in rings:
                    rings[name] += 1
                    rings[name] -= not _fits(group, extents)
    return group


def _cost(group: Group, extents: dict[str, Extent], revision: int) -> float:
    computing = sum(
        _pass_count(layer, extents) * _pass_cycles(layer, extents, revision)
        for layer in group.layers.values()
    )
    loading, storing = (
        sum(extents[name].rows * extents[name].row_beats for name in names)
        for names in (group.loaded, group.stored)
    )
    return max(computing, loading, storing) + _TRAFFIC_COST * (loading + storing)
