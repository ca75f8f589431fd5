"""Put `code` and `setup.packages` in place, on the user's image, before the launcher starts."""
