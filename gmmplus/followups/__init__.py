"""Follow-ups as jobs: `run` for one candidate, and `candidates` for the best of a search."""
