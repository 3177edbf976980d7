"""The `gateware` command's files, and the Yosys estimate."""

import re
import subprocess
import sys

import pytest

from neuro_perception.cli.main import main
from neuro_perception.errors import InputError
from neuro_perception.fpga.buses.pynq_board import CELL
from neuro_perception.fpga.device import DeviceConfig, open_device
from neuro_perception.fpga.gateware.synthesis import estimate
from neuro_perception.fpga.gateware.top import TOP

# Vivado's commands print themselves. A query gives back its last word.
_VIVADO = """
proc unknown {args} { puts [join $args]; return [lindex $args end] }
proc get_property {name object} { expr {$name eq "PROGRESS" ? "100%" : $::slack} }
rename file real_file
proc file {action args} { if {$action eq "copy"} { puts copy } { real_file $action {*}$args } }
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("a build")
    assert main(["gateware", "--build", "small", "--mhz", "125", "--out", str(folder)]) == 0
    return folder


def run_script(folder, slack):
    (folder / "run.tcl").write_text(f"{_VIVADO}set slack {slack}\nsource vivado.tcl\n")
    return subprocess.run(["tclsh", "run.tcl"], cwd=folder, capture_output=True, text=True)


def test_the_vivado_script_connects_every_port_of_the_verilog(folder):
    verilog = (folder / "accelerator.v").read_text()
    ports = re.search(rf"module {TOP}\((.*?)\);", verilog, re.DOTALL)[1].replace("\n", "")
    interfaces = {re.sub(r"(?<=axi)(\d?)_.*", r"\1", port.strip()) for port in ports.split(",")}
    result = run_script(folder, 0.1)
    assert result.returncode == 0, result.stderr
    connections = "\n".join(line for line in result.stdout.splitlines() if "connect_bd" in line)
    assert set(re.findall(rf"{CELL}/(\w+)", connections)) == interfaces
    assert f"-reference {TOP} {CELL}\n" in result.stdout
    assert "REQUESTED_OUT_FREQ 125 " in result.stdout


def test_vivado_finds_no_second_top_and_no_large_memory_to_initialise(folder):
    modules = (folder / "accelerator.v").read_text().split("endmodule")
    memories = [each for each in modules if re.search('ram_style = "(block|ultra)"', each)]
    assert memories and not any("initial begin" in each for each in memories)
    assert not any("(* top" in each for each in modules)


def test_a_bitstream_that_misses_timing_is_not_handed_over(folder):
    result = run_script(folder, -0.1)
    assert "timing is not met at 125 MHz" in result.stderr
    assert "copy" not in result.stdout.split()


def test_the_estimate_counts_cells_and_levels_through_the_hierarchy():
    found = estimate(
        """
        module parity(input [5:0] a, output y); assign y = ^a; endmodule
        module top(input clk, input [20:0] a, input [15:0] b, c, output reg y, output reg [31:0] p);
          wire [3:0] t;
          parity one(a[5:0], t[0]), two({t[0], a[10:6]}, t[1]), three({t[1], a[15:11]}, t[2]),
            four({t[2], a[20:16]}, t[3]);
          always @(posedge clk) begin y <= t[3]; p <= b * c; end
        endmodule
        """,
        "top",
    )
    assert found.resources == {"LUT": 4, "FF": 33, "DSP": 1, "BRAM": 0, "URAM": 0}
    assert found.lut_levels == 4


def test_the_pynq_bus_names_what_is_missing(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pynq", None)
    config = DeviceConfig(bitstream=str(tmp_path / "a.bit"))
    with pytest.raises(InputError, match="needs --bitstream"):
        open_device(DeviceConfig())
    for suffix in "bit", "hwh":
        with pytest.raises(InputError, match=rf"a\.{suffix}: there is no such file"):
            open_device(config)
        (tmp_path / f"a.{suffix}").touch()
    with pytest.raises(InputError, match="needs a board with PYNQ"):
        open_device(config)


def test_the_command_replaces_its_own_files(folder, monkeypatch):
    verilog = (folder / "accelerator.v").read_text()
    monkeypatch.setattr("neuro_perception.fpga.gateware.top.emit_verilog", lambda _: verilog)
    assert main(["gateware", "--build", "small", "--mhz", "125", "--out", str(folder)]) == 0
