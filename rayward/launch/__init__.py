"""From what the user asks for to a supervisor at work, and controlling it."""
