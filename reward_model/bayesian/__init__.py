"""A sparse Bayesian reward for vectors, which needs far fewer labels than a network does."""
