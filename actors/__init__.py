"""Environments, and the workers that play them."""
