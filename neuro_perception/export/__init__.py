"""Spiking networks in the formats of other engines."""
