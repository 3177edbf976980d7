"""The whole accelerator, and its Verilog.

m_axi0 -> loader -> window banks -> depthwise units -> multiply array -> outbox -> storer -> m_axi1
                 -> residual memory ---------------------^      |
                    (results also go back to both) <------------+
"""

import re
from pathlib import Path
from typing import Any

from amaranth import Cat, ClockDomain, Elaboratable, Module, ResetInserter
from amaranth.back import verilog

from neuro_perception.fpga.builds import Build
from neuro_perception.fpga.gateware.axi import ReadPort, Wires, WritePort
from neuro_perception.fpga.gateware.buffers import Buffers
from neuro_perception.fpga.gateware.control import ControlPort
from neuro_perception.fpga.gateware.engine import Engine
from neuro_perception.fpga.gateware.library import Library
from neuro_perception.fpga.gateware.pipeline import delayed
from neuro_perception.fpga.gateware.sequencer import Sequencer
from neuro_perception.fpga.gateware.transfers import Loader, Storer
from neuro_perception.fpga.isa import Register, Unit

TOP = "neuro_perception_accelerator"


class Top(Elaboratable):
    """The core is held in reset between programs. The ports are not, so that they can drain."""

    def __init__(self, build: Build, library: Library) -> None:
        self._build, self._library, self.wires = build, library, Wires()
        self._clock, self._not_reset = self.wires.pin("aclk"), self.wires.pin("aresetn")
        self._control = control = ControlPort(build, self.wires)
        self._rows = ReadPort(self.wires, "m_axi0", control.base, control.running, bursts=8)
        self._program = ReadPort(self.wires, "m_axi1", control.base, control.running, bursts=4)
        self._results = WritePort(self.wires, "m_axi1", control.base, control.running)

    def elaborate(self, platform: Any) -> Module:
        m, core, control = Module(), Module(), self._control
        m.domains.sync = domain = ClockDomain()
        m.d.comb += [domain.clk.eq(self._clock), domain.rst.eq(~self._not_reset)]
        ports = self._rows, self._program, self._results
        m.submodules.control = control
        m.submodules.rows, m.submodules.program, m.submodules.results = ports

        buffers = Buffers(core, self._build, self._library)
        core.submodules.sequencer = sequencer = Sequencer(self._program, control.bursts)
        loads, computes, stores = sequencer.queues
        core.submodules.loader = loader = Loader(buffers, loads, self._rows)
        core.submodules.engine = engine = Engine(self._build, self._library, buffers, computes)
        core.submodules.storer = storer = Storer(buffers, stores, self._results)
        core.d.sync += loader.waits.eq(buffers.contended(engine.claims))
        m.submodules.core = ResetInserter(delayed(m, ~control.running))(core)

        for_load, for_store = computes.awaited[Unit.LOAD], computes.awaited[Unit.STORE]
        m.d.sync += [
            control.finished.eq(storer.finished),
            control.failed.eq(Cat(port.failed for port in ports).any()),
            control.ports_idle.eq(Cat(port.idle for port in ports).all()),
            control.events[Register.CYCLES].eq(1),
            control.events[Register.COMPUTING].eq(engine.scanning),
            control.events[Register.LOAD_STALLS].eq(~engine.scanning & for_load),
            control.events[Register.STORE_STALLS].eq(~engine.scanning & ~for_load & for_store),
        ]
        return m


def vivado_script(build: Build) -> str:
    """It expects the Verilog beside it, as `accelerator.v`."""
    return Path(__file__).with_name("vivado.tcl").read_text().replace("@MHZ@", str(build.mhz))


def emit_verilog(build: Build) -> str:
    """One file, whose top module is `TOP`."""
    library = Library()
    top = Top(build, library)
    texts = {TOP: verilog.convert(top, name=TOP, ports=top.wires.all, emit_src=False)}
    while missing := [name for name in library.modules if name not in texts]:
        text = verilog.convert(library.modules[missing[0]], name=missing[0], emit_src=False)
        # UltraRAM cannot be initialised, and Vivado would fall back on block RAM.
        texts[missing[0]] = re.sub(r"  initial begin\n.*?\n  end\n", "", text, flags=re.DOTALL)
    return re.sub(r"\(\* top = +1 +\*\)\n", "", "\n".join(texts.values()))  # Each claims it.
