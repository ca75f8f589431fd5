"""The run's leader. decide.py makes its decisions, loop.py does their I/O, and record/ keeps what happened."""
