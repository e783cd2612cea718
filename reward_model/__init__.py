"""The reward ensemble and its fitting (Christiano et al. 2017)."""
