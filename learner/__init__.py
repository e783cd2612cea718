"""Networks, losses, and the algorithms: Q-learning, SAC, PPO, A2C and TRPO. Imports with torch and NumPy alone."""
