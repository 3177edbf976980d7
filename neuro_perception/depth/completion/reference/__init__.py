"""The numpy definition of each stage around the network. All floats are float32, never fused."""
