"""The unmodelled reconstruction's match with injections of SNR 20, beside an oracle's.

The oracle is a Wiener filter in each detector that knows the injection's own spectrogram, at
whichever length of wavelet suits it best.
"""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import signal

from benchmarks.followup import Cases
from followup.analysis import load
from followup.network import whitened
from followup.reconstruction import match
from followup.reconstruction.unmodelled import reconstruct
from followup.settings import Settings
from followup.waveforms import get_model
from tests.followup import transients

SUPERNOVAE = Path("../shared/public/supernovae")
TABLES = {
    "bounce": ["dimmelmeier_s15a3o15_2D"],
    "3D supernova": ["fornax_9a_x", "fornax_11_y", "mueller_L15"],
}
COUNT, SNR = 24, 20


def run(kind: str, seed: int) -> dict[str, Any]:
    noise = {"data_source": "gaussian", "psd_source": "aLIGO_O4_high", "duration": 4}
    data = load(
        Settings(detectors="H1 L1", trigger_time=1.3e9, model_names="cusp", seed=seed, **noise)
    )
    network, rng = data.network, np.random.default_rng(seed)
    if kind == "white noise":
        modes = dict(
            zip(("plus", "cross"), transients.white_noise(network[0], rng, 2), strict=True)
        )
    else:
        model = get_model("bbh")
        if kind in TABLES:
            file = SUPERNOVAE / f"{TABLES[kind][seed % len(TABLES[kind])]}.txt"
            model = get_model("supernova_table", file=file)
        prior = model.prior(
            {"chirp_mass": "LogUniform(25, 100)"} if kind == "bbh" else {}, data.band
        )
        values = {key: each.rescale(rng.random()) for key, each in prior.items()}
        modes = model.modes(network.frequencies, network.mask, values)
    place, before = transients.seen_sky(data, rng), network.strain
    transients.add(network, [each.get_detector_response(modes, place) for each in network], SNR)
    truth, seen = (
        np.array([whitened(*pair) for pair in zip(network, spectra, strict=True)])
        for spectra in (network.strain - before, network.strain)
    )
    found = reconstruct(network, data.trigger_time, 0.1, seed)
    oracle = max(match(_wiener(seen, truth, 2**n), truth) for n in range(4, 10))
    row = {"kind": kind, "match": match(found.mean, truth) if found else 0, "oracle": oracle}
    return row | {"residual_p": found.residual_p_value if found else None}


def _wiener(seen: np.ndarray, truth: np.ndarray, size: int) -> np.ndarray:
    window = signal.windows.hann(size, sym=False)
    frame = signal.ShortTimeFFT(window / np.linalg.norm(window), size // 2, 1)
    power = np.abs(frame.stft(truth)) ** 2
    return frame.istft(frame.stft(seen) * power / (1 + power), k1=truth.shape[1])


def cases() -> Cases:
    kinds = ["bbh", "bounce", "white noise", "3D supernova"]
    return {f"{kind} {n}": partial(run, kind, n) for kind in kinds for n in range(COUNT)}


def summary(table: pd.DataFrame) -> pd.DataFrame:
    table = table.assign(share=table.match / table.oracle)
    return table.groupby("kind")[["match", "oracle", "share", "residual_p"]].median()
