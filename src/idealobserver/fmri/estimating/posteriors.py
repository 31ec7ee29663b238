"""Each held-out trial's posterior over the label, and the test that the patterns say anything of it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from idealobserver.core.arrays import Bools, Floats, Ints, blocks
from idealobserver.core.errors import NotMeasurableError
from idealobserver.fmri.estimating.ridge import Ridge
from idealobserver.fmri.estimating.scales import Posteriors, Scale
from idealobserver.fmri.layout import Layout
from idealobserver.fmri.serial import allowing_for_drift
from idealobserver.stats.classifiers.shrinkage import group_means
from idealobserver.stats.design import TINY

# How predictions follow the label is fitted on at least this many trials for each of its coefficients.
_TRIALS_PER_COEFFICIENT = 3
# A direction of the predictions with less than this share of the largest noise variance is rounding error.
_ROUNDING = 1e-10
# So that even without any signal, the posterior has a mean to give.
_LEAST_SIGNAL_SHARE = 0.1
# Permuted labels are predicted in batches of this many values: 8 MB.
_VALUES_AT_ONCE = 2**20


class Split(NamedTuple):
    """The trials that are trained on, and the rows of those that are tested."""

    trained: Bools
    tested: Ints


class Fold(NamedTuple):
    """A split, with the splits of its own training trials."""

    split: Split
    inner: list[Split]


def nested_folds(layout: Layout, train_task: int, test_task: int) -> list[Fold]:
    """Each tested run, and within its training set each run again."""

    def splits(folds: Sequence[tuple[Floats, Floats]]) -> list[Split]:
        usable = [(train, test) for train, test in folds if train.any()]
        return [
            Split(train[layout.block_of] > 0, np.flatnonzero(test[layout.block_of])) for train, test in usable
        ]

    outer = []
    if np.count_nonzero(layout.task == test_task) > 1:
        outer = [fold for fold in layout.across(train_task, test_task) if fold.train.any()]
    if not outer:
        raise NotMeasurableError(
            "too few trials", "some are needed to train on, and others in another run to test"
        )
    return [
        Fold(split, splits(layout.held_out(fold.train)))
        for fold, split in zip(outer, splits(outer), strict=True)
    ]


def posteriors(
    ridge: Ridge, scale: Scale, labels: Floats, layout: Layout, folds: Sequence[Fold]
) -> Posteriors:
    """For the tested trials, one fold after another.

    A ridge's predictions are shrunken and noisy. So each fold first learns how they follow the label, from
    its training trials, each predicted without its own run and without the tested one. Bayes' rule then turns
    a tested trial's predictions into a posterior.
    """
    terms = scale.basis(labels)
    targets = _centred(terms, layout)
    design = _with_constant(terms)
    slopes = scale.slopes(labels)
    on_grid = _with_constant(scale.basis(scale.grid))
    # Leaving out two runs serves the folds of both, so all that a training set leaves out is predicted once.
    known: dict[bytes, Floats] = {}

    def predicted(split: Split) -> Floats:
        key = split.trained.tobytes()
        if key not in known:
            known[key] = ridge.predictions(targets, split.trained, np.flatnonzero(~split.trained))
        positions: Ints = np.cumsum(~split.trained)[split.tested] - 1
        return known[key][positions]

    probabilities = []
    for split, inner in folds:
        rows = np.concatenate([np.zeros(0, dtype=int), *(each.tested for each in inner)])
        n_independent = len(np.unique(layout.block_of[rows]))
        n_needed = _TRIALS_PER_COEFFICIENT * on_grid.shape[1]
        if n_independent < n_needed:
            raise NotMeasurableError(
                "too few trials",
                f"the uncertainty is learned from {n_needed} or more trials or blocks in other runs",
            )
        seen = np.concatenate([predicted(each) for each in inner])
        likelihood = _Likelihood.of(design[rows], slopes[rows], seen, n_independent)
        probabilities.append(likelihood.posteriors(predicted(split), on_grid))
    return scale.summarised(np.concatenate(probabilities))


class _Likelihood(NamedTuple):
    """Predictions = design·coefficients + Gaussian noise, tempered by raising it to a ``power``."""

    coefficients: Floats
    whitening: Floats
    power: float

    @staticmethod
    def of(design: Floats, slopes: Floats, seen: Floats, n_independent: int) -> "_Likelihood":
        """Fit it to the predictions that were ``seen``, of which the volumes of a block count as one.

        Taken as it is, it would be too sure in two ways. With little signal, much of the fitted curve is
        noise: James and Stein's share of it is trusted. With much, the noise that remains is in the label
        itself, and so runs along the curve: its variance there is set against what the model expects.
        """
        n_seen, n_terms = seen.shape
        coefficients = np.linalg.pinv(design.T @ design, hermitian=True) @ (design.T @ seen)
        fitted = design @ coefficients
        residuals = seen - fitted
        # A new trial's error holds that of the coefficients, and its whitening that of the covariance.
        n_fitted = design.shape[1]
        inflation = (n_independent + n_fitted) / (n_independent - n_fitted - n_terms)
        variances, axes = np.linalg.eigh(residuals.T @ residuals * inflation / n_seen)
        whitening = axes / np.sqrt(np.maximum(variances, _ROUNDING * variances[-1]) + TINY)

        explained = np.sum(((fitted - fitted.mean(axis=0)) @ whitening) ** 2) * n_independent / n_seen
        signal_share = max(1 - n_terms**2 / max(explained, TINY), _LEAST_SIGNAL_SHARE)
        tangents = slopes @ coefficients[1:] @ whitening
        along = np.einsum("nt,nt->n", tangents, residuals @ whitening)
        excess = max(inflation * (along @ along) / max(np.sum(tangents**2), TINY), 1)
        return _Likelihood(coefficients, whitening, signal_share / excess)

    def posteriors(self, predictions: Floats, on_grid: Floats) -> Floats:
        """Each trial's probabilities over the grid, whose design is given."""
        expected = on_grid @ self.coefficients @ self.whitening
        untempered = predictions @ self.whitening @ expected.T - np.sum(expected**2, axis=1) / 2
        logarithms = self.power * untempered
        likelihoods = np.exp(logarithms - logarithms.max(axis=1, keepdims=True))
        probabilities: Floats = likelihoods / likelihoods.sum(axis=1, keepdims=True)
        return probabilities


def agreements(
    ridge: Ridge, terms: Floats, labellings: Ints, layout: Layout, folds: Sequence[Fold]
) -> Floats:
    """The correlation of held-out predictions with their targets, up to a factor, under each labelling.

    ``terms`` has a row for each label.
    """
    n_trials = len(layout.block_of)
    n_terms = terms.shape[1]
    sums = np.zeros((2, len(labellings)))  # of the predictions times their targets, and times themselves
    for batch in blocks(len(labellings), _VALUES_AT_ONCE // (n_trials * n_terms)):
        targets = _centred(terms[labellings[batch].T[layout.block_of]].reshape(n_trials, -1), layout)
        for (trained, tested), _ in folds:
            predicted = ridge.predictions(targets, trained, tested)
            products = [np.einsum("nt,nt->t", predicted, each) for each in (targets[tested], predicted)]
            sums[:, batch] += np.reshape(products, (2, -1, n_terms)).sum(axis=2)
    # Drift makes predictions larger as well as more variable, and the design effect is only of the second.
    cosines = sums[0] / np.sqrt(sums[1] + TINY)
    rows = np.concatenate([fold.split.tested for fold in folds])
    targets = _centred(terms[layout.condition[layout.block_of]], layout)
    predictions = np.concatenate([ridge.predictions(targets, *fold.split) for fold in folds])
    return allowing_for_drift(cosines, layout, rows, targets[rows], predictions)


def _centred(terms: Floats, layout: Layout) -> Floats:
    cells = layout.centring[layout.block_of]
    return terms - group_means(terms, cells)[cells]


def _with_constant(terms: Floats) -> Floats:
    return np.column_stack([np.ones(len(terms)), terms])
