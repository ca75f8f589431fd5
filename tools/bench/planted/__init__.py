"""Training programs with a known fault, or none, for the verdict's benchmark. They run under a framework's Python."""
