"""One HTML page about some runs."""

TITLE = "<title>Rayward report</title>"
"""It tells a report, which may be replaced, from any other file."""
