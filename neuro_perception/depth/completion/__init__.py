"""One sweep and its calibration in, one dense depth image out."""
