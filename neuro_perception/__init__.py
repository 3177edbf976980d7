"""Dense depth from LiDAR sweeps, with or without ROS 2."""

__version__ = "0.1.0"
