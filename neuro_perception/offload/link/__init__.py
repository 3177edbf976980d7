"""The link to a board: its protocol, server and client, and when to rely on it."""
