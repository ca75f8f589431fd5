"""`KerasCallback`, which fit.py holds."""
