"""The accelerator in Amaranth. `top.py` shows how the parts fit together."""
