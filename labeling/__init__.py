"""Pair selection, teachers, the label store and the labelling page."""
