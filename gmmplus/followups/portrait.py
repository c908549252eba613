"""What a candidate needs besides its verdict: a place on the sky, and a waveform."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from followup import analysis
from followup.data import Data
from followup.reconstruction import match, modelled, unmodelled
from followup.settings import Settings

SHOWN = 0.5  # seconds beyond the time window for which reconstructions are kept


def sky(settings: Settings, data: Data, name: str, posterior: pd.DataFrame) -> dict[str, Any]:
    """Its pixels, and its `entry` in the result."""
    found = analysis.locate(settings, data, name, posterior)
    areas = {f"area_{level}": found.area(level / 100) for level in (50, 90)}
    return vars(found) | {"entry": {"model": name} | areas}


def waveforms(
    settings: Settings, data: Data, posteriors: Mapping[str, pd.DataFrame]
) -> dict[str, Any]:
    """Each model's reconstruction and the unmodelled one, as `series`; and the latter's `entry`."""
    first = data.interferometers[0]
    times = np.arange(len(first.time_array)) / first.sampling_frequency
    times += first.start_time - data.trigger_time
    reach = settings.time_window + SHOWN
    shown = slice(*np.searchsorted(times, [-reach, reach]))
    bands = {
        name: modelled.reconstruct(data.network, analysis.model_for(settings, name), table, shown)
        for name, table in posteriors.items()
    }
    series = {"times": times, "reconstruction_times": times[shown]}
    series |= {f"reconstructions/{name}": band for name, band in bands.items()}
    free = unmodelled.reconstruct(
        data.network, data.trigger_time, settings.time_window, settings.seed
    )
    if not free:
        return {"series": series, "entry": None}
    matches = {name: match(band[:, 1], free.mean[:, shown]) for name, band in bands.items()}
    entry = {key: getattr(free, key) for key in ("wavelets", "properties", "residual_p_value")}
    series["reconstructions/unmodelled"] = free.bands[..., shown]
    return {"series": series, "entry": entry | {"matches": matches}}
