"""Thin rclpy wrappers around the pipelines. Only this package imports ROS."""
