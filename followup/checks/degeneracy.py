"""How far two models' posteriors hold the same waveforms (Basilic, appendix B).

Shapes alone are compared. A faint signal's sky position is so poorly known that, if the delays and
amplitudes between detectors had to agree too, a model would not match a second run of itself.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from bilby.gw.detector import Interferometer

from followup.checks.matches import compress, matches
from followup.network import Network, span
from followup.waveforms import Model

DRAWS = 1000  # of each posterior, at most

Fitted = tuple[Model, pd.DataFrame]  # a model and its posterior


@dataclass(frozen=True)
class Degeneracy:
    """The shares of each model's draws that some draw of the other matches to `threshold`."""

    models: list[str]
    threshold: float
    p_first_in_second: float
    p_second_in_first: float
    p_deg: float  # the lesser of the two


def match_matrix(network: Network, first: Fitted, second: Fitted) -> np.ndarray:
    """The match of each draw of `first`, by row, with each of `second`."""
    snrs = [sum(fit[1][f"{d.name}_optimal_snr"].mean() for fit in (first, second)) for d in network]
    loudest = network[np.argmax(snrs)]
    sets, places = [], []
    for model, posterior in (first, second):
        draws = posterior.sample(DRAWS, random_state=0) if len(posterior) > DRAWS else posterior
        # Resampling repeats many draws.
        _, distinct, place = np.unique(draws, axis=0, return_index=True, return_inverse=True)
        sets.append(compress(_shapes(network, loudest, model, draws.iloc[distinct])))
        places.append(place)
    return matches(*sets)[np.ix_(*places)]


def best_matches(matrix: np.ndarray) -> pd.DataFrame:
    """Each draw's greatest `match` with the other model. Its `side` is 0 for the first model."""
    best = np.r_[matrix.max(axis=1), matrix.max(axis=0)]
    return pd.DataFrame({"side": np.repeat([0, 1], matrix.shape), "match": best})


def degeneracy(models: Sequence[str], best: pd.DataFrame, threshold: float) -> Degeneracy:
    forward, backward = (best["match"] >= threshold).groupby(best["side"]).mean().tolist()
    return Degeneracy(list(models), threshold, forward, backward, min(forward, backward))


def _shapes(
    network: Network, detector: Interferometer, model: Model, draws: pd.DataFrame
) -> Iterator[np.ndarray]:
    """Each draw's strain in one detector, arriving at time 0 and whitened by the whole network."""
    band = span(detector.frequency_mask)
    weight = np.sqrt(network.inverse_psd.sum(axis=0))[band]
    for draw in draws.to_dict("records"):
        strain = model.polarisations(detector.frequency_array[band], draw)
        place = draw["ra"], draw["dec"], draw["geocent_time"], draw["psi"]
        modes = ("plus", "cross")[: len(strain)]
        yield weight * ([detector.antenna_response(*place, mode) for mode in modes] @ strain)
