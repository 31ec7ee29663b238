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
from idealobserver.stats.classifiers.accuracy import accuracy, accuracy_632plus, confusions
from idealobserver.stats.resampling import resample_counts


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

    Parameters
    ----------
    estimator : scikit-learn classifier or pipeline
        It is cloned for each fit. Where its ``random_state`` is None, ``seed`` sets it.
    X : array, shape (n_trials, n_features)
    y : array, shape (n_trials,)
    groups : array, shape (n_trials,), optional
        Trials that are resampled together. For scans, always give the runs: neighbouring volumes are near
        copies, and resampling them singly, as the paper does, finds high accuracy on meaningless labels.
    n_resamples : int
    resamples : sequence of index arrays, optional
        The rows of each resample, in place of random draws.
    seed, jobs : int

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
    everyone = np.arange(len(labels))
    units = everyone if groups is None else np.unique(np.asarray(groups), return_inverse=True)[1]
    if not np.shape(X)[:1] == labels.shape == units.shape:
        raise InputError(f"`X` has shape {np.shape(X)}. Give one label, and one group, for each of its rows.")
    if resamples is None:
        check_count("n_resamples", n_resamples, least=1)
        counts = resample_counts(int(units.max()) + 1, generator(seed, ".632+"), n_resamples)
        resamples = [np.repeat(everyone, times[units].astype(int)) for times in counts]
    splits = [(rows := np.asarray(drawn), np.setdiff1d(everyone, rows)) for drawn in resamples]
    splits = [(train, test) for train, test in splits if len(test) and len(np.unique(codes[train])) > 1]
    if not splits:
        raise InputError(
            "No resample leaves trials out and holds two classes. Give more groups of each class."
        )
    unseeded = [
        name
        for name, value in estimator.get_params().items()
        if name.endswith("random_state") and value is None
    ]
    seeded = clone(estimator).set_params(**dict.fromkeys(unseeded, child_seed(seed, "estimator")))

    def predict(split: tuple[Ints, Ints]) -> Ints:
        fitted = clone(seeded).fit(_safe_indexing(X, split[0]), labels[split[0]])
        predicted: Ints = np.searchsorted(classes, fitted.predict(_safe_indexing(X, split[1])))
        return predicted

    own, *others = run_each(predict, [(everyone, everyone), *splits], jobs=jobs, description="Resampling")
    tested = np.concatenate([test for _, test in splits])
    apparent = confusions(codes[None], own[None], len(classes))[0]
    weights = 1 / np.bincount(tested)[tested]
    out_of_bag = confusions(codes[None, tested], np.concatenate(others)[None], len(classes), weights)[0]
    inside, outside = float(accuracy(apparent)), float(accuracy(out_of_bag))
    estimate = float(accuracy_632plus(apparent, out_of_bag))
    return Bootstrap632(estimate, 0.368 * inside + 0.632 * outside, inside, outside, len(splits))
