"""Runs the nodes' pipelines over recordings, scores them, and writes a report."""
