# Builds accelerator.bit and accelerator.hwh for a ZCU104 from accelerator.v in this folder.
# For Vivado 2024.1 and PYNQ 3.1. NOT YET RUN: no Vivado was at hand.
#
#   vivado -mode batch -source vivado.tcl

set mhz @MHZ@
set here [file dirname [file normalize [info script]]]

create_project -force accelerator [file join $here project] -part xczu7ev-ffvc1156-2-e
set_property board_part xilinx.com:zcu104:part0:1.1 [current_project]
add_files [list [file join $here accelerator.v]]
update_compile_order -fileset sources_1
create_bd_design system

# HP0 and HP2 reach different ports of the memory controller.
set ps [create_bd_cell -type ip -vlnv xilinx.com:ip:zynq_ultra_ps_e:3.5 ps]
apply_bd_automation -rule xilinx.com:bd_rule:zynq_ultra_ps_e -config {apply_board_preset 1} $ps
set_property -dict [list \
    CONFIG.PSU__USE__M_AXI_GP0 0 CONFIG.PSU__USE__M_AXI_GP1 0 CONFIG.PSU__USE__M_AXI_GP2 1 \
    CONFIG.PSU__USE__S_AXI_GP2 1 CONFIG.PSU__SAXIGP2__DATA_WIDTH 128 \
    CONFIG.PSU__USE__S_AXI_GP4 1 CONFIG.PSU__SAXIGP4__DATA_WIDTH 128 \
    CONFIG.PSU__USE__IRQ0 1 CONFIG.PSU__CRL_APB__PL0_REF_CTRL__FREQMHZ 100] $ps

# The processor's own dividers cannot make 200 MHz: they would give 187.5.
set clock [create_bd_cell -type ip -vlnv xilinx.com:ip:clk_wiz:6.0 clock]
set_property -dict [list CONFIG.CLKOUT1_REQUESTED_OUT_FREQ $mhz CONFIG.USE_RESET false \
    CONFIG.PRIM_SOURCE No_buffer] $clock
create_bd_cell -type ip -vlnv xilinx.com:ip:proc_sys_reset:5.0 reset
create_bd_cell -type module -reference neuro_perception_accelerator accelerator

# PYNQ finds interrupts behind a controller. This one's input is a level.
set interrupts [create_bd_cell -type ip -vlnv xilinx.com:ip:axi_intc:4.1 interrupts]
set_property -dict [list CONFIG.C_IRQ_CONNECTION 1 CONFIG.C_KIND_OF_INTR.VALUE_SRC USER] $interrupts
set_property CONFIG.C_KIND_OF_INTR 0x00000000 $interrupts

set clocked {ps/maxihpm0_lpd_aclk ps/saxihp0_fpd_aclk ps/saxihp2_fpd_aclk reset/slowest_sync_clk
    accelerator/aclk interrupts/s_axi_aclk}
set with_reset {accelerator/aresetn interrupts/s_axi_aresetn}
foreach {name master slaves} {
    control ps/M_AXI_HPM0_LPD {accelerator/s_axi interrupts/s_axi}
    rows accelerator/m_axi0 ps/S_AXI_HP0_FPD
    results accelerator/m_axi1 ps/S_AXI_HP2_FPD
} {
    set cell [create_bd_cell -type ip -vlnv xilinx.com:ip:smartconnect:1.0 $name]
    set_property -dict [list CONFIG.NUM_SI 1 CONFIG.NUM_MI [llength $slaves]] $cell
    connect_bd_intf_net [get_bd_intf_pins $master] [get_bd_intf_pins $name/S00_AXI]
    set index 0
    foreach slave $slaves {
        connect_bd_intf_net [get_bd_intf_pins $name/M0${index}_AXI] [get_bd_intf_pins $slave]
        incr index
    }
    lappend clocked $name/aclk
    lappend with_reset $name/aresetn
}
foreach {source sinks} [list \
    ps/pl_clk0 clock/clk_in1 clock/clk_out1 $clocked clock/locked reset/dcm_locked \
    ps/pl_resetn0 reset/ext_reset_in reset/peripheral_aresetn $with_reset \
    accelerator/irq interrupts/intr interrupts/irq ps/pl_ps_irq0] {
    foreach sink $sinks { connect_bd_net [get_bd_pins $source] [get_bd_pins $sink] }
}

assign_bd_address -target_address_space [get_bd_addr_spaces accelerator/m_axi0] \
    [get_bd_addr_segs ps/SAXIGP2/HP0_DDR_LOW]
assign_bd_address -target_address_space [get_bd_addr_spaces accelerator/m_axi1] \
    [get_bd_addr_segs ps/SAXIGP4/HP2_DDR_LOW]
assign_bd_address
validate_bd_design
save_bd_design
add_files [list [make_wrapper -files [get_files system.bd] -top]]
set_property top system_wrapper [current_fileset]

launch_runs impl_1 -to_step write_bitstream -jobs 4
wait_on_run impl_1
if {[get_property PROGRESS [get_runs impl_1]] ne "100%"} {
    error "implementation failed: see the logs in $here/project"
}
open_run impl_1
report_utilization -file [file join $here utilisation.txt]
report_timing_summary -file [file join $here timing.txt]
foreach figure {STATS.WNS STATS.WHS} {
    if {[get_property $figure [get_runs impl_1]] < 0} {
        error "timing is not met at $mhz MHz: see timing.txt, and try a lower --mhz"
    }
}
file copy -force [file join $here project accelerator.runs impl_1 system_wrapper.bit] \
    [file join $here accelerator.bit]
file copy -force \
    [file join $here project accelerator.gen sources_1 bd system hw_handoff system.hwh] \
    [file join $here accelerator.hwh]
