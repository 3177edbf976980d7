# What became of one sweep. The header is that of its depth image.
std_msgs/Header header

string backend       # The kernels that computed it.
uint32 returns       # Returns inside the image.
uint32 hidden        # Returns dropped because the camera cannot see them.
float32 pipeline_ms  # Time from points to depth and confidence.
uint64 skipped       # Sweeps passed over for a newer one, since the node started.
