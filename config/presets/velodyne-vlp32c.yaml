# lidar: velodyne-vlp32c, with velodyne_pointcloud.
/**/vehicle:
  ros__parameters:
    config_version: 1
    points: "/velodyne_points"
/**/depth_completion:
  ros__parameters:
    config_version: 1
    max_gap_deg: 10.0  # Its lowest rings are over 9 degrees apart.
