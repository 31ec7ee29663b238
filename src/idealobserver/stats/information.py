"""Mutual information between single features and class labels (Schrater's equations 3 and 5)."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.special import xlogy

from idealobserver.core.arrays import Bools, Floats, Ints
from idealobserver.core.errors import InputError
from idealobserver.core.labels import Coded, encode
from idealobserver.core.parallel import Jobs
from idealobserver.core.trials import Trials
from idealobserver.stats.rank_histograms import Copies, RankHistograms
from idealobserver.stats.resampling import max_statistic_p, replicate
from idealobserver.stats.stimulus_permutations import Exchange

# More labels than this are taken for a measurement. Their codes fit in one byte.
MOST_CLASSES = 200
# Permutations are scored in single precision, which is twice as fast, and errs by less than this many nats.
_SINGLE_ROUNDING = 5e-6
# Their information varies by about 1 / n_trials, so from this many trials on they need double precision.
_FEWEST_FOR_DOUBLE = 2000


def feature_information(X: ArrayLike, y: ArrayLike) -> Floats:
    """Measure how much each feature, alone, says about the class.

    This is Schrater's equation 5, mean ln p(class | feature) + H(class), with the posterior taken
    from smoothed histograms of the feature's ranks. Scored on its own samples the equation is biased
    upwards, so we average it with its leave-one-out form. It can serve as the ``score_func`` of
    scikit-learn's ``SelectKBest``.

    Parameters
    ----------
    X : array, shape (n_trials, n_features)
        Continuous, discrete or tied values. Only their order matters.
    y : array, shape (n_trials,)
        Labels of any number of classes.

    Returns
    -------
    array, shape (n_features,)
        Information in nats, never negative.

    See Also
    --------
    information : Adds tests, groups and a report.
    InformativeAxes : The information in weighted sums of features.

    References
    ----------
    - Schrater, P. R. Bayesian data fusion and credit assignment in vision and fMRI data analysis. Equations 4
      and 5.

    Examples
    --------
    A copy of the label holds ln 2 = 0.69 nats, and a constant holds none:

    >>> y = np.arange(1000) % 2
    >>> feature_information(np.column_stack([y, np.ones(1000)]), y).round(2)
    array([0.69, 0.  ])
    """
    trials = Trials(X.toarray() if sparse.issparse(X) else X, state=y)
    if len(trials) == 0 or len(trials.complete()) < len(trials):
        raise InputError("`X` or `y` is empty, or holds missing or infinite values. Drop those rows first.")
    classes = class_codes(y, "`y`")
    histograms = RankHistograms(trials.features, shown=None, n_classes=int(classes.max()) + 1)
    return np.maximum(histograms.information(classes), 0)


def class_codes(labels: ArrayLike | Coded, what: str) -> Ints:
    """Number the classes from 0, and refuse what is evidently a measurement and not a label."""
    codes, classes = labels if isinstance(labels, Coded) else encode(labels)
    if len(classes) > MOST_CLASSES:
        raise InputError(
            f"{what} has {len(classes):,} different values, and at most {MOST_CLASSES} classes are allowed. "
            "Give class labels, or bin a continuous quantity first."
        )
    return codes.astype(np.uint8)


def information_test(
    features: Floats,
    classes: Ints,
    *,
    shown: Bools | None = None,
    given: Ints | None = None,
    exchange: Exchange | None = None,
    copies: Ints | None = None,
    n_permutations: int = 1000,
    seed: int = 0,
    jobs: Jobs = 1,
) -> tuple[Floats, Floats]:
    """Measure each feature's information about the class, and test it by permutation.

    Parameters
    ----------
    features : array, shape (n_trials, n_features)
    classes : array, shape (n_trials,)
        From `class_codes`.
    shown : bool array, shaped as ``features``, optional
        A feature is measured on the trials that showed it.
    given : array, shape (n_trials,), optional
        Other classes. The information is measured within each of them, and averaged.
    exchange : Exchange, optional
        How labels are permuted, within ``given``. By default they are shuffled.
    copies : array, shape (n_trials,), optional
        Equal for trials with the same stimulus, which count as one and are held out together.

    Returns
    -------
    information : array, shape (n_features,)
        In nats, never negative.
    p : array, shape (n_features,)
        Corrected over the features. NaN without permutations.
    """
    n_classes = int(classes.max()) + 1
    parts: Sequence[slice | Ints] = [slice(None)]
    if given is not None:
        parts = [np.flatnonzero(given == code) for code in np.unique(given)]
    histograms = []
    for rows in parts:
        own_shown = None if shown is None else shown[rows]
        own_copies = None if copies is None else Copies.of(copies[rows], classes[rows], n_classes)
        histograms.append(RankHistograms(features[rows], own_shown, n_classes, own_copies))
    sizes = np.array([histogram.n_shown for histogram in histograms])  # (n_parts, n_features)
    shares = sizes / np.maximum(sizes.sum(axis=0), 1)
    single = len(classes) < _FEWEST_FOR_DOUBLE

    def statistic(labels: Ints) -> Floats:
        weighted = [
            share * histogram.information(labels[..., rows], np.float32 if single else float)
            for share, histogram, rows in zip(shares, histograms, parts, strict=True)
        ]
        averaged: Floats = np.sum(weighted, axis=0)
        return averaged

    observed = statistic(classes)
    if not n_permutations:
        return np.maximum(observed, 0), np.full(len(observed), np.nan)
    permuter = (exchange or Exchange()).permuter(classes, given)
    null = replicate(
        lambda rng, size: statistic(permuter.draw(rng, size)),
        n_permutations,
        cells_each=len(classes),
        seed=seed,
        purpose="Permutations",
        jobs=jobs,
    )
    if single:  # rounding must not break a tie, which counts against significance
        null = np.where(np.abs(null - observed) < _SINGLE_ROUNDING, observed, null)
    return np.maximum(observed, 0), max_statistic_p(observed, null)


def table_information(counts: Floats) -> Floats:
    """The information, in nats, between the last two axes of a table of counts, less its first-order bias."""
    total = counts.sum(axis=(-2, -1))
    row_sums = counts.sum(axis=-1)
    column_sums = counts.sum(axis=-2)
    nats = xlogy(counts, counts).sum(axis=(-2, -1)) + xlogy(total, total)
    nats -= xlogy(row_sums, row_sums).sum(axis=-1) + xlogy(column_sums, column_sums).sum(axis=-1)
    # Under independence, twice these nats are χ², whose mean is its degrees of freedom.
    df = ((row_sums > 0).sum(axis=-1) - 1) * ((column_sums > 0).sum(axis=-1) - 1)
    information: Floats = (nats - df / 2) / total
    return information
