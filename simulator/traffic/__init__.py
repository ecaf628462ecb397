"""Who drives past, when and how fast."""
