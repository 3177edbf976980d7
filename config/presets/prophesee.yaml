# event_camera: prophesee. An EVK, SilkyEvCam or other camera of metavision_driver.
/**/vehicle:
  ros__parameters:
    config_version: 1
    events: "/event_camera/events"
