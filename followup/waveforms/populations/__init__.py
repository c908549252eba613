"""Populations to inject: what they hold, and the strain that they leave in the detectors."""
