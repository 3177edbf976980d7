"""The two ways to reach the accelerator: PYNQ on the board, and Verilator anywhere."""
