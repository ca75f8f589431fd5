"""Cloud TPU discovery."""

REQUIRES = "google"
