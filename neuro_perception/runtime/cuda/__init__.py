"""The back end for NVIDIA GPUs, through CuPy. The kernels are in native/cuda."""
