"""Stand-ins for what cannot run on the embedded cluster. None of them ships in a chart."""
