"""The run folder: its record, its other files, and how they are written safely."""
