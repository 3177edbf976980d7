# event_camera: inivation. A DAVIS or DVXplorer, with libcaer_driver.
/**/vehicle:
  ros__parameters:
    config_version: 1
    events: "/event_camera/events"
    imu: "/event_camera/imu"
