"""A camera's words and records into events whose times never fall."""
