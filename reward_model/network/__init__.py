"""Reward networks trained by gradient descent (Christiano et al. 2017). They take any observation."""
