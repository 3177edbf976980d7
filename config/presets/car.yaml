# platform: car. Far obstacles, up to a little over a LiDAR on the roof.
/**/depth_completion:
  ros__parameters:
    config_version: 1
    min_depth: 1.0  # Nearer returns are of the car itself.
    obstacle_range: 40.0
    obstacle_band: [-4.0, 0.5]
    obstacle_voxel: 0.2
