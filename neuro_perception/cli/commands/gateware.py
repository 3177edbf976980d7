"""`neuro-perception gateware`: the accelerator's Verilog, its Vivado script and its size."""

import argparse
import dataclasses
from typing import Any

from neuro_perception.cli.options import add_command, add_out
from neuro_perception.files import write_atomically
from neuro_perception.fpga.builds import BUILDS
from neuro_perception.notes import Notes

_EPILOG = """\
examples:
  neuro-perception gateware --build small --out small
  cd small && vivado -mode batch -source vivado.tcl
"""


def add_parser(commands: Any) -> None:
    parser = add_command(
        commands,
        "gateware",
        run,
        "write the FPGA accelerator's Verilog and Vivado script",
        "Write DIR/accelerator.v, and DIR/vivado.tcl, which makes it a bitstream.",
        _EPILOG,
    )
    add_out(parser, "Where to write.", "DIR")
    builds = "; ".join(f"{name}: {build}" for name, build in BUILDS.items())
    parser.add_argument("--build", choices=BUILDS, default="full", help=f"{builds}. Default: full.")
    for name in "lanes", "bits", "mhz":
        parser.add_argument(f"--{name}", type=int, metavar="N", help="In place of the build's.")
    parser.add_argument(
        "--estimate", action="store_true", help="Also synthesise with Yosys, which takes minutes."
    )


def run(args: argparse.Namespace, notes: Notes) -> None:
    from neuro_perception.fpga.gateware import synthesis, top

    given = {name: getattr(args, name) for name in ("lanes", "bits", "mhz")}
    changes = {name: value for name, value in given.items() if value is not None}
    build = dataclasses.replace(BUILDS[args.build], **changes)
    verilog = top.emit_verilog(build)
    write_atomically(args.out / "accelerator.v", verilog.encode())
    write_atomically(args.out / "vivado.tcl", top.vivado_script(build).encode())
    print(f"Wrote {build} to {args.out}.", flush=True)
    if args.estimate:
        found = synthesis.estimate(verilog, top.TOP)
        for name, total in synthesis.XCZU7EV.items():
            used = found.resources[name]
            print(f"{name:5}{used:10,.0f} of {total:7,}{used / total:6.0%}")
        print(f"At most {found.lut_levels} LUT levels between registers, at {found.deepest_net}")
