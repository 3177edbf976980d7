"""Brings the sweeps, pictures and odometry of one vehicle to one time and one geometry."""
