"""What runs beside the viewer, with the standard library alone."""
