"""The programs that run in the pods of the xprofiler and tf-distributed charts."""
