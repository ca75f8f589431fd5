"""What the leader keeps of a run, and shows to others. No decision waits for any of it."""
