"""Turns groups into instructions, each waiting for just what it must."""

from collections import Counter
from dataclasses import dataclass, field
from itertools import accumulate

from neuro_perception.fpga import builds, isa
from neuro_perception.fpga.builds import BANKS, BEAT_BYTES, BURST_BEATS
from neuro_perception.fpga.compiler import grouping
from neuro_perception.fpga.compiler.grouping import Extent, Group
from neuro_perception.fpga.compiler.lowering import Layer, Pass
from neuro_perception.fpga.isa import Unit

Instruction = tuple[Unit, dict[str, int]]


@dataclass
class _Ring:
    """A tensor's rows in the window banks or the residual memory."""

    start: int
    rows: int
    banks: int
    extent: Extent
    last_reader: Counter[int] = field(default_factory=Counter)  # By slot, as a count of computes.

    def address(self, row: int, plane: int) -> int:
        line = row % self.rows // self.banks
        return self.start + (line * len(self.extent.beats) + plane) * self.extent.pitch


class Assembler:
    """`addresses` says where in memory each loaded or stored tensor is."""

    def __init__(self, extents: dict[str, Extent], addresses: dict[str, int]) -> None:
        self._extents, self._addresses = extents, addresses
        self._instructions: list[tuple[int, Instruction]] = []  # With the computes before each.
        self._counts = dict.fromkeys(Unit, 0)
        self._last_load_place = 0
        self._barrier: dict[str, int] = {}
        self._window: dict[str, _Ring] = {}
        self._residual: dict[str, _Ring] = {}
        self._loaded_by: dict[tuple[str, int, int], int] = {}
        self._outbox_end = 0
        self._outbox_store = [0] * (builds.OUTBOX_WORDS // BURST_BEATS)  # The last of each part.

    def load_parameters(self, address: int, words: int, beats: int) -> None:
        """Comes first."""
        transfer = _transfer(address, -(-words // BURST_BEATS) * BURST_BEATS, beats)
        self._add(Unit.LOAD, {**transfer, "to_bank": isa.NO_BANK, "to_parameters": 1})

    def add_group(self, group: Group) -> None:
        """Starts when the group before has finished."""
        self._barrier, self._loaded_by = self._everything(), {}
        self._window = self._rings(group.window_rings, BANKS)
        self._residual = self._rings(group.residual_rings, 1)
        for name, row in group.steps:
            for plane in range(len(self._extents[name].beats)):
                if layer := group.layers.get(name):
                    self._compute(layer, row, plane, name in group.stored)
                else:
                    self._load(name, row, plane)

    def finished(self) -> list[Instruction]:
        """The whole program."""
        self._add(Unit.STORE, {**self._everything(), "ends_program": 1})
        return [each for _, each in sorted(self._instructions, key=lambda entry: entry[0])]

    def _everything(self) -> dict[str, int]:
        return dict(zip(isa.WAITS, self._counts.values(), strict=True))

    def _rings(self, rows: dict[str, int], banks: int) -> dict[str, _Ring]:
        words = grouping.ring_words(rows, self._extents, banks)
        return {
            name: _Ring(start, -(-rows[name] // banks) * banks, banks, self._extents[name])
            for name, start in zip(words, accumulate(words.values(), initial=0), strict=False)
        }

    def _add(self, unit: Unit, fields: dict[str, int]) -> int:
        """Returns the count at which it is complete."""
        place = self._counts[Unit.COMPUTE]
        if unit == Unit.LOAD:  # Moves up to the last compute that it waits for.
            place = max(self._last_load_place, fields.get("after_computes", 0))
            self._last_load_place = place
        self._instructions.append((2 * place + (unit == Unit.COMPUTE), (unit, fields)))
        self._counts[unit] += 1
        return self._counts[unit]

    def _destination(self, name: str, row: int, plane: int) -> dict[str, int]:
        fields = {"to_bank": isa.NO_BANK}
        if ring := self._window.get(name):
            fields = {"to_bank": row % BANKS, "window_address": ring.address(row, plane)}
        if ring := self._residual.get(name):
            fields |= {"to_residual": 1, "residual_address": ring.address(row, plane)}
        return fields

    def _in_memory(self, name: str, row: int, plane: int) -> dict[str, int]:
        extent = self._extents[name]
        beat = row * extent.row_beats + extent.pitch * sum(extent.beats[:plane])
        return _transfer(
            self._addresses[name] + beat * BEAT_BYTES, extent.pitch, extent.beats[plane]
        )

    def _load(self, name: str, row: int, plane: int) -> None:
        rings = (each[name] for each in (self._window, self._residual) if name in each)
        readers = [ring.last_reader[row % ring.rows] for ring in rings]
        fields = self._in_memory(name, row, plane) | self._destination(name, row, plane)
        fields["after_computes"] = max(self._barrier["after_computes"], *readers)
        fields["after_stores"] = self._barrier["after_stores"]
        self._loaded_by[name, row, plane] = self._add(Unit.LOAD, fields)

    def _compute(self, layer: Layer, row: int, plane: int, is_stored: bool) -> None:
        extents = self._extents
        under = grouping.window_rows(layer, row, extents[layer.input], extents[layer.output])
        passes = [
            each for each in layer.passes[plane] if any(under[n] is not None for n in each.rows)
        ]
        for index, each in enumerate(passes or [None]):
            fields = {
                "after_loads": self._barrier["after_loads"],
                "finish_block": layer.finish_blocks[plane],
                "columns": grouping.scanned_columns(layer, extents),
                "strided": layer.strided,
                "spread": layer.spread,
                "first": index == 0,
                "to_bank": isa.NO_BANK,
                **{f"row{n}_bank": isa.NO_BANK for n in range(3)},
            }
            if each:  # Otherwise the matrix at address 0, which is all zeros.
                self._read_window(fields, layer.input, each, under)
            if index < len(passes) - 1:
                self._add(Unit.COMPUTE, fields)
        if name := layer.residual:
            address = self._read(fields, self._residual[name], name, row >> layer.halved, plane)
            fields |= {"addend_address": address, "addend_halved": layer.halved}
        fields |= self._destination(layer.output, row, plane)
        if is_stored:
            self._compute_and_store(fields, layer.output, row, plane)
        else:
            self._add(Unit.COMPUTE, fields)

    def _read_window(
        self, fields: dict[str, int], name: str, each: Pass, under: list[int | None]
    ) -> None:
        fields |= {"filter_block": each.filter_block, "matrix_block": each.matrix_block}
        for index in each.rows:
            if (row := under[index]) is not None:
                address = self._read(fields, self._window[name], name, row, each.plane)
                fields |= {f"row{index}_bank": row % BANKS, f"bank{row % BANKS}_address": address}

    def _read(self, fields: dict[str, int], ring: _Ring, name: str, row: int, plane: int) -> int:
        """Make the next compute wait for a row, and what replaces the row wait for it."""
        load = self._loaded_by.get((name, row, plane), 0)
        fields["after_loads"] = max(fields["after_loads"], load)
        ring.last_reader[row % ring.rows] = self._counts[Unit.COMPUTE] + 1
        return ring.address(row, plane)

    def _compute_and_store(self, fields: dict[str, int], name: str, row: int, plane: int) -> None:
        count = self._extents[name].pitch // BURST_BEATS
        start = self._outbox_end if self._outbox_end + count <= len(self._outbox_store) else 0
        self._outbox_end = end = start + count
        slot = {"outbox_address": start * BURST_BEATS}
        fields |= {**slot, "to_outbox": 1, "after_stores": max(self._outbox_store[start:end])}
        store = {**slot, "after_computes": self._add(Unit.COMPUTE, fields)}
        done = self._add(Unit.STORE, store | self._in_memory(name, row, plane))
        self._outbox_store[start:end] = [done] * count


def _transfer(address: int, words: int, beats: int) -> dict[str, int]:
    return {"address": address, "bursts": words // BURST_BEATS * beats, "last_beat": beats - 1}
