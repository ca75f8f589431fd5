"""The launcher, which runs one task's program. It is on the user's image: Python 3.9 and later, and no library."""
