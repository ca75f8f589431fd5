"""Downloads and git checkouts, before a task's program starts."""

REQUIRES = "setup"
