"""ROS 1 bags and rosbag2, whole or damaged."""
