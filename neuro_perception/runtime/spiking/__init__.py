"""Integer spiking networks: their graph, its definition, and the event-driven back end."""
