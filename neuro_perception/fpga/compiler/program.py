"""A compiled graph: the image of the accelerator's memory, and where the tensors lie in it."""

from dataclasses import dataclass

from neuro_perception.errors import InputError
from neuro_perception.fpga import isa
from neuro_perception.fpga.builds import BEAT_BYTES, BURST_BEATS, BURST_BYTES, SIDE_LANE, Build
from neuro_perception.fpga.compiler.assembler import Assembler, Instruction
from neuro_perception.fpga.compiler.grouping import PIPELINE_DEPTH, Extent, Group, extents_of, split
from neuro_perception.fpga.compiler.lowering import Parameters, lower
from neuro_perception.runtime.graph import Graph
from neuro_perception.runtime.passes import without_unused_layers

MAX_BYTES = 256 << 20
MAX_INSTRUCTIONS = 1 << 18
_TRANSFER_OVERHEAD = 100  # Cycles.
_NO_LOAD: Instruction = isa.Unit.LOAD, {"to_bank": isa.NO_BANK}  # It counts, and moves nothing.


@dataclass(frozen=True)
class Program:
    """Memory holds the code, the parameters and then the tensors."""

    image: bytes  # The first two.
    keeping_parameters: bytes  # In place of the image's start, if they are still on the chip.
    code_bursts: int
    size: int
    extents: dict[str, Extent]
    addresses: dict[str, int]
    groups: int
    serial_cycles: int  # What it would take if nothing overlapped.
    loaded_bytes: int  # With the parameters.
    stored_bytes: int


def compile_graph(
    graph: Graph, build: Build, height: int, width: int, revision: int = isa.REVISION
) -> Program:
    """Raises `InputError`, with the cause, for what does not fit."""
    graph = without_unused_layers(graph)
    layers, parameters = lower(graph, build, width, revision)
    extents = extents_of(graph, layers, build, height, width)
    groups = split(layers, graph, extents, revision)
    weights = parameters.data()
    weights += bytes(-len(weights) % (BURST_BEATS * build.lanes * isa.PARAMETER_BITS // 8))
    offsets, end = _placed(graph, groups, extents, len(weights))
    if end > MAX_BYTES:
        raise InputError(
            f"the model needs {end >> 20} MiB of the board's memory at "
            f"{width}x{height}, over the limit of {MAX_BYTES >> 20}: lower the scale, or crop"
        )
    instructions = _assembled(groups, extents, offsets, parameters, build)
    code = _encoded(instructions)
    for layer in layers:
        if layer.side:
            offsets[layer.side] = offsets[layer.output] + SIDE_LANE * build.bits // 8
    loaded, stored = (
        sum(fields.get("bursts", 0) for unit, fields in instructions if unit == wanted)
        for wanted in (isa.Unit.LOAD, isa.Unit.STORE)
    )
    serial = sum(
        fields["columns"] + 2 * PIPELINE_DEPTH if unit == isa.Unit.COMPUTE else _TRANSFER_OVERHEAD
        for unit, fields in instructions
    )
    return Program(
        image=code + weights,
        keeping_parameters=_encoded([_NO_LOAD])[: isa.INSTRUCTION_BYTES],
        code_bursts=len(code) // BURST_BYTES,
        size=len(code) + end,
        extents=extents,
        addresses={name: len(code) + offset for name, offset in offsets.items()},
        groups=len(groups),
        serial_cycles=serial + (loaded + stored) * BURST_BEATS,
        loaded_bytes=loaded * BURST_BYTES,
        stored_bytes=stored * BURST_BYTES,
    )


def _placed(
    graph: Graph, groups: list[Group], extents: dict[str, Extent], start: int
) -> tuple[dict[str, int], int]:
    """Offsets from the end of the code. A tensor takes the first gap that dead ones have left."""
    offsets, end = {}, start
    live: dict[str, range] = {}
    for index, names in enumerate([graph.inputs, *(sorted(group.stored) for group in groups)]):
        read = {name for group in groups[max(index - 1, 0) :] for name in group.loaded}
        kept = {*graph.inputs, *graph.outputs, *read}
        live = {name: span for name, span in live.items() if name in kept}
        for name in names:
            size, offset = extents[name].rows * extents[name].row_beats * BEAT_BYTES, start
            for span in sorted(live.values(), key=lambda span: span.start):
                if offset + size > span.start:
                    offset = span.stop
            offsets[name], live[name] = offset, range(offset, offset + size)
            end = max(end, offset + size)
    return offsets, end


def _assembled(
    groups: list[Group],
    extents: dict[str, Extent],
    offsets: dict[str, int],
    parameters: Parameters,
    build: Build,
) -> list[Instruction]:
    assembler = Assembler(extents, offsets)
    beats = build.lanes * isa.PARAMETER_BITS // (8 * BEAT_BYTES)
    assembler.load_parameters(0, parameters.words, beats)
    for group in groups:
        assembler.add_group(group)
    instructions = assembler.finished()
    if len(instructions) > MAX_INSTRUCTIONS:
        raise InputError(f"the program is over the limit of {MAX_INSTRUCTIONS:,} instructions")
    return instructions


def _encoded(instructions: list[Instruction]) -> bytes:
    """Padded to whole bursts, with addresses moved past the code."""
    size = -(-len(instructions) * isa.INSTRUCTION_BYTES // BURST_BYTES) * BURST_BYTES
    words = []
    for unit, fields in instructions:
        moved = {"address": fields["address"] + size} if "address" in fields else {}
        bits = isa.pack(isa.INSTRUCTIONS[unit], {**fields, **moved, "unit": unit})
        words.append(bits.to_bytes(isa.INSTRUCTION_BYTES, "little"))
    return b"".join(words).ljust(size, b"\xff")
