import numpy as np
import pytest
from scipy import special, stats
from sklearn import mixture
from sklearn.utils.estimator_checks import parametrize_with_checks

from gmmplus import GaussianMixture, GMMClassifier
from gmmplus.features import ensemble_features, evaluate, paper_features
from gmmplus.mixture.contrast import contrast
from gmmplus.mixture.density import Mixture
from gmmplus.mixture.em import Sample
from gmmplus.mixture.ladder import ladder
from gmmplus.mixture.smooth import fit_smooth
from gmmplus.ranking.ensemble import _thin, default_counts, fit_ensemble
from tests.samples import BACKGROUND, WNB, as_table

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def blobs(n, seed=0, d=4, k=5):
    rng = np.random.default_rng(seed)
    which = rng.integers(k, size=n)
    roots = rng.normal(size=(k, d, d)) / 2 + np.eye(d)
    return 5 * rng.normal(size=(k, d))[which] + (roots[which] @ rng.normal(size=(n, d, 1)))[..., 0]


def by_scipy(fitted, points):
    terms = [
        stats.multivariate_normal(mean, stats.Covariance.from_cholesky(root)).logpdf(points)
        for mean, root in zip(fitted.means_, np.linalg.cholesky(fitted.covariances_), strict=True)
    ]
    return special.logsumexp(np.c_[terms], axis=0, b=fitted.weights_[:, None])


@pytest.fixture(scope="module")
def triggers():
    return evaluate(paper_features(2), as_table([BACKGROUND])).astype(float)


AWKWARD = {
    "real triggers": lambda x: x,
    "a constant column": lambda x: np.c_[x, np.full(len(x), 7.0)],
    "point masses": lambda x: np.c_[x, np.round(x[:, 5]), np.where(x[:, 0] > 2.5, 300, x[:, 1])],
    "duplicate rows": lambda x: np.repeat(x[:150], 20, axis=0),
    "far from the origin": lambda x: x + 1e5,
}


@pytest.mark.parametrize("change", AWKWARD.values(), ids=AWKWARD)
def test_200_components_survive_and_agree_with_scipy(triggers, change):
    points = change(triggers)
    fitted = GaussianMixture(200, max_iter=12, random_state=0).fit(points)
    near = points[::7]
    np.testing.assert_allclose(
        fitted.score_samples(near), by_scipy(fitted, near), atol=1e-3, rtol=0
    )
    far = near + np.geomspace(1, 1e25, len(near))[:, None]
    np.testing.assert_allclose(fitted.score_samples(far), by_scipy(fitted, far), rtol=1e-3)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("narrow", [1, 1e-3])
def test_em_steps_equal_scikit_learns(seed, narrow):
    points = blobs(10_000, seed)
    points[:2000] = 30 + narrow * points[:2000]
    sample = Sample(points)
    start = sample.start(6, np.random.default_rng(seed))
    ours = sample.fit(start, max_iter=4, tol=0).mixture
    theirs = mixture.GaussianMixture(
        6,
        max_iter=4,
        tol=0,
        weights_init=start.weights,
        means_init=start.means,
        precisions_init=np.linalg.inv(start.covariances),
    ).fit(points)
    np.testing.assert_allclose(ours.weights, theirs.weights_, atol=1e-4)
    np.testing.assert_allclose(ours.log_density(points), theirs.score_samples(points), atol=0.02)


def with_far_points(kind, distance, seed, n):
    """Two blobs, then far rows; and how many groups those make."""
    rng = np.random.default_rng(seed)
    bulk, column = rng.normal(size=(n, 3)), seed % 3
    bulk[::2] += 8
    axes = np.roll(np.eye(3), column, axis=1)
    far, groups = {
        "one": (distance * axes[:1], 1),
        "oblique": (distance * rng.uniform(0.5, 1, (1, 3)), 1),
        "several": (distance * np.array([[1, 0, 0], [-1, 0, 0], [0, 30, 1]]) @ axes, 3),
        "a cluster": (distance * axes[0] + rng.normal(size=(n // 10, 3)), 1),
        "half": (distance * axes[0] + rng.normal(size=(n, 3)), 1),
    }[kind]
    return bulk, far + rng.normal(size=far.shape), groups


@pytest.mark.parametrize("kind", ["one", "oblique", "several", "a cluster", "half"])
@pytest.mark.parametrize("distance", [1e3, 1e6, 1e9, 1e13, 1e20, -1e30])
@pytest.mark.parametrize(
    ("seed", "n", "dtype"), [(0, 2000, float), (1, 12_000, float), (2, 6000, np.float32)]
)
def test_far_points_leave_the_bulk_as_scikit_learn_fits_it_alone(kind, distance, seed, n, dtype):
    bulk, far, groups = with_far_points(kind, distance, seed, n)
    points = np.random.default_rng(seed).permutation(np.vstack([bulk, far])).astype(dtype)
    ours = GaussianMixture(2 + groups, random_state=seed).fit(points)
    theirs = mixture.GaussianMixture(2, random_state=seed).fit(bulk)
    expected = theirs.score_samples(bulk) + np.log(n / len(points))
    np.testing.assert_allclose(ours.score_samples(bulk), expected, atol=0.01)
    far = far.astype(dtype).astype(float)
    np.testing.assert_allclose(ours.score_samples(far), by_scipy(ours, far), atol=1e-3)
    assert ours.score(far) > -15


@pytest.mark.parametrize("distance", [1e6, 1e12, 1e20])
def test_a_far_point_of_any_weight_gets_its_own_component(distance):
    bulk, far, _ = with_far_points("oblique", distance, 0, 6000)
    counts = np.random.default_rng(0).integers(1, 4, len(bulk))
    theirs = mixture.GaussianMixture(2, random_state=0).fit(np.repeat(bulk, counts, axis=0))
    for weight in (1e-3, 1, 1e4):
        ours = GaussianMixture(3, random_state=0)
        ours.fit(np.vstack([bulk, far]), sample_weight=np.r_[counts, weight])
        expected = theirs.score_samples(bulk) - np.log1p(weight / counts.sum())
        np.testing.assert_allclose(ours.score_samples(bulk), expected, atol=0.01)


@pytest.mark.parametrize("distance", [1e4, 1e9, 1e20])
def test_a_far_point_with_no_component_to_spare_widens_only_its_own_column(distance):
    points = np.vstack(with_far_points("one", distance, 0, 2000)[:2])
    ours, theirs = GaussianMixture().fit(points), mixture.GaussianMixture().fit(points)
    np.testing.assert_allclose(ours.score_samples(points), theirs.score_samples(points), atol=0.01)


@pytest.mark.parametrize("distance", [1e9, 1e20])
def test_a_far_point_spoils_no_rung(distance):
    bulk, far, _ = with_far_points("one", distance, 0, 6000)
    np.testing.assert_allclose(Sample(np.vstack([bulk, far])).scale, bulk.std(axis=0), rtol=0.01)
    theirs = mixture.GaussianMixture(2, random_state=0).fit(bulk).score(bulk)
    for rung in ladder(Sample(np.vstack([bulk, far])), [3, 4, 9], np.random.default_rng(0)):
        assert rung.log_density(bulk).mean() > theirs - 0.02


def test_a_weight_is_a_repeat():
    points, counts = blobs(2000), np.random.default_rng(1).integers(1, 5, 2000)
    start = Sample(points).start(5, np.random.default_rng(0))
    weighted = Sample(points, counts).fit(start, 5, 0).mixture
    repeated = Sample(np.repeat(points, counts, axis=0)).fit(start, 5, 0).mixture
    np.testing.assert_allclose(weighted.covariances, repeated.covariances, atol=1e-3)


def test_the_fit_does_not_depend_on_the_cores(monkeypatch):
    fits = []
    for cores in "13":
        monkeypatch.setenv("OMP_NUM_THREADS", cores)
        fits.append(GaussianMixture(5, random_state=0).fit(blobs(20_000)).means_)
    np.testing.assert_array_equal(*fits)


def test_rungs_are_as_good_as_scikit_learns_fits(triggers):
    training, held_out = triggers[::2], triggers[1::2]
    for rung in ladder(Sample(training), [2, 5, 6], np.random.default_rng(0)):
        theirs = mixture.GaussianMixture(len(rung), random_state=0).fit(training).score(held_out)
        assert rung.log_density(held_out).mean() > theirs - 0.5


def test_a_smooth_fit_comes_near_scikit_learns():
    rng = np.random.default_rng(0)
    points = rng.normal(size=(20_000, 2)) + rng.choice([-3, 3], (20_000, 2))
    points /= points.std(axis=0)
    batches = [Sample(half) for half in np.split(points, 2)]
    ours = fit_smooth(batches, 12, rng).log_density(points).mean()
    theirs = mixture.GaussianMixture(4, random_state=0).fit(points).score(points)
    assert ours == pytest.approx(theirs, abs=0.02)


def test_one_point_alone_has_scipys_density(triggers):
    fitted = GaussianMixture(20, random_state=0).fit(triggers)
    whole = Mixture(fitted.weights_, fitted.means_, fitted.covariances_)
    alone = [whole.log_density(point[None])[0] for point in triggers[:50]]
    np.testing.assert_allclose(alone, by_scipy(fitted, triggers[:50]), atol=1e-4)


def test_contrast_mends_a_poor_ratio():
    rng = np.random.default_rng(0)
    is_signal = np.arange(8000) < 4000
    points = rng.normal(size=(8000, 2)) + np.where(is_signal, 1, -1)[:, None] * [1, 0]
    pair = [Mixture(np.ones(1), np.array([[0.0, y]]), np.eye(2)[None]) for y in (0.5, -0.5)]
    batches = ([(points[rows], np.ones(4000))] for rows in (is_signal, ~is_signal))
    signal, noise = contrast(pair, *batches, offset=0)
    right = (signal.log_density(points) > noise.log_density(points)) == is_signal
    assert right.mean() == pytest.approx(stats.norm.cdf(1), abs=0.015)


def test_thinning_keeps_sums_and_every_important_row():
    rng = np.random.default_rng(0)
    importance = rng.random(500_000) ** 30
    kept, weights = _thin(importance)
    assert len(kept) < 40_000
    assert np.isin(np.flatnonzero(importance > 0.6), kept).all()
    assert weights.sum() == pytest.approx(500_000, rel=0.05)


def test_a_few_signals_fewer_hardly_move_the_loudest_glitches():
    features = ensemble_features(2)[:-1]
    signal, noise = (evaluate(features, as_table([path])) for path in (WNB, BACKGROUND))
    counts = default_counts(len(signal)), default_counts(len(noise) // 2)
    statistics = []
    for seed in range(4):
        kept = np.random.default_rng(seed).permutation(signal)[len(signal) // 100 :]
        classifier = fit_ensemble(kept, noise[::2], *counts, np.random.default_rng(0))
        statistics.append(classifier(noise[1::2]))
    loudest = np.argsort(-np.mean(statistics, axis=0))[:100]
    assert np.std(statistics, axis=0, ddof=1)[loudest].mean() < 0.15


def test_the_ensemble_depends_on_neither_the_cores_nor_the_order_of_rows(monkeypatch):
    signal, noise = blobs(20_000, 1), blobs(40_000, 2)
    fits = []
    for cores, step in (("1", 1), ("3", -1)):
        monkeypatch.setenv("OMP_NUM_THREADS", cores)
        rng = np.random.default_rng(0)
        fits.append(fit_ensemble(signal[::step], noise[::step], [2, 3], [3, 4], rng)(noise))
    np.testing.assert_array_equal(*fits)


def test_the_classifier_approaches_the_true_ratio():
    rng = np.random.default_rng(0)
    y = np.arange(6000) % 2
    points = rng.normal(size=(6000, 3)) + y[:, None] * [2, 0, 0]
    statistic = GMMClassifier(random_state=0).fit(points, y).decision_function(points)
    assert stats.spearmanr(statistic, points[:, 0]).statistic > 0.97


@parametrize_with_checks([GaussianMixture(), GMMClassifier(1, 1)])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)
