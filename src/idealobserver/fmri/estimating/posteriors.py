"""Each held-out trial's posterior over the label, and the test that the patterns say anything of it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from idealobserver.core.arrays import Bools, Floats, Ints, blocks
from idealobserver.core.errors import NotMeasurableError
from idealobserver.fmri.estimating.ridge import Ridge
from idealobserver.fmri.estimating.scales import Posteriors, Scale
from idealobserver.fmri.layout import Layout
from idealobserver.stats.classifiers.shrinkage import group_means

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

    outer = [fold for fold in layout.across(train_task, test_task) if fold.train.any()]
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
        n_needed = _TRIALS_PER_COEFFICIENT * on_grid.shape[1]
        if sum(len(each.tested) for each in inner) < n_needed:
            raise NotMeasurableError(
                "too few trials", f"the uncertainty is learned from {n_needed} or more in other runs"
            )
        rows = np.concatenate([each.tested for each in inner])
        seen = np.concatenate([predicted(each) for each in inner])
        probabilities.append(_by_bayes(design[rows], slopes[rows], seen, on_grid, predicted(split)))
    return scale.summarised(np.concatenate(probabilities))


def _by_bayes(design: Floats, slopes: Floats, seen: Floats, on_grid: Floats, new: Floats) -> Floats:
    """Fit seen = design·B + Gaussian noise, and give each new row's probabilities over the grid.

    That likelihood alone would be too sure in two ways, and is tempered for both. With little signal, much of
    B is noise: James and Stein's share of it is kept. With much, the noise that remains is in the label
    itself, and so runs along the fitted curve: its variance there is set against what the model expects.
    """
    n_seen, n_terms = seen.shape
    coefficients = np.linalg.pinv(design.T @ design, hermitian=True) @ (design.T @ seen)
    fitted = design @ coefficients
    residuals = seen - fitted
    variances, axes = np.linalg.eigh(residuals.T @ residuals / (n_seen - design.shape[1] - n_terms))
    whitening = axes / np.sqrt(np.maximum(variances, _ROUNDING * variances[-1]))

    explained = np.sum(((fitted - fitted.mean(axis=0)) @ whitening) ** 2)
    signal_share = max(1 - n_terms**2 / explained, _LEAST_SIGNAL_SHARE)
    tangents = slopes @ coefficients[1:] @ whitening
    along = np.einsum("nt,nt->n", tangents, residuals @ whitening)
    excess = max(along @ along / np.sum(tangents**2), 1)

    expected = on_grid @ coefficients @ whitening
    log_likelihoods = (new @ whitening @ expected.T - np.sum(expected**2, axis=1) / 2) * (
        signal_share / excess
    )
    likelihoods = np.exp(log_likelihoods - log_likelihoods.max(axis=1, keepdims=True))
    probabilities: Floats = likelihoods / likelihoods.sum(axis=1, keepdims=True)
    return probabilities


def agreements(ridge: Ridge, terms: Floats, orders: Ints, layout: Layout, folds: Sequence[Fold]) -> Floats:
    """How well held-out predictions agree with their targets, for each reordering of the trials' labels.

    ``terms`` are each block's functions of its label, and ``orders`` give each block the label of another.
    """
    sums = np.zeros(len(orders))
    for batch in blocks(len(orders), _VALUES_AT_ONCE // (len(layout.block_of) * terms.shape[1])):
        # (n_trials, n_orders · n_terms)
        targets = _centred(terms[orders[batch].T[layout.block_of]].reshape(len(layout.block_of), -1), layout)
        for (trained, tested), _ in folds:
            products = np.einsum("nt,nt->t", ridge.predictions(targets, trained, tested), targets[tested])
            sums[batch] += products.reshape(-1, terms.shape[1]).sum(axis=1)
    return sums


def _centred(terms: Floats, layout: Layout) -> Floats:
    cells = layout.centring[layout.block_of]
    return terms - group_means(terms, cells)[cells]


def _with_constant(terms: Floats) -> Floats:
    return np.column_stack([np.ones(len(terms)), terms])
