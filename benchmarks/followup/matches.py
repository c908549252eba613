"""1,000 by 1,000 matches against PyCBC's: python -m benchmarks.followup.matches [CASE...]

No draw repeats, and the ranges are as broad as a faint signal's posterior. gmmplus is timed from
parameters to matches, waveforms included. PyCBC's loop is given its waveforms and their norms,
and is timed on a few pairs and scaled to a million.
"""

import json
import sys
import time
import tracemalloc
from pathlib import Path

import bilby
import numpy as np
import pandas as pd
from pycbc.filter import match
from pycbc.types import FrequencySeries
from threadpoolctl import threadpool_limits

from followup.checks.degeneracy import DRAWS, match_matrix
from followup.waveforms import get_model
from tests.followup.simulate import TRIGGER, noise, response

RESULTS = Path(__file__).parent / "results" / "matches.jsonl"
COMPARED = 15  # draws of each model, so 225 pairs
PADDING = 16  # PyCBC looks only between neighbouring samples, so it is given close ones

CUSP, KINK = [(name, {"f_high": "Uniform(100, 512)"}) for name in ("cusp", "kink")]
SINE = "sine_gaussian", {"frequency": "Uniform(50, 150)", "Q": "Uniform(1, 10)"}
HEAVY = "bbh", {"chirp_mass": "Uniform(40, 100)"}
SPINS = dict.fromkeys(("chi_1", "chi_2"), "Uniform(-0.05, 0.05)")
LIGHT = "bbh", {"chirp_mass": "Uniform(2.999, 3.001)", "mass_ratio": "Uniform(0.8, 1)", **SPINS}
CASES = {  # the two models, seconds and sampling rate
    "cusp-kink": (CUSP, KINK, 4, 2048),
    "bbh-cusp": (HEAVY, CUSP, 4, 2048),
    "bbh-sine_gaussian": (HEAVY, SINE, 4, 2048),
    "light-light": (LIGHT, LIGHT, 32, 4096),
    "light-sine_gaussian": (LIGHT, SINE, 32, 4096),
}


def drawn(name, priors):
    model = get_model(name)
    draws = pd.DataFrame(model.prior(priors, (20, 896)).sample(DRAWS))
    return model, draws.assign(geocent_time=TRIGGER, H1_optimal_snr=2.0, L1_optimal_snr=1.0)


def series(detector, model, draws, padding):
    """bilby's own projection on the detector, with its delay."""
    strains = [response(model, detector, draw) for draw in draws[:COMPARED].to_dict("records")]
    return [padded(strain / abs(strain).max(), detector, padding) for strain in strains]


def padded(values, detector, padding, fill=0):
    longer = np.pad(values, (0, (padding - 1) * (len(values) - 1)), constant_values=fill)
    return FrequencySeries(longer, delta_f=1 / detector.duration)


def pycbc_matches(network, fitted, padding, **options):
    """A corner of the matrix, and the CPU seconds that each match took."""
    first = network[0]
    weight = sum(each.frequency_mask / each.power_spectral_density_array for each in network)
    psd = padded(1 / np.maximum(weight / weight.max(), 1e-30), first, padding, fill=1)
    rows, columns = (series(first, *each, padding) for each in fitted)
    match(rows[0], columns[0], psd, **options)  # the first call sets up buffers
    began = time.process_time()
    values = [[match(row, column, psd, **options)[0] for column in columns] for row in rows]
    return np.array(values), (time.process_time() - began) / COMPARED**2


def run(name):
    *models, duration, rate = CASES[name]
    bilby.core.utils.random.seed(0)
    network, fitted = noise(["H1", "L1"], 0, duration, rate), [drawn(*each) for each in models]
    began = time.process_time()
    ours = match_matrix(network, *fitted)
    seconds = time.process_time() - began
    memory = None
    if duration > 4:
        tracemalloc.start()
        match_matrix(network, *fitted)
        memory = round(tracemalloc.get_traced_memory()[1] / 1e6)
        tracemalloc.stop()
    _, each = pycbc_matches(network, fitted, 1, v1_norm=1, v2_norm=1)
    theirs, _ = pycbc_matches(network, fitted, PADDING * 2048 // rate, subsample_interpolation=True)
    return {
        "case": name,
        "greatest_difference": float(f"{abs(ours[:COMPARED, :COMPARED] - theirs).max():.2g}"),
        "seconds": round(seconds, 2),
        "pycbc_seconds_scaled": round(each * ours.size),
        "ratio": round(each * ours.size / seconds),
        "peak_megabytes": memory,
    }


if __name__ == "__main__":
    rows = []
    with threadpool_limits(1):
        for name in sys.argv[1:] or CASES:
            rows.append(json.dumps(run(name)) + "\n")
            print(rows[-1], end="", flush=True)
    if not sys.argv[1:]:
        RESULTS.write_text("".join(rows))
