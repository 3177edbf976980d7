# event_camera: dvs. A DVS or DAVIS, with a driver that sends dvs_msgs.
/**/vehicle:
  ros__parameters:
    config_version: 1
    events: "/dvs/events"
    imu: "/dvs/imu"
/**/motion:
  ros__parameters:
    config_version: 1
    builtin_imu: "rpg_dvs_ros"  # It labels the camera's gyro base_link.
