"""A program's output and steps: pass the one on, and tell the leader of the other."""
