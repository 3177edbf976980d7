"""A board on its own: a Velodyne's packets in, depth images out."""
