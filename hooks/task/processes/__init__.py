"""A program's processes: which there are, whether they work or save, and how they are stopped."""
