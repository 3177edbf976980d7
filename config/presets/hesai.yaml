# lidar: hesai, with hesai_ros_driver.
/**/vehicle:
  ros__parameters:
    config_version: 1
    points: "/lidar_points"
/**/depth_completion:
  ros__parameters:
    config_version: 1
    max_gap_deg: 7.0  # A Pandar's lowest rings are 6 degrees apart.
