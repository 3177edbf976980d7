# Pixels are those of the filtered events, from the top left.
uint32 id  # Stays the same while the object is followed.

float32 x  # The centre of its box.
float32 y
float32 width
float32 height
float32 vx  # Its velocity in the image, in pixels a second.
float32 vy
float32 confidence  # 0 to 1.

geometry_msgs/Vector3 bearing  # A unit vector in the optical frame.
float32 time_to_contact        # Seconds; infinite unless it looms.
float32 distance               # Metres along the bearing; NaN without the LiDAR's depth.
