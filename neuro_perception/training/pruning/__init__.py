"""Makes a trained network smaller and faster. See docs/pruning.md."""
