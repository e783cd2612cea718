"""A run's settings: their schema, their presets, and composing them."""
