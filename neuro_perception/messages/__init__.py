"""ROS messages to and from sensor data, for rclpy's classes and rosbags' alike."""
