"""What a run is: its plan, states, messages, endings and stored records. Types, and no I/O."""
