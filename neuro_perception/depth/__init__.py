"""From a LiDAR sweep to a dense depth image."""
