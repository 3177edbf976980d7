# lidar: velodyne. A VLP-16, HDL-32E or HDL-64E, with velodyne_pointcloud.
/**/vehicle:
  ros__parameters:
    config_version: 1
    points: "/velodyne_points"
