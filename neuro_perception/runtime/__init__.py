"""The integer graph, its file and the back ends that run it."""
