"""The contract between the gateware and its software: instructions, parameters and registers.

Three units run side by side, each through its own instructions in order: one loads rows from
memory, one computes rows, and one stores them. An instruction waits until each unit has completed
as many as its `after_` fields say. Those point only backwards, so a program cannot deadlock.

A revision only adds fields, at the end of a layout, and 0 in them means what was done before. So
new gateware runs old programs, and the compiler writes for older gateware by leaving them out.
Any other change needs a new `VERSION`.
"""

from enum import IntEnum, IntFlag

from neuro_perception.fpga.builds import BANKS, Build

MAGIC, VERSION = 0x4E50, 1
REVISION = 1  # The first release is revision 0.
INSTRUCTION_BYTES = 32
PARAMETER_BITS = 16  # A lane's share of a word of the parameter memory.
COUNT_BITS = 20
NO_BANK = BANKS
FILTER_FRACTION = 20
PACKED_CHANNELS = 2  # Of a packed tensor, whose words hold as many pixels as fit.


class Signed(int):
    """The width of a field in two's complement."""


Layout = dict[str, int]  # Each field's width, from the lowest bits up.


class Unit(IntEnum):
    LOAD = 0
    COMPUTE = 1
    STORE = 2


class Rounding(IntEnum):
    """How a sum becomes a code, as in the reference back end."""

    POINTWISE = 0  # The residual is added before the Q15 multiply.
    INT8 = 1
    INT16 = 2


FRACTIONS = {Rounding.POINTWISE: 15, Rounding.INT8: 20, Rounding.INT16: 12}

WAITS: Layout = {f"after_{unit.name.lower()}s": COUNT_BITS for unit in Unit}
HEADER: Layout = {"unit": 2, **WAITS}
_TRANSFER: Layout = {"address": 32, "bursts": 14, "last_beat": 2}  # A word has 1 to 4 beats.
_DESTINATION: Layout = {
    "to_bank": 2,
    "window_address": 13,
    "to_residual": 1,
    "residual_address": 13,
}
INSTRUCTIONS: dict[Unit, Layout] = {
    Unit.LOAD: {**HEADER, **_TRANSFER, **_DESTINATION, "to_parameters": 1},
    Unit.COMPUTE: {
        **HEADER,
        **{f"{block}_block": 14 for block in ("filter", "matrix", "finish")},
        **{f"bank{bank}_address": 13 for bank in range(BANKS)},  # Even.
        **{f"row{row}_bank": 2 for row in range(3)},  # NO_BANK gives a row of zeros.
        "columns": 12,  # Of the input, as spread.
        "strided": 1,
        "spread": 1,  # The input stands on the even columns, with zeros between.
        "first": 1,  # Sums start from the bias, and not from the accumulators.
        "addend_address": 13,  # In the residual memory.
        "addend_halved": 1,  # Each of its pixels serves two columns.
        **_DESTINATION,
        "to_outbox": 1,
        "outbox_address": 12,
        # Revision 1.
        "packed": 1,  # The input is. Each depthwise unit takes its `packed_channel`.
        "interleaved": 1,  # Results go to every second column, and so do addends.
        "side": 1,  # SIDE_LANE multiplies the window's centre, and not the filters' results.
        "paired": 1,  # Each weight is two bytes, the upper one for a second plane of the output.
        "upper": 1,  # Sums use the accumulators' upper half, and a second plane's the lower.
        "second_first": 1,  # The second plane's sums start from 0.
        "adds_bias": 1,  # For sums that started so.
    },
    Unit.STORE: {**HEADER, **_TRANSFER, "outbox_address": 12, "ends_program": 1},
}
FINISH: Layout = {
    "bias": Signed(32),
    "shift": 5,
    "multiplier": 15,
    "gain": Signed(23),
    "addend_zero": Signed(8),
    "leak": 13,
    "offset": Signed(29),  # The zero point and a half, before the last shift.
    "rounding": 2,
}


def centred_bits(build: Build) -> int:
    """The width of a code less its zero point. Only int8 tensors have one."""
    return max(build.bits, 9)


def filter_layout(build: Build) -> Layout:
    """One depthwise unit's parameters."""
    return {
        **{f"weight{tap}": Signed(build.bits) for tap in range(9)},
        "zero": Signed(8),
        "bias": Signed(32),
        "shift": 5,
        "multiplier": 23,
        "low": Signed(centred_bits(build)),
        "high": Signed(centred_bits(build)),
        "packed_channel": 1,  # Revision 1.
    }


def block_words(layout: Layout) -> int:
    """The words of parameter memory that hold this layout for every lane."""
    return -(-sum(layout.values()) // PARAMETER_BITS)


def pack(layout: Layout, fields: dict[str, int]) -> int:
    """The bits of these fields. The others are 0."""
    bits = position = used = 0
    for name, width in layout.items():
        if name in fields:
            value, low = int(fields[name]), -(1 << width - 1) if isinstance(width, Signed) else 0
            if not low <= value < low + (1 << width):
                raise OverflowError(f"{name} = {value} does not fit {width} bits")
            bits |= (value & (1 << width) - 1) << position
            used += 1
        position += width
    if used != len(fields):
        raise KeyError(f"unknown fields: {sorted(set(fields) - set(layout))}")
    return bits


class Register(IntEnum):
    """Byte offsets on the AXI4-Lite port."""

    ID = 0x00  # MAGIC << 16 | VERSION
    BUILD = 0x04  # MHz << 16 | bits << 8 | lanes
    CONTROL = 0x08
    STATUS = 0x0C
    BASE = 0x10  # Where the program is. Its addresses count from here. A reset makes it 0.
    BURSTS = 0x14  # Its length.
    CYCLES = 0x18
    COMPUTING = 0x1C  # Cycles in which a row was being read into the array.
    LOAD_STALLS = 0x20  # Cycles in which the idle array waited for a load,
    STORE_STALLS = 0x24  # or else for a store.
    REVISION = 0x28  # Reads 0 in the first release, as every unused offset does.


class Control(IntFlag):
    START = 1  # Ignored while BUSY.
    STOP = 2  # Resets the core, lets the bursts in flight end, and lowers the interrupt.


class Status(IntFlag):
    BUSY = 1
    DONE = 2
    BUS_ERROR = 4
