"""A run's HTTP server, its links, and those who follow it from outside."""
