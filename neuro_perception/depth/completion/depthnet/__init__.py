"""The pre- and post-processing of DepthNet and DepthNet-DS (arXiv 2007.02438)."""
