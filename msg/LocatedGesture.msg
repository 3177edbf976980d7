# A gesture, and where it was made. The header's stamp is the moment that it was recognised.
std_msgs/Header header

string label
float32 confidence  # 0 to 1.

# The box that the hand has swept so far, in pixels of the filtered events, from the top left.
float32 x  # Its centre.
float32 y
float32 width
float32 height

# Of the box's centre: a unit vector in the optical frame. NaN if `gesture` runs without `motion`.
geometry_msgs/Vector3 bearing
