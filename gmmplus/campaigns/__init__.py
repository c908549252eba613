"""Campaigns as jobs: `run` makes them from a `staged_plan`, and `alone` reruns one realisation."""
