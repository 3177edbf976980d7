"""The formats of files that hold one sweep each."""
