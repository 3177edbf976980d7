"""One file a command, and one for each large part of it."""
