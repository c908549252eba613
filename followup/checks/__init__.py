"""Tests of fitted models: `predictive` of one against the data, and `degeneracy` of two."""
