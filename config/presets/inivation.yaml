# event_camera: inivation. A DAVIS or DVXplorer, with libcaer_driver.
/**/vehicle:
  ros__parameters:
    config_version: 1
    events: "/event_camera/events"
    imu: "/event_camera/imu"
/**/motion:
  ros__parameters:
    config_version: 1
    builtin_imu: "libcaer_driver"  # It has no TF from its frame imu to camera.
