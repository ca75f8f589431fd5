"""`setup.repositories`: check each one out, with its submodules and LFS files."""
