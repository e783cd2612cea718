"""Networks, losses and Q-learning. Imports with torch and NumPy alone."""
