"""What every kind of pod may need: errors, files, retries, and one client for each outside service."""
