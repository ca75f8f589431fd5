"""When a conversion or a verdict may start: one at a time for a session, and only within the memory limit."""
