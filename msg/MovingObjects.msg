# What moves in one 10 ms window, whose end is the stamp. An empty list follows the last object.
std_msgs/Header header

MovingObject[] objects
