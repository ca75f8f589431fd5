"""HTTP: the server, its requests and replies, and which URLs may pass."""
