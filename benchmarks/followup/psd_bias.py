"""The bias of ln B from a PSD estimated with 28 s of data, against the true PSD.

python -m benchmarks.followup.psd_bias [REALISATIONS]
"""

import copy
import sys

import numpy as np
import pandas as pd
from bilby.gw.detector import PowerSpectralDensity
from scipy.signal import welch

from followup.analysis import prepare
from followup.data import segment
from followup.data.psd import estimate_curve, read_curve
from followup.data.strain import simulate_strain
from followup.evidence import evidence
from followup.settings import Settings
from followup.waveforms import get_model

CURVE, RATE, SECONDS, TIME = "aLIGO_O4_high", 2048, 28, 1.3e9


def realisation(seed: int, snr: float) -> dict[str, float]:
    """ln B of one cusp's data with the true PSD, gmmplus's estimate, and a plain median."""
    rng = np.random.default_rng(seed)
    cusp = {"f_high": 300, "ra": 1.0, "dec": 0.9, "psi": 0.3}
    settings = Settings(
        detectors=["H1", "L1"],
        trigger_time=TIME,
        data_source="gaussian",
        psd_source=CURVE,
        model_names=["cusp"],
        maximum_frequency=512,
        injections=[{"model": "cusp", "parameters": cusp, "snr": snr}] if snr else [],
        seed=seed,
    )
    data = prepare(settings)
    networks = {name: copy.deepcopy(data.interferometers) for name in ("true", "gmmplus", "plain")}
    for ours, plain in zip(networks["gmmplus"], networks["plain"], strict=True):
        other = simulate_strain(read_curve(CURVE), (18, 600), RATE, SECONDS / 2, rng)
        starts, size = segment.off_source(other, SECONDS / 2, 4, SECONDS)
        curve = estimate_curve(other.values, starts, size, RATE, data.band)
        ours.power_spectral_density = PowerSpectralDensity(curve.frequencies, curve.psd)
        median = welch(other.values, RATE, nperseg=4 * RATE, average="median")
        plain.power_spectral_density = PowerSpectralDensity(*median)
    return {
        name: evidence(network, get_model("cusp"), trigger_time=TIME, error=0.15).log_bayes_factor
        for name, network in networks.items()
    }


def main(count: int = 30) -> None:
    for snr in (0, 8, 20):
        table = pd.DataFrame([realisation(seed, snr) for seed in range(count)])
        print(f"SNR {snr}: mean ln B with the true PSD {table.true.mean():.1f}")
        for name in ("gmmplus", "plain"):
            shift = table[name] - table.true
            print(
                f"  {name}: bias {shift.mean():+.2f} ± {shift.sem():.2f}, scatter {shift.std():.2f}"
            )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
