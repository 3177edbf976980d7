"""Event cameras: decoding, time, noise filtering and representations."""
