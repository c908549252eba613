"""The mixture and the classifier as scikit-learn estimators."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, DensityMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_array, check_random_state, check_scalar
from sklearn.utils.multiclass import check_classification_targets, type_of_target
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from gmmplus.mixture.density import Mixture
from gmmplus.mixture.em import Sample
from gmmplus.ranking.ensemble import default_counts, fit_ensemble

Seed = int | np.random.RandomState | None
_FLOATS = [np.float64, np.float32]


@dataclass(repr=False, eq=False)
class GaussianMixture(DensityMixin, BaseEstimator):
    """Full covariances, as in `sklearn.mixture.GaussianMixture`, and weighted points too."""

    n_components: int = 1
    max_iter: int = 100
    tol: float = 1e-3
    reg_covar: float = 1e-6
    random_state: Seed = None

    def fit(self, X: ArrayLike, y: None = None, sample_weight: ArrayLike | None = None) -> Self:
        """Sets `weights_`, `means_`, `covariances_`, `n_iter_`, `converged_`, `lower_bound_`."""
        check_scalar(self.n_components, "n_components", Integral, min_val=1)
        check_scalar(self.max_iter, "max_iter", Integral, min_val=1)
        check_scalar(self.tol, "tol", Real, min_val=0)
        check_scalar(self.reg_covar, "reg_covar", Real, min_val=0)
        points = validate_data(self, X, dtype=_FLOATS, ensure_min_samples=self.n_components)
        weights = None
        if sample_weight is not None:
            weights = _check_weights(sample_weight, points)
            points, weights = points[weights > 0], weights[weights > 0]
        sample = Sample(points, weights, self.reg_covar)
        start = sample.start(self.n_components, _generator(self.random_state))
        fit = sample.fit(start, self.max_iter, self.tol)
        if not fit.converged:
            warnings.warn("EM did not converge: raise max_iter or tol.", ConvergenceWarning, 2)
        self.weights_, self.means_ = fit.mixture.weights, fit.mixture.means
        self.covariances_ = fit.mixture.covariances
        self.n_iter_, self.converged_ = fit.iterations, fit.converged
        self.lower_bound_ = fit.log_likelihood
        return self

    def score_samples(self, X: ArrayLike) -> np.ndarray:
        """The natural log of the density at each point."""
        check_is_fitted(self)
        points = validate_data(self, X, dtype=_FLOATS, reset=False)
        return Mixture(self.weights_, self.means_, self.covariances_).log_density(points)

    def score(self, X: ArrayLike, y: None = None) -> float:
        """The mean log-density."""
        return float(self.score_samples(X).mean())


@dataclass(repr=False, eq=False)
class GMMClassifier(ClassifierMixin, BaseEstimator):
    """The default recipe on arrays of features. The greater of the two labels is the signal.

    Each argument is a component count or a list of them; by default they suit the data.
    """

    signal_components: int | Sequence[int] | None = None
    background_components: int | Sequence[int] | None = None
    random_state: Seed = None

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Sets the two mixtures, `signal_` and `noise_`."""
        points, labels = validate_data(self, X, y, dtype=float)
        check_classification_targets(labels)
        if type_of_target(labels) != "binary":
            raise ValueError("Only binary classification is supported.")
        self.classes_ = np.unique(labels)
        if len(self.classes_) < 2:
            raise ValueError("y holds one class: give both signals and background.")
        background, signal = (points[labels == label] for label in self.classes_)
        self.classifier_ = fit_ensemble(
            signal,
            background,
            np.ravel(self.signal_components or default_counts(len(signal))).tolist(),
            np.ravel(self.background_components or default_counts(len(background))).tolist(),
            _generator(self.random_state),
        )
        self.signal_, self.noise_ = self.classifier_.signal, self.classifier_.background
        return self

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """T, the log-likelihood ratio of signal to background."""
        check_is_fitted(self)
        return self.classifier_(validate_data(self, X, dtype=float, reset=False))

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The label that T favours."""
        favoured = (self.decision_function(X) > 0).astype(int)
        return self.classes_[favoured]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


def _generator(seed: Seed) -> np.random.Generator:
    return np.random.default_rng(check_random_state(seed).randint(2**31))


def _check_weights(sample_weight: ArrayLike, points: np.ndarray) -> np.ndarray:
    weights = check_array(sample_weight, ensure_2d=False, dtype=float, ensure_non_negative=True)
    check_consistent_length(points, weights)
    if weights.ndim != 1 or not weights.any():
        raise ValueError("sample_weight needs one weight a point, and not all of them zero.")
    return weights
