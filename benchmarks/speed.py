"""Time gmmplus beside scikit-learn and gmmx, on tables the size of an observing run's.

python -m benchmarks.speed [iteration] [grid] [score] [one] [scaling]
"""

import os
import sys
import tempfile
import time
import warnings
from pathlib import Path

import joblib
import numpy as np
from sklearn import mixture

import gmmplus
from benchmarks import tables
from benchmarks.timing import GMMPLUS, command
from gmmplus.features import Bounds, evaluate, paper_features
from gmmplus.mixture.em import Sample
from gmmplus.mixture.ladder import ladder
from gmmplus.triggers import read
from gmmplus.triggers.expressions import attributes_of

PAPER = Path(__file__).resolve().parents[1] / "configs" / "paper-lh.yaml"
SETTINGS = gmmplus.load_settings(PAPER)
GRID = {"background": SETTINGS.background_components, "signal": SETTINGS.signal_components}
SAMPLED = {"background": (144, 154, 164), "signal": (130, 154, 178)}  # the middle of each third


def timed(function, *arguments):
    start = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - start, result


def train(files, model, *config):
    words = ["--background", files[0], "--signal", files[1], "--output", model, *config]
    return command(GMMPLUS, "train", *words)


def halves(files):
    """Each class's (training, held-out) features, split as the paper's recipe splits them."""
    features = paper_features(2)
    wanted = attributes_of(*features)
    split = {}
    for side, path in zip(GRID, files, strict=True):
        triggers = read([path], wanted).triggers
        key, share = ("slide", 0.7) if side == "background" else ("injection_time", 0.8)
        group = np.unique(triggers[key], return_inverse=True)[1]
        trains = np.random.default_rng(0).permutation(group.max() + 1)[group] < share * group.max()
        points = evaluate(features, triggers).astype(float)
        points = np.ascontiguousarray(Bounds.fit(points, points).clip(points))
        split[side] = points[trains], points[~trains]
    return split


def iteration(folder, files):
    import gmmx

    points = halves(files)["background"][0]
    warnings.simplefilter("ignore")

    def with_gmmx(n):
        model = gmmx.GaussianMixtureModelJax.from_k_means(points[::20], 148)
        fitter = gmmx.EMFitter(max_iter=n, tol=0)
        start = time.perf_counter()
        done = int(fitter.fit(points, model).n_iter)  # JAX returns before it has the result
        return time.perf_counter() - start, done

    def fitting(make):
        def run(n):
            seconds, model = timed(make(n).fit, points)
            return seconds, model.n_iter_

        return run

    options = {"tol": 0, "random_state": 0}
    fitters = {
        "gmmplus": fitting(lambda n: gmmplus.GaussianMixture(148, max_iter=10 * n, **options)),
        "scikit-learn": fitting(
            lambda n: mixture.GaussianMixture(148, max_iter=n, init_params="k-means++", **options)
        ),
        "gmmx": with_gmmx,
    }
    each = {}
    for name, run in fitters.items():  # the difference of two runs leaves out the set-up
        if name != "scikit-learn":
            run(1)  # imports and compilation
        (short, few), (long, many) = run(1), run(4)
        each[name] = (long - short) / (many - few)
        print(f"one EM iteration, {name}: {each[name]:.3f} s ({each[name] / each['gmmplus']:.0f}x)")


def grid(folder, files):
    split = halves(files)

    def peer(side, count):
        seconds, model = timed(mixture.GaussianMixture(count, random_state=0).fit, split[side][0])
        return seconds, model.n_iter_, model.score(split[side][1])

    # A process a core is scikit-learn's fastest way through a grid: its EM hardly uses threads.
    cores = len(os.sched_getaffinity(0))
    jobs = [(side, count) for side in GRID for count in SAMPLED[side]]
    results = joblib.Parallel(cores)(joblib.delayed(peer)(*job) for job in jobs)
    peers = dict(zip(jobs, results, strict=True))
    total = 0
    for side, counts in GRID.items():
        total += np.mean([peers[side, n][0] for n in SAMPLED[side]]) * len(counts) / cores
        for rung in ladder(Sample(split[side][0]), counts, np.random.default_rng(0)):
            if (side, len(rung)) in peers:
                seconds, iterations, theirs = peers[side, len(rung)]
                print(
                    f"{side}, {len(rung)} components: held-out log-likelihood "
                    f"{rung.log_density(split[side][1]).mean():.3f}; scikit-learn {theirs:.3f} "
                    f"after {iterations} iterations in {seconds:.0f} s"
                )
    print(f"scikit-learn's 50 fits, scaled from these six to {cores} cores: {total:.0f} s")
    for name, config in (("the paper's grid", ["--config", PAPER]), ("the default", [])):
        seconds = train(files, folder / "model.npz", *config).seconds
        print(f"gmmplus train, {name}, files to model: {seconds:.1f} s ({total / seconds:.0f}x)")


def score(folder, files):
    # Scored on other time, so that every trigger gets a T.
    model, saved = folder / "model.npz", folder / "mixtures.npz"
    train(files, model, "--config", PAPER)
    period = gmmplus.Model.load(model).periods[0]
    arrays = {
        f"{side}_{name}": values
        for side in GRID
        for name, values in vars(getattr(period.folds[0], side)).items()
    }
    np.savez(saved, T=period.calibration.ascending, seconds=period.background_seconds, **arrays)
    later, _ = tables.write_run(folder / "later", seed=1, delay=1e6)
    for output in (folder / "candidates.csv", folder / "candidates.parquet"):
        ours = [GMMPLUS, "score", later, "--all-lags", "--model", model, "--output", output]
        theirs = [sys.executable, "-m", "benchmarks.peer_score", later, saved, output]
        ours, theirs = (min(command(*words).seconds for _ in range(2)) for words in (ours, theirs))
        print(
            f"score to {output.suffix}: {ours:.2f} s; script {theirs:.1f} s ({theirs / ours:.1f}x)"
        )


def one(folder, files):
    train(files, path := folder / "model.npz")
    model = gmmplus.Model.load(path)
    rows = gmmplus.score(files[0], model, all_lags=True).sample(200, random_state=0)
    rows = rows.assign(lag=0, slag=0, **rows.filter(like="time") + 1e7)  # as they come: on new time
    for name, given in (("a model", model), ("its path", path)):
        seconds = [timed(gmmplus.score, rows[k : k + 1], given)[0] for k in range(len(rows))]
        print(f"one trigger from a data frame, by {name}: {np.median(seconds) * 1e3:.1f} ms")


def scaling(folder, files):
    runs = {1: files, 10: tables.write_run(folder / "tenfold", scale=10)}
    model, output = folder / "model.npz", folder / "candidates.parquet"
    for name, config in (("the paper's grid", ["--config", PAPER]), ("the default", [])):
        for scale, run in runs.items():
            trained = train(run, model, *config)
            scored = command(
                GMMPLUS, "score", run[0], "--all-lags", "--model", model, "--output", output
            )
            print(
                f"{name} at {scale}x: train {trained.seconds:.1f} s, {trained.gigabytes:.2f} GB; "
                f"score {scored.seconds:.1f} s, {scored.gigabytes:.2f} GB"
            )


if __name__ == "__main__":
    steps = {step.__name__: step for step in (iteration, grid, score, one, scaling)}
    with tempfile.TemporaryDirectory() as scratch:
        files = tables.write_run(Path(scratch) / "run")
        for name in sys.argv[1:] or steps:
            steps[name](Path(scratch), files)
