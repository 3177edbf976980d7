"""Bags and KITTI folders, read as plain sensor data."""
