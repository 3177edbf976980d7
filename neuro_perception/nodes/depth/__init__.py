"""Parts of the depth nodes."""
