"""Depth beyond the rings: the ground and upright things go on below and above the band."""
