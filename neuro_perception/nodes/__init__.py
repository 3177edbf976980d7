"""ROS 2 nodes and their parts. Nothing outside this package imports ROS."""
