"""Bayesian follow-up of one candidate: settings and strain in, values out.

Start at `followup.analysis`. Nothing is imported here, since bilby and gwpy take seconds to load.
"""
