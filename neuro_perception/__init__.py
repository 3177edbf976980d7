"""Dense depth from LiDAR sweeps, with or without ROS 2.

The names in `__all__` are the public Python interface. The sub-packages are internal.
"""

from neuro_perception.depth.completion.completer import DepthCompleter, DepthImage
from neuro_perception.depth.completion.config import DepthConfig
from neuro_perception.errors import InputError
from neuro_perception.sensors.camera import Camera

__version__ = "0.1.0"
__all__ = ["Camera", "DepthCompleter", "DepthConfig", "DepthImage", "InputError", "__version__"]
