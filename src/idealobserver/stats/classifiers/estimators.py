"""The decoding models as scikit-learn estimators."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_consistent_length, check_is_fitted, validate_data

from idealobserver.core.arrays import Floats, Labels
from idealobserver.core.errors import InputError, check_count
from idealobserver.stats.classifiers.components import robust_components
from idealobserver.stats.classifiers.shrinkage import check_shrinkage, shrinkage_rules, within_block_variances


class ShrinkageLDA(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Linear discriminant analysis with equal priors, for more features than trials.

    The noise covariance is pooled over all classes and shrunk towards each feature's own variance
    (Schrater's equation 10). To let a pair of classes borrow the others' noise, fit all of them and
    compare the pair's columns of `decision_function`.

    Parameters
    ----------
    shrinkage : float in (0, 1]
        How far the covariance is moved towards its diagonal. At 1 the correlations between features are
        ignored, which is weak fusion (equations 11 to 13).

    Attributes
    ----------
    classes_, coef_, intercept_
        As for scikit-learn's linear classifiers.

    See Also
    --------
    bootstrap_632plus : Estimate its accuracy on new trials.
    idealobserver.fmri.decode : The whole analysis of scans.

    References
    ----------
    - Schrater, P. R. Bayesian data fusion and credit assignment in vision and fMRI data analysis. Equations
      10 to 13.

    Examples
    --------
    >>> ShrinkageLDA().fit([[0], [1], [4], [5]], ["a", "a", "b", "b"]).predict([[3.5]]).tolist()
    ['b']
    """

    def __init__(self, shrinkage: float = 0.5) -> None:
        self.shrinkage = shrinkage

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        blocks: ArrayLike | None = None,
    ) -> Self:
        """Fit the discriminant.

        ``sample_weight`` can take `RobustPCA`'s ``weights_``. With ``blocks``, one label per trial, the
        target is each feature's variance within blocks, as in `decode`, and not within classes.
        """
        check_shrinkage(self.shrinkage)
        features, y = validate_data(self, X, y, dtype=float)
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise InputError("`y` holds one class, and a discriminant needs two. Give trials of another.")
        weights = _checked_weights(sample_weight, len(codes))
        target = None
        if blocks is not None:
            check_consistent_length(features, blocks)
            block_labels, block_codes = np.unique(np.asarray(blocks), return_inverse=True)
            if len(block_labels) < len(codes):  # blocks of one trial have no variance within them
                target = within_block_variances(features, block_codes)
        rules = shrinkage_rules(features, codes, weights, shrinkage=self.shrinkage, target=target)
        self.coef_, self.intercept_ = rules
        if len(self.classes_) == 2:  # scikit-learn then has one score, the log odds of the second
            self.coef_ = np.diff(self.coef_, axis=0)
            self.intercept_ = np.diff(self.intercept_)
        return self

    def decision_function(self, X: ArrayLike) -> Floats:
        """Each class's log posterior up to a constant; for two classes, the log odds of the second."""
        check_is_fitted(self)
        scores: Floats = validate_data(self, X, dtype=float, reset=False) @ self.coef_.T + self.intercept_
        return scores[:, 0] if len(self.classes_) == 2 else scores

    def predict_proba(self, X: ArrayLike) -> Floats:
        """Posteriors under the Gaussian model. With many features they are too confident."""
        scores = self.decision_function(X)
        if scores.ndim == 1:
            scores = np.column_stack([np.zeros(len(scores)), scores])
        return softmax(scores, axis=1)

    def predict(self, X: ArrayLike) -> Labels:
        """The likeliest class."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        classes: Labels = self.classes_[likeliest]
        return classes


def _checked_weights(sample_weight: ArrayLike | None, n_trials: int) -> Floats:
    if sample_weight is None:
        return np.ones(n_trials)
    weights = np.asarray(sample_weight, dtype=float)
    allowed = np.isfinite(weights) & (weights >= 0)
    if weights.shape != (n_trials,) or not allowed.all() or not weights.any():
        raise InputError("`sample_weight` needs one weight per trial, none negative and not all zero.")
    return weights


class RobustPCA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Principal components that resist whole outlying trials, such as spiked volumes.

    Schrater does not say which robust method he used; this one is ours. It cannot tell a small class
    that lies very far from the others from a set of outliers: look at ``weights_``.

    Parameters
    ----------
    n_components : int
        At most this many are kept; fewer if the trials span fewer dimensions.

    Attributes
    ----------
    mean_, components_, explained_variance_, n_components_
        As for scikit-learn's ``PCA``.
    weights_ : array, shape (n_trials,)
        One for an ordinary trial, and near zero for an outlier.

    See Also
    --------
    ShrinkageLDA : A classifier that can take its trial weights.

    References
    ----------
    - Schrater, P. R. Bayesian data fusion and credit assignment in vision and fMRI data analysis. Section 4.

    Examples
    --------
    Trial 7 is made an outlier, and gets the lowest weight:

    >>> X = np.random.default_rng(0).normal(size=(100, 20))
    >>> X[7] *= 30
    >>> RobustPCA(n_components=3).fit(X).weights_.argmin().item()
    7
    """

    def __init__(self, n_components: int = 40) -> None:
        self.n_components = n_components

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Find the components. ``y`` is ignored."""
        check_count("n_components", self.n_components, least=1)
        features = validate_data(self, X, dtype=float, ensure_min_samples=2)
        # Distances are found from squared lengths, which would lose precision far from the origin.
        origin = np.median(features, axis=0)
        found = robust_components(features - origin, np.ones(len(features)), self.n_components)
        # An axis has no sign of its own. As in scikit-learn, its largest entry is made positive.
        largest = found.axes[np.abs(found.axes).argmax(axis=0), np.arange(len(found.variances))]
        self.components_ = (found.axes * np.sign(largest)).T
        self.mean_ = origin + found.centre
        self.weights_ = found.weights
        self.explained_variance_ = found.variances * len(features) / (len(features) - 1)
        self.n_components_ = self._n_features_out = len(found.variances)
        return self

    def transform(self, X: ArrayLike) -> Floats:
        """Project any trials on the components."""
        check_is_fitted(self)
        scores: Floats = (validate_data(self, X, dtype=float, reset=False) - self.mean_) @ self.components_.T
        return scores

    def inverse_transform(self, X: ArrayLike) -> Floats:
        """Turn scores back into features."""
        check_is_fitted(self)
        features: Floats = check_array(X) @ self.components_ + self.mean_
        return features
