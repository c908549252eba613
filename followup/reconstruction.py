"""What a model's posterior says that each detector saw."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from bilby.gw.detector import Interferometer

from followup.data import whitened
from followup.waveforms import Model

DRAWS = 100


def reconstruct(
    interferometers: Sequence[Interferometer], model: Model, posterior: pd.DataFrame, times: slice
) -> np.ndarray:
    """The 5th, 50th and 95th percentiles of the whitened signal: shape (detectors, 3, times)."""
    draws = posterior.sample(min(DRAWS, len(posterior)), random_state=0).to_dict("records")
    series = []
    for draw in draws:
        responses = zip(interferometers, model.responses(interferometers, draw), strict=True)
        series.append([whitened(each, response)[times] for each, response in responses])
    return np.percentile(series, [5, 50, 95], axis=0).swapaxes(0, 1)
