"""A grid of simulations: its cells, where they run, and what they show together."""
