"""Turns groups into instructions, each waiting for just what it must."""

from collections import Counter
from dataclasses import dataclass, field
from itertools import accumulate

from neuro_perception.fpga import builds, isa
from neuro_perception.fpga.builds import BANKS, BEAT_BYTES, BURST_BEATS
from neuro_perception.fpga.compiler import grouping
from neuro_perception.fpga.compiler.grouping import Extent, Group
from neuro_perception.fpga.compiler.lowering import Layer
from neuro_perception.fpga.compiler.passes import Pass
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
            if layer := group.layers.get(name):
                self._compute_row(layer, row, name in group.stored)
            else:
                for plane in range(len(self._extents[name].beats)):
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

    def _destination(self, name: str, row: int, plane: int, column: int = 0) -> dict[str, int]:
        fields = {"to_bank": isa.NO_BANK}
        if ring := self._window.get(name):
            fields = {"to_bank": row % BANKS, "window_address": ring.address(row, plane) + column}
        if ring := self._residual.get(name):
            fields |= {"to_residual": 1, "residual_address": ring.address(row, plane) + column}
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

    def _compute_row(self, layer: Layer, row: int, is_stored: bool) -> None:
        name, is_begun = layer.output, False
        for plane in range(len(self._extents[name].beats)):
            slot = self._outbox_slot(name) if is_stored else None
            for phase in range(len(layer.passes)):
                fields, is_begun = self._sum(layer, row, plane, phase, is_begun)
                if layer.residual:
                    ring, at = self._residual[layer.residual], row >> layer.halved
                    address = self._read(fields, ring, layer.residual, at, plane)
                    fields["addend_address"] = address + (phase >> layer.halved)
                    fields["addend_halved"] = layer.halved
                fields |= self._destination(name, row, plane, phase)
                if slot:
                    fields["to_outbox"] = 1
                    fields["outbox_address"] = slot.start * BURST_BEATS + phase
                    fields["after_stores"] = max(self._outbox_store[part] for part in slot)
                self._add(Unit.COMPUTE, fields)
            if slot:
                self._store(slot, name, row, plane)

    def _sum(
        self, layer: Layer, row: int, plane: int, phase: int, is_begun: bool
    ) -> tuple[dict[str, int], bool]:
        """Adds all passes but the last. Returns that one, and whether the next plane is begun."""
        extents, planes = self._extents, layer.passes[phase]
        under = grouping.window_rows(layer, row, extents[layer.input], extents[layer.output])
        passes = [each for each in planes[plane] if any(under[n] is not None for n in each.rows)]
        has_pairs = any(each.paired for others in planes for each in others)
        begins_next = False
        for index, each in enumerate(passes or [None]):
            fields = {
                "after_loads": self._barrier["after_loads"],
                "finish_block": layer.finish_blocks[plane],
                "columns": grouping.scanned_columns(layer, extents),
                "strided": layer.strided,
                "spread": layer.spread and not layer.interleaved,
                "interleaved": layer.interleaved,
                "packed": layer.unpacks,
                "side": bool(layer.side),
                "first": index == 0 and not is_begun,
                "adds_bias": index == 0 and is_begun,
                "upper": has_pairs and plane % 2,
                "to_bank": isa.NO_BANK,
                **{f"row{n}_bank": isa.NO_BANK for n in range(3)},
            }
            if each:  # Otherwise the matrix at address 0, which is all zeros.
                self._read_window(fields, layer.input, each, under)
                if each.paired:
                    fields |= {"paired": 1, "second_first": not begins_next}
                    begins_next = True
            if index < len(passes) - 1:
                self._add(Unit.COMPUTE, fields)
        return fields, begins_next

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

    def _outbox_slot(self, name: str) -> range:
        """The parts of the outbox for a plane of a row."""
        count = self._extents[name].pitch // BURST_BEATS
        start = self._outbox_end if self._outbox_end + count <= len(self._outbox_store) else 0
        self._outbox_end = start + count
        return range(start, self._outbox_end)

    def _store(self, slot: range, name: str, row: int, plane: int) -> None:
        fields = self._in_memory(name, row, plane)
        fields["outbox_address"] = slot.start * BURST_BEATS
        fields["after_computes"] = self._counts[Unit.COMPUTE]
        self._outbox_store[slot.start : slot.stop] = [self._add(Unit.STORE, fields)] * len(slot)


def _transfer(address: int, words: int, beats: int) -> dict[str, int]:
    return {"address": address, "bursts": words // BURST_BEATS * beats, "last_beat": beats - 1}
