# lidar: ouster. An OS0, OS1 or OS2, with ouster_ros.
/**/vehicle:
  ros__parameters:
    config_version: 1
    points: "/ouster/points"
