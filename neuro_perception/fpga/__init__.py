"""The ZCU104 accelerator: its gateware, compiler and driver, and the link to it."""
