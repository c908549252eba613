"""cWB 6.4.5's XGBoost stage for its low-frequency burst search, with the shipped defaults."""

import numpy as np
import xgboost

CUT, CAP = 7.2, 20.0


def attributes(n):
    shares = [f"sSNR[{i}]" for i in range(n)]
    return [
        "norm",
        "netcc[0]",
        "penalty",
        "Lveto[2]",
        "likelihood",
        "Qveto[0]",
        "Qveto[1]",
        *shares,
    ]


def summary(triggers):
    """eta_0, Q_a and Q_p."""
    ecor, chi2 = triggers["ecor"].to_numpy(), triggers["penalty"].to_numpy()
    eta = np.sqrt(ecor / (1 + chi2 * (np.maximum(1, chi2) - 1)))
    q_p = triggers["Qveto[1]"].to_numpy() / (2 * np.sqrt(np.log10(np.minimum(200, ecor))))
    return eta, np.sqrt(triggers["Qveto[0]"].to_numpy()), q_p


def features(triggers, n):
    eta, q_a, q_p = summary(triggers)
    shares = [triggers[f"sSNR[{i}]"] / triggers["likelihood"] for i in range(n - 1)]
    plain = triggers[["norm", "netcc[0]", "penalty", "Lveto[2]"]]
    return np.column_stack([plain, *shares, np.minimum(eta, CAP), q_a, q_p])


def train(background, signal, n, rng, cut=CUT):
    noise, bursts = (features(t[summary(t)[0] > cut], n) for t in (background, signal))
    loud = np.flatnonzero(bursts[:, -3] >= CAP)
    wanted = (noise[:, -3] >= CAP).sum()
    tail = rng.choice(loud, wanted, replace=wanted > len(loud))
    points = np.vstack([noise, bursts[bursts[:, -3] < CAP], bursts[tail]])
    label = np.arange(len(points)) >= len(noise)
    stop = rng.random(len(points)) < 0.1
    x, y = points[~stop], label[~stop]

    bulk = x[:, -3] < CAP
    edges = np.quantile(x[bulk & y, -3], np.linspace(0, 1, 101)[1:-1])
    place = np.searchsorted(edges, x[:, -3])
    signals, glitches = (np.bincount(place[bulk & side], minlength=100) for side in (y, ~y))
    balance = signals / np.maximum(glitches, 1) * 20 ** ((1 - np.arange(100) / 99) ** 6)
    booster = xgboost.XGBClassifier(
        tree_method="hist",
        grow_policy="lossguide",
        learning_rate=0.03,
        max_depth=6,
        min_child_weight=5,
        subsample=0.6,
        gamma=2,
        n_estimators=20_000,
        early_stopping_rounds=50,
        eval_metric="aucpr",
        random_state=150914,
        n_jobs=1,
    )
    weights = np.where(bulk & ~y, balance[place], 1)
    return booster.fit(
        x, y, sample_weight=weights, eval_set=[(points[stop], label[stop])], verbose=False
    )


def rank(booster, triggers, n, blip_penalty, cut=CUT):
    eta, q_a, q_p = summary(triggers)
    p = booster.predict_proba(features(triggers, n))[:, 1]
    if blip_penalty:
        p = np.maximum(0, p - np.maximum(0, 0.15 - q_a * (q_p - 0.8)))
    return np.where(eta > cut, -eta * np.log1p(-0.995 * np.sqrt(p)) / 5.3, 0)
