"""Sharded experience replay with priorities. NumPy only."""
