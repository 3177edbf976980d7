# lidar: livox. A Mid-360 or HAP, with livox_ros_driver2.
/**/vehicle:
  ros__parameters:
    config_version: 1
    points: "/livox/lidar"
/**/depth_completion:
  ros__parameters:
    config_version: 1
    livox_sweeps: 5  # They are joined with odometry, or while it stands still.
