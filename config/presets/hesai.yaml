# lidar: hesai, with hesai_ros_driver.
/**/vehicle:
  ros__parameters:
    config_version: 1
    points: "/lidar_points"
