"""The .632+ bootstrap of any scikit-learn classifier."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.utils import _safe_indexing

from idealobserver.core.arrays import Ints
from idealobserver.core.errors import InputError, check_count
from idealobserver.core.parallel import Jobs, run_each
from idealobserver.core.seeds import child_seed, generator
from idealobserver.stats.classifiers.accuracy import accuracy, accuracy_632, accuracy_632plus, confusions
from idealobserver.stats.resampling import MOST_REPLICATES, resample_counts


@dataclass(frozen=True)
class Bootstrap632:
    """Accuracies, as proportions.

    Attributes
    ----------
    accuracy : float
        The .632+ estimate.
    accuracy_632, apparent, out_of_bag : float
        The plain .632 estimate; the full fit on its own trials; and each trial under the fits that lacked it.
    n_resamples : int
        The resamples that were used. One that holds a single class, or every trial, is passed over.
    """

    accuracy: float
    accuracy_632: float
    apparent: float
    out_of_bag: float
    n_resamples: int


def bootstrap_632plus(
    estimator: Any,
    X: ArrayLike,
    y: ArrayLike,
    *,
    groups: ArrayLike | None = None,
    n_resamples: int = 200,
    resamples: Sequence[ArrayLike] | None = None,
    seed: int = 0,
    jobs: Jobs = None,
) -> Bootstrap632:
    """Estimate a classifier's accuracy on new data by Efron and Tibshirani's .632+ bootstrap.

    A classifier does too well on the trials that it was fitted to, and too badly on those that a bootstrap
    resample left out. The estimate is a weighted mean of the two. The second gets a weight of 0.632, or more
    if the classifier overfits.

    Parameters
    ----------
    estimator : scikit-learn classifier or pipeline
        It is cloned for each fit. Where its ``random_state`` is None, ``seed`` sets it.
    X : array, shape (n_trials, n_features)
        The features, one row per trial.
    y : array, shape (n_trials,)
        Each trial's class.
    groups : array, shape (n_trials,), optional
        Trials that are resampled together. For scans, always give the runs: neighbouring volumes are near
        copies, and resampling them singly, as the paper does, finds high accuracy on meaningless labels.
    n_resamples : int
        How many resamples to draw.
    resamples : sequence of index arrays, optional
        The rows of each resample, in place of random draws.
    seed : int
        Sets the random draws. The same seed gives the same result.
    jobs : int, optional
        The number of parallel workers, by default one. The result does not depend on it.

    Returns
    -------
    Bootstrap632
        Its ``accuracy`` is the estimate.

    References
    ----------
    - Schrater, P. R. Bayesian data fusion and credit assignment in vision and fMRI data analysis. Section 4.

    Examples
    --------
    >>> import idealobserver as ido
    >>> y = np.arange(120) % 2
    >>> X = np.random.default_rng(0).normal(size=(120, 5)) + 4 * y[:, None]
    >>> bootstrap_632plus(ido.ShrinkageLDA(), X, y, groups=np.arange(120) // 20, n_resamples=20).accuracy
    1.0
    """
    labels = np.asarray(y)
    classes, codes = np.unique(labels, return_inverse=True)
    every_trial = np.arange(len(labels))
    units = every_trial if groups is None else np.unique(np.asarray(groups), return_inverse=True)[1]
    if not np.shape(X)[:1] == labels.shape == units.shape:
        raise InputError(f"`X` has shape {np.shape(X)}. Give one label, and one group, for each of its rows.")
    if resamples is None:
        check_count("n_resamples", n_resamples, least=1, most=MOST_REPLICATES)
        counts = resample_counts(int(units.max()) + 1, generator(seed, ".632+"), n_resamples)
        resamples = [np.repeat(every_trial, times[units].astype(int)) for times in counts]
    splits = _splits(resamples, codes)
    seeded = _seeded(estimator, seed)

    def predict(split: tuple[Ints, Ints]) -> Ints:
        train, test = split
        fitted = clone(seeded).fit(_safe_indexing(X, train), labels[train])
        predicted: Ints = np.searchsorted(classes, fitted.predict(_safe_indexing(X, test)))
        return predicted

    full_fit = (every_trial, every_trial)
    own, *others = run_each(predict, [full_fit, *splits], jobs=jobs, description="Resampling")
    apparent = confusions(codes[None], own[None], len(classes))[0]
    tested = np.concatenate([test for _, test in splits])
    weights = 1 / np.bincount(tested)[tested]  # every trial counts once, however often it was left out
    out_of_bag = confusions(codes[None, tested], np.concatenate(others)[None], len(classes), weights)[0]
    return Bootstrap632(
        accuracy=float(accuracy_632plus(apparent, out_of_bag)),
        accuracy_632=float(accuracy_632(apparent, out_of_bag)),
        apparent=float(accuracy(apparent)),
        out_of_bag=float(accuracy(out_of_bag)),
        n_resamples=len(splits),
    )


def _splits(resamples: Sequence[ArrayLike], codes: Ints) -> list[tuple[Ints, Ints]]:
    """The training and test trials of each resample that can be fitted and tested."""
    splits = []
    for drawn in resamples:
        train = np.asarray(drawn)
        test = np.setdiff1d(np.arange(len(codes)), train)
        if len(test) and len(np.unique(codes[train])) > 1:
            splits.append((train, test))
    if not splits:
        raise InputError(
            "No resample leaves trials out and holds two classes. Give more groups of each class."
        )
    return splits


def _seeded(estimator: Any, seed: int) -> Any:
    """A copy in which every ``random_state`` that was None, in any step of a pipeline, is set."""
    parameters = estimator.get_params()
    unseeded = [name for name in parameters if name.endswith("random_state") and parameters[name] is None]
    return clone(estimator).set_params(**dict.fromkeys(unseeded, child_seed(seed, "estimator")))
