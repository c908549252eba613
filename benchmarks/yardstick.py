"""Rank the same triggers with every rival and the default, all cross-fitted on the same folds.

python -m benchmarks.yardstick [--network lhv] [--splits 4] [--adhoc] [--frames DIR]
    [--signal wnb recommended]

Choices are made on the white-noise-burst table. `--adhoc` opens the test waveforms, and is for a
frozen design. `--frames` adds the second stage: DIR holds `strain` and `mdc`, and keeps weights.
`--signal` names the sets that every contender trains on: `recommended` is the bundled one.
"""

import argparse
from pathlib import Path

import joblib
import numpy as np
import pandas as pd

import gmmplus
from benchmarks import xgboost_recipe
from benchmarks.tables import SHARED
from gmmplus.features import EMPHASIS, ensemble_features, evaluate, paper_features
from gmmplus.io.units import parse_duration
from gmmplus.ranking import folds, grid, recipes, second_stage
from gmmplus.ranking.training_set import TrainingSet
from gmmplus.rates.efficiency import Outcome
from gmmplus.rates.sensitivity import amplitudes, fit_curves
from gmmplus.rates.significance import Background, reachable_ifar
from gmmplus.search.strain import weighed
from gmmplus.settings import Settings, load_settings
from gmmplus.triggers import read
from gmmplus.triggers.expressions import Expression, attributes_of
from gmmplus.triggers.selection import recovered

STANDARD = "rho[0] * (netcc[0] > 0.8 && frequency[0] > 24)"
FAMILIES = {"GA": "pulses", "SG": "sine-Gaussians", "WN": "white-noise bursts", "CU": "cusps"}
RECOMMENDED = Path(gmmplus.__file__).parent / "demo" / "data" / "recommended"
REPLICATES = 100
STAGED = "with strain"


def rank_all(data, others, count, seed):
    """Each contender's statistic for the background, the bursts and `others`, for one split."""
    n, rng = len(data.background.detectors), np.random.default_rng(seed)
    plan = recipes.plan_cross_fit(data, Settings(folds=count, seed=seed))
    split = plan.split
    default = [plan.fit(**plan.arguments(k)).classifier for k in range(len(split))]
    sets = [data.background, data.signal, *others]
    fold = [split.assign(found.times, found.triggers["slide"].to_numpy()) for found in sets]
    weights = [second_stage.weights_of(found.triggers) for found in sets]
    censuses = second_stage.take_censuses(data.background, split) if weights[0].size else []
    ranks = {}
    for k, (bursts, glitches) in enumerate(zip(*recipes.training_rows(data, split), strict=True)):
        signal, noise = data.signal.triggers[bursts], data.background.triggers[glitches]
        booster = xgboost_recipe.train(noise, signal, n, rng)
        paper = fit_paper(signal, noise, data.seconds * glitches.mean(), n, rng)
        for i, found in enumerate(sets):
            rows = found.triggers[fold[i] == k]
            statistics = {
                "rho[0], O3-like cuts": Expression(STANDARD)(rows),
                "paper's recipe": paper(evaluate(paper_features(n), rows)),
                "XGBoost": xgboost_recipe.rank(booster, rows, n, blip_penalty=True),
                "XGBoost, no penalty": xgboost_recipe.rank(booster, rows, n, blip_penalty=False),
                "default": default[k](evaluate(ensemble_features(n), rows)),
            }
            if censuses:
                own = weights[i][fold[i] == k]
                statistics[STAGED] = second_stage.combined(statistics["default"], own, censuses[k])
            for name, values in statistics.items():
                ranks.setdefault(name, [np.empty(len(f)) for f in fold])[i][fold[i] == k] = values
    if censuses:
        pairs = list(zip(ranks["default"], ranks[STAGED], strict=True))
        ranks[STAGED] = [second_stage.filled(*pair, *pairs[0]) for pair in pairs]
    return ranks


def fit_paper(signal, noise, seconds, n, rng):
    """Inside one fold's training data, with the paper's ratios of training to validation."""
    slides, slide = np.unique(noise["slide"], return_inverse=True)
    tunes = [rng.random(len(signal)) < 0.2]
    tunes.append(folds.divide_slides(slides, np.ones(len(slides)), [7 / 8, 1 / 8], rng)[slide] == 1)
    points = [evaluate(paper_features(n), rows) for rows in (signal, noise)]
    training = [p[~t] for p, t in zip(points, tunes, strict=True)]
    validation = [p[t] for p, t in zip(points, tunes, strict=True)]
    rank = int(seconds / 8 / reachable_ifar(None, seconds / 8))
    counts = [grid.default_counts(len(p)) for p in training]
    return grid.search_grid(training, validation, counts, rank, rng)[0]


def groups(signal):
    snr = signal.triggers["injection"].map(signal.injections["snr"]).to_numpy()
    one = signal.triggers["Qveto[0]"].to_numpy() < 0.05  # next to no energy outside one cycle
    return {
        "one-cycle, SNR < 20": one & (snr < 20),
        "one-cycle, SNR > 20": one & (snr >= 20),
        "many-cycle, SNR < 20": ~one & (snr < 20),
        "many-cycle, SNR > 20": ~one & (snr >= 20),
        "SNR > 60": snr > 60,
    }


def burst_efficiency(data, ranks, ifar):
    """Per cent found in each group, shape (1 + replicates, groups)."""
    background = Background(ranks[0], data.background.times, data.seconds)
    rng = np.random.default_rng(0)
    found = ranks[1] > background.thresholds(ifar, REPLICATES, rng)[:, None]
    drawn = rng.poisson(1, found.shape)
    drawn[0] = 1
    members = np.array(list(groups(data.signal).values()), float).T
    return 100 * ((found * drawn) @ members) / (drawn @ members)


def log_hrss50(data, adhoc, ranks, ifar):
    """Each family's mean, then the mean of those; and how many curves never reach a half."""
    background = Background(ranks[0], data.background.times, data.seconds)
    statistic = pd.Series(ranks[2], adhoc.triggers["injection"])
    statistic = statistic.reindex(adhoc.injections.index, fill_value=-np.inf).to_numpy()
    outcome = Outcome(amplitudes(adhoc.injections, adhoc.name), statistic, background)
    curves = {key[0]: curve for key, curve in fit_curves(outcome, ifar, [0], REPLICATES).items()}
    # A curve that stays under a half counts as the loudest amplitude, which flatters it.
    values = pd.DataFrame(
        {name: np.log(c.amplitude(0.5).clip(*10 ** c.grid[[0, -1]])) for name, c in curves.items()}
    )
    means = np.column_stack([values.filter(regex=f"^{key}").mean(axis=1) for key in FAMILIES])
    unreached = sum(np.isinf(curve.amplitude(0.5)[0]) for curve in curves.values())
    return np.column_stack([means, means.mean(axis=1)]), unreached


def interval(values, form):
    low, high = np.quantile(values[1:], [0.05, 0.95])
    return f"{values[0]:{form}} ({low:{form}} to {high:{form}})"


def show(title, columns, rows):
    print(f"\n| {title} | {' | '.join(columns)} |\n|{'---|' * (len(columns) + 1)}")
    for name, cells in rows.items():
        print(f"| {name} | {' | '.join(cells)} |")


def compare_bursts(data, splits, text):
    found = {
        name: np.mean([burst_efficiency(data, s[name], parse_duration(text)) for s in splits], 0)
        for name in splits[0]
    }
    rows = {name: [f"{x:.1f}" for x in values[0]] for name, values in found.items()}
    staged = found.pop(STAGED, None)
    ours, rivals = found.pop("default"), np.array(list(found.values()))
    best = [rivals[k, :, j] for j, k in enumerate(rivals[:, 0].argmax(axis=0))]
    rows["default less best rival"] = [interval(x, "+.1f") for x in ours.T - best]
    if staged is not None:
        rows[f"{STAGED} less default"] = [interval(x, "+.1f") for x in (staged - ours).T]
    show(f"Per cent found at {text}", list(groups(data.signal)), rows)


def compare_adhoc(data, adhoc, splits, text):
    logs, rows = {}, {}
    for name in splits[0]:
        each = [log_hrss50(data, adhoc, split[name], parse_duration(text)) for split in splits]
        logs[name], unreached = (np.mean(part, axis=0) for part in zip(*each, strict=True))
        rows[name] = [*(f"{np.exp(x) / 1e-22:.3g}" for x in logs[name][0]), f"{unreached:.2g}"]
    staged = logs.pop(STAGED, None)
    ours, rivals = logs.pop("default"), np.array(list(logs.values()))
    best = [rivals[k, :, j] for j, k in enumerate(rivals[:, 0].argmin(axis=0))]
    rows["default over best rival"] = [*(interval(x, ".2f") for x in np.exp(ours.T - best)), ""]
    for name, other in {"best rival": best, "default": ours.T}.items():
        if staged is not None:
            ratios = np.exp(staged.T - other)
            rows[f"{STAGED} over {name}"] = [*(interval(x, ".2f") for x in ratios), ""]
    show(f"hrss50 / 1e-22 at {text}", [*FAMILIES.values(), "geometric mean", "unreached"], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=SHARED)
    parser.add_argument("--network", default="lh")
    parser.add_argument("--splits", type=int, default=4)
    parser.add_argument("--adhoc", action="store_true")
    parser.add_argument("--frames", type=Path)
    parser.add_argument("--signal", nargs="+", default=["wnb"])
    options = parser.parse_args()

    n, folder = 3 if options.network == "lhv" else 2, options.data / options.network
    wanted = attributes_of(*ensemble_features(n), *paper_features(n), EMPHASIS, STANDARD)
    wanted += [*xgboost_recipe.attributes(n), *second_stage.ATTRIBUTES]
    background = read([folder / "background"], wanted)
    sets = [RECOMMENDED if name == "recommended" else folder / name for name in options.signal]
    signal = recovered(read(sets, wanted))
    others = [recovered(read([folder / "adhoc"], wanted))] if options.adhoc else []
    if frames := options.frames:
        places = {name: [frames / name] for name in ("strain", "mdc")}
        settings = load_settings(**places, model=frames / "model.npz")
        background, signal, *others = (weighed(x, settings) for x in (background, signal, *others))
    data = TrainingSet.of(background, signal, ensemble_features(n))
    splits = joblib.Parallel(-1)(
        joblib.delayed(rank_all)(data, others, (6, 5, 4, 7)[seed % 4], seed)
        for seed in range(options.splits)
    )
    for text in ("6h", "1d", "4d"):
        if parse_duration(text) < data.seconds / 2:
            compare_bursts(data, splits, text)
            for adhoc in others:
                compare_adhoc(data, adhoc, splits, text)


if __name__ == "__main__":
    main()
