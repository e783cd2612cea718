"""Observations and actions, each encoded in one place that training, `load_policy` and export all use."""
