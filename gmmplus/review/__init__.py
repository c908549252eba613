"""What reviewers ask of a model, as tables: `steadiness`, its `tail`, and `overtraining`."""
