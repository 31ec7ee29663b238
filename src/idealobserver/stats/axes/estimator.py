"""Informative axes as a scikit-learn transformer."""

from typing import Any, Self, get_args

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, check_X_y, validate_data

from idealobserver.core.arrays import Floats
from idealobserver.core.errors import InputError, NotMeasurableError, check_choice, check_count
from idealobserver.core.labels import encode
from idealobserver.stats.axes.models import ModelName
from idealobserver.stats.axes.search import AxisSearch, Removal
from idealobserver.stats.information import class_codes


class InformativeAxes(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Find the weighted sums of features, or axes, that say most about the class.

    As with scikit-learn's transformers, ``fit(X, y)`` takes features of shape (n_trials, n_features) and one
    label per trial, and ``transform(X)`` gives each trial's position on each axis.

    Parameters
    ----------
    n_components : int
        The number of axes.
    model : {"kernel", "quadratic", "linear"}
        The posterior along an axis: from kernel densities, which see any difference in shape; from Gaussians
        with a variance each; or from Gaussians of one covariance. The last is Fisher's discriminant
        (equation 10), and has at most one axis fewer than there are classes.
    removal : {"subspace", "pursuit"}
        How an axis is taken out before the next is sought. Subspace removal projects it away, so the axes'
        scores are uncorrelated. Projection pursuit makes the classes alike along it, so they need not be.
    n_starts : int
        Random starts, beside those that the classes' moments suggest.
    random_state : int, RandomState or None
        Sets the random draws. The same integer gives the same axes.

    Attributes
    ----------
    components_ : array, shape (n_components, n_features)
        The weights w, each row of unit length. They also load on features that only cancel noise.
    patterns_ : array, shape (n_components, n_features)
        Cw / wᵀCw: how much each feature changes with one unit of the axis.
    information_ : array, shape (n_components,)
        What each axis adds about the class to those before it, in nats: the whole search is repeated
        without a fifth of the trials and scored on them. It is a lower bound.
    pvalues_ : array, shape (n_components,)
        A conservative test, on the same held-out trials, that the axis adds nothing.
    mean_ : array, shape (n_features,)
        The features' means.
    classes_ : array, shape (n_classes,)
        The labels.

    See Also
    --------
    feature_information : The information in each feature alone.

    References
    ----------
    - Schrater, P. R. Bayesian data fusion and credit assignment in vision and fMRI data analysis. Equations 6
      and 10.

    Examples
    --------
    The classes have one mean, and differ in the variance of the last feature:

    >>> rng = np.random.default_rng(0)
    >>> X, y = rng.normal(size=(2000, 3)), np.arange(2000) % 2
    >>> X[y == 1, 2] *= 3
    >>> axes = InformativeAxes().fit(X, y)
    >>> abs(axes.components_).round().tolist(), axes.information_.round(1).tolist()
    ([[0.0, 0.0, 1.0]], [0.2])
    """

    def __init__(
        self,
        n_components: int = 1,
        *,
        model: ModelName = "kernel",
        removal: Removal = "subspace",
        n_starts: int = 2,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.n_components = n_components
        self.model = model
        self.removal = removal
        self.n_starts = n_starts
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Find the axes. Trials with one label in ``groups`` are held out together."""
        check_count("n_components", self.n_components, least=1)
        check_count("n_starts", self.n_starts, most=1000)
        check_choice("model", self.model, get_args(ModelName))
        check_choice("removal", self.removal, get_args(Removal))
        features, y = validate_data(self, X, y, dtype=float, ensure_min_samples=2)
        check_classification_targets(y)
        check_consistent_length(features, groups)
        self.classes_, codes = np.unique(y, return_inverse=True)
        seed = int(check_random_state(self.random_state).randint(2**31))
        search = AxisSearch(self.n_components, self.model, self.removal, self.n_starts, seed)
        classes = class_codes(codes, "`y`")
        group_codes = None if groups is None else encode(groups).codes
        try:
            found = search.run(features, classes, group_codes, jobs=None)
        except NotMeasurableError as error:
            raise InputError(f"No axes can be found: {error}.") from error
        self.components_ = found.weights
        self.patterns_ = found.patterns
        self.information_ = found.information
        self.pvalues_ = found.p
        self.mean_ = features.mean(axis=0)
        self._n_features_out = self.n_components
        return self

    def transform(self, X: ArrayLike) -> Floats:
        """Project any trials on the axes."""
        check_is_fitted(self)
        scores: Floats = (validate_data(self, X, dtype=float, reset=False) - self.mean_) @ self.components_.T
        return scores

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


def signed_log_ratio(X: ArrayLike, y: ArrayLike, weights: ArrayLike) -> float:
    """Score an axis by the mean log-likelihood ratio in favour of each trial's own class.

    The paper averages one class's ratio over both classes' trials, which cancels. Here each term has its
    class's sign. The two densities along the axis are Gaussians of one variance, so the score is d′²/2,
    and Fisher's discriminant maximises it.

    Parameters
    ----------
    X : array, shape (n_trials, n_features)
        The features, one row per trial.
    y : array, shape (n_trials,)
        Labels of two classes.
    weights : array, shape (n_features,)
        The axis. Its length does not matter.

    Returns
    -------
    float
        Nats per trial.

    See Also
    --------
    InformativeAxes : Search for the best axes.

    References
    ----------
    - Schrater, P. R. Bayesian data fusion and credit assignment in vision and fMRI data analysis. Equation 9.

    Examples
    --------
    >>> signed_log_ratio([[-2], [0], [0], [2]], [0, 0, 1, 1], [1.0])
    2.0
    """
    features, labels = check_X_y(X, y)
    codes, classes = encode(labels)
    if len(classes) != 2 or np.shape(weights) != features.shape[1:]:
        raise InputError("Equation 9 needs two classes, and one weight per feature.")
    scores = features @ np.asarray(weights, dtype=float)
    means = np.bincount(codes, scores) / np.bincount(codes)
    from_own_mean = (scores - means[codes]) ** 2
    from_other_mean = (scores - means[1 - codes]) ** 2
    variance = from_own_mean.mean()
    return float(np.mean(from_other_mean - from_own_mean) / (2 * variance))
