"""Training of DepthNet and DepthNet-DS (arXiv 2007.02438)."""
