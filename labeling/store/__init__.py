"""Where labels are kept: an idempotent append-and-read log, and the records in it."""
