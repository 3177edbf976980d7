# From `neuro-perception doctor`. Start it with `neuro-perception run THIS_FILE`,
# or with `ros2 launch neuro_perception car.launch.py config:=THIS_FILE`.
/**/vehicle:
  ros__parameters:
    config_version: 1
    points: "/lidar/points"
    events: "/event_camera/events"
    odom: "none"
    fixed_frame: "lidar"
    camera_info: "/camera/camera_info"
    image: "none"
    event_camera_info: "none"
    imu: "none"
/**/depth_completion:
  ros__parameters:
    config_version: 1
    scale: 0.59
