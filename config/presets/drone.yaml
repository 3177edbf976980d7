# platform: drone. Little power, and obstacles near its own height.
/**/depth_completion:
  ros__parameters:
    config_version: 1
    model: "pruned"
    obstacle_range: 20.0
    obstacle_band: [-1.0, 1.0]
