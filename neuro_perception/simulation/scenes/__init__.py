"""Random places as triangles, seen by LiDARs and cameras through Open3D's ray casting."""
