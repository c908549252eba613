"""Injections times noise realisations: `plan` them, `run` any of them, and `combine` the rows."""
