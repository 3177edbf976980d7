"""Generated scenes and sensors."""
