"""What a model's posterior says that each detector saw."""

import numpy as np
import pandas as pd

from followup.network import Network, whitened
from followup.reconstruction import PERCENTILES
from followup.waveforms.family import Model

DRAWS = 100


def reconstruct(
    network: Network, model: Model, posterior: pd.DataFrame, times: slice
) -> np.ndarray:
    """The 5th, 50th and 95th percentiles of the whitened signal: shape (detectors, 3, times)."""
    draws = posterior.sample(min(DRAWS, len(posterior)), random_state=0).to_dict("records")
    signals = np.stack([model.responses(network, draw) for draw in draws], axis=1)
    series = [whitened(*pair)[:, times] for pair in zip(network, signals, strict=True)]
    return np.percentile(series, PERCENTILES, axis=1).swapaxes(0, 1)
