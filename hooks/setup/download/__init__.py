"""`setup.downloads`: fetch each one, check it, and move it into place."""
