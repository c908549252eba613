"""Gaussian mixtures on plain arrays: their density, EM, and the ladder of component counts."""
