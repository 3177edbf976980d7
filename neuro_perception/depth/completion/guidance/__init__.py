"""The camera's image in the depth pipeline: it moves depth edges, and colours the cloud."""
