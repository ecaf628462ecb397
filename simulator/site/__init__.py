"""The fixed things of a run: soil, road surface and stations."""
