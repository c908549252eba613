"""Time the estimators beside scikit-learn's mixture, on shapes unlike a search's.

OMP_NUM_THREADS=1 python -m benchmarks.estimators
"""

import time
import warnings

import numpy as np
from sklearn import mixture

from gmmplus import GaussianMixture, GMMClassifier

SHAPES = [(200, 2, 3), (200_000, 1, 4), (5000, 40, 20), (20_000, 20, 500)]


def cpu_seconds(function, *arguments):
    start = time.process_time()
    function(*arguments)
    return time.process_time() - start


def costs(estimator, method, points, labels=None):
    fit = cpu_seconds(estimator.fit, points, labels)
    return f"{fit:.2g}; {cpu_seconds(getattr(estimator, method), points):.2g}"


def row(n, features, components):
    rng = np.random.default_rng(0)
    cluster = rng.integers(components, size=n)
    points = 2 * rng.normal(size=(components, features))[cluster] + rng.normal(size=(n, features))
    options = {"max_iter": 5, "tol": 0, "random_state": 0}
    cells = [
        f"{n:,} | {features} | {components}",
        costs(GaussianMixture(components, **options), "score_samples", points),
        costs(mixture.GaussianMixture(components, **options), "score_samples", points),
        costs(GMMClassifier(random_state=0), "decision_function", points, cluster % 2),
    ]
    return f"| {' | '.join(cells)} |"


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # five iterations do not converge
    row(*SHAPES[0])  # late imports
    print("| Points | Features | Components | `GaussianMixture` | scikit-learn | `GMMClassifier` |")
    print("|---|---|---|---|---|---|", *(row(*shape) for shape in SHAPES), sep="\n")
