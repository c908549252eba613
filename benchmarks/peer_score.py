"""`gmmplus score --all-lags` as an analyst would script it with uproot and scikit-learn.

python -m benchmarks.peer_score WAVE MIXTURES OUTPUT
"""

import sys

import numpy as np
import pandas as pd
import uproot
from scipy.special import logit
from sklearn.mixture import GaussianMixture

wave, mixtures, output = sys.argv[1:]
names = ["rho", "ecor", "netcc", "neted", "norm", "penalty", "Qveto", "Lveto", "frequency"]
tree = uproot.open(wave)["waveburst"].arrays([*names, "time", "lag", "slag"], library="np")
live = uproot.open(wave.replace("wave_", "live_"))["liveTime"].arrays(library="np")
zero_lag = live["live"][(live["lag"][:, 2] == 0) & (live["slag"][:, 2] == 0)].sum()
slots = {"rho": [0], "netcc": [0, 2], "neted": [0], "Qveto": [0, 1], "Lveto": [0, 1]}
slots |= {"frequency": [0], "time": [0, 1], "lag": [2], "slag": [2]}
t = pd.DataFrame({f"{name}[{i}]": tree[name][:, i] for name in slots for i in slots[name]})
t = t.assign(ecor=tree["ecor"], norm=tree["norm"], penalty=tree["penalty"])
points = np.column_stack(
    [
        np.log10(t["ecor"]),
        np.log10(t["rho[0]"]),
        logit(t["netcc[0]"].clip(1e-4, 1 - 1e-4)),
        logit(t["netcc[2]"].clip(1e-4, 1 - 1e-4)),
        np.log10(t["neted[0]"] + 1000),
        t["norm"],
        np.log10(t["penalty"]),
        np.log10(t["Qveto[0]"] + 1),
        np.log10(t["Qveto[1]"]),
        logit((t["Lveto[1]"] / t["Lveto[0]"]).clip(1e-4, 1 - 1e-4)),
    ]
).astype(float)

saved = np.load(mixtures)
densities = []
for side in ("signal", "background"):
    mixture = GaussianMixture()
    mixture.weights_, mixture.means_ = saved[f"{side}_weights"], saved[f"{side}_means"]
    mixture.precisions_cholesky_ = np.linalg.inv(
        np.linalg.cholesky(saved[f"{side}_covariances"])
    ).mT
    densities.append(mixture.score_samples(points))
t["T"] = densities[0] - densities[1]
t["far"] = (1 + len(saved["T"]) - np.searchsorted(saved["T"], t["T"])) / saved["seconds"]
t["ifar_years"] = 1 / (t["far"] * 365.25 * 86400)
t["p_value"] = -np.expm1(-t["far"] * zero_lag)
t = t.sort_values("T", ascending=False).rename_axis("entry")
t.to_csv(output) if output.endswith(".csv") else t.to_parquet(output)
