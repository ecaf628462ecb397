"""Layered ground: from forces on the surface to velocity at the stations."""
