"""What can be done with a trained run, outside Ray."""
