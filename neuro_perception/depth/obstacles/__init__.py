"""What a planner needs of a depth image: obstacles without the ground, and a scan."""
