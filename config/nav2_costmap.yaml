# An example: add the layer to your own Nav2 parameters. The ranges suit the default obstacle_range.
local_costmap:
  local_costmap:
    ros__parameters:
      global_frame: odom
      robot_base_frame: base_link
      rolling_window: true
      width: 20
      height: 20
      resolution: 0.1
      plugins: ["depth_layer", "inflation_layer"]
      depth_layer:
        plugin: "nav2_costmap_2d::ObstacleLayer"
        observation_sources: obstacles scan
        # The cloud marks. Nav2 limits heights in global_frame, which would empty the map on a hill
        # or in flight. The depth node has already taken out the ground and what is too high.
        min_obstacle_height: -10000.0
        max_obstacle_height: 10000.0
        obstacles:
          topic: /depth/obstacles
          data_type: "PointCloud2"
          marking: true
          clearing: false
          obstacle_max_range: 10.0
          min_obstacle_height: -10000.0
          max_obstacle_height: 10000.0
        # The scan clears, also where a beam meets nothing.
        scan:
          topic: /depth/scan
          data_type: "LaserScan"
          marking: false
          clearing: true
          inf_is_valid: true
          raytrace_max_range: 12.0
          min_obstacle_height: -10000.0
          max_obstacle_height: 10000.0
      inflation_layer:
        plugin: "nav2_costmap_2d::InflationLayer"
        inflation_radius: 0.7
