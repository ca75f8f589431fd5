"""What the containers of one task's pod share: their folder, and the version of each input."""
