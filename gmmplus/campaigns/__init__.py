"""Campaigns as files.

`staging` copies what jobs read into the folder, `store` keys and keeps what they compute, `run`
makes the jobs, and `result` writes the tables.
"""
