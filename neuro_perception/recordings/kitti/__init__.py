"""KITTI's raw, object and depth-completion folders."""
