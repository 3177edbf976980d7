"""Says what will not work on a robot, and how to mend it."""
