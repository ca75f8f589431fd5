"""Ask every worker for a profile, and give its verdict."""
