"""Parts of the event nodes."""
