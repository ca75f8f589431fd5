"""Where profiles are kept, in a folder or a bucket, and the list of their sessions."""
