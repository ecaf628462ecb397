"""What a bench's target runs besides the firmware. It needs NumPy and nothing more."""
