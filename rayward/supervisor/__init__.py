"""The process that owns a run: it starts Ray and the roles, paces them, and keeps the run folder."""
