"""What runs beside the agent of Google's inverting proxy, to give the viewer a URL and keep it alive."""

REQUIRES = "google"
