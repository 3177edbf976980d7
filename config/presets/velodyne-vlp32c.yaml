# lidar: velodyne-vlp32c, with velodyne_pointcloud.
/**/vehicle:
  ros__parameters:
    config_version: 1
    points: "/velodyne_points"
