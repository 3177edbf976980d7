"""Plain sensor data: sweeps, cameras and transforms."""
