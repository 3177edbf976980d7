"""Event cameras' files and bags."""
