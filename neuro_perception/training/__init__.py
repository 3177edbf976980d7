"""Networks, their training and their export. Only this package imports torch."""
