"""Sharded experience replay with priorities. It loads no torch."""
