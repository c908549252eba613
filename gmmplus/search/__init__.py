"""The commands as library calls: files and settings in, a model or a table out."""
