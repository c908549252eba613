"""From features to the statistic T: who is held out, and how each recipe fits its mixtures."""
