"""Depth on a board: the link to it, the fall-back, and a board that stands alone."""
