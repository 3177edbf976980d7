"""From filtered events to moving and looming objects."""
