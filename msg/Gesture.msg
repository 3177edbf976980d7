# One gesture, sent as soon as it is recognised. The header's stamp is that moment.
std_msgs/Header header

string label
float32 confidence             # 0 to 1.
builtin_interfaces/Time start  # When its movement began.
builtin_interfaces/Time end    # Its last movement so far: a wave may go on, with no new message.
