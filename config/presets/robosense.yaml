# lidar: robosense, with rslidar_sdk.
/**/vehicle:
  ros__parameters:
    config_version: 1
    points: "/rslidar_points"
