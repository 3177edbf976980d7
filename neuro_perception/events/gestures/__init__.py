"""From filtered events to gestures."""
