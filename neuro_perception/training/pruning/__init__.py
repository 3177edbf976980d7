"""Makes a trained network smaller and faster. See docs/how-to/training.md."""
