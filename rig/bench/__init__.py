"""Benches: a target, the link to it, and the signal that is played to it in real time."""
