"""A camera's events in, clean and upright ones out."""
