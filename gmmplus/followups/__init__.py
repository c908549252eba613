"""Follow-ups as files: `run` computes what is missing, `store` and `result` keep it."""
