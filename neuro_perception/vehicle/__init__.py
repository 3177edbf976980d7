"""A vehicle as one config file describes it: its topics, its nodes and their settings."""
