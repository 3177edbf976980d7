"""The example layer for Nav2."""

import yaml

from neuro_perception.depth.config import ObstacleConfig
from neuro_perception.files import shared_file


def test_the_layer_marks_at_any_altitude_and_can_clear_all_that_it_marks():
    """Nav2 limits heights in its global frame, for the layer and again for each source."""
    content = yaml.safe_load(shared_file("config/nav2_costmap.yaml").read_text())
    layer = content["local_costmap"]["local_costmap"]["ros__parameters"]["depth_layer"]
    cloud, scan = layer["obstacles"], layer["scan"]
    for limits in (layer, cloud, scan):
        assert limits["min_obstacle_height"] < -500 and limits["max_obstacle_height"] > 9000
    assert cloud["obstacle_max_range"] < scan["raytrace_max_range"] < ObstacleConfig.obstacle_range
