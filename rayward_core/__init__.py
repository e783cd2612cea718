"""The words that every part of Rayward shares. NumPy only."""
