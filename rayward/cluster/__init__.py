"""Runs on a Ray cluster that shares no disk with the user: sending them, following them and fetching them."""
