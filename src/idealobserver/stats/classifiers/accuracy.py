"""Accuracies from confusion matrices, whose rows are the true classes and whose columns the predicted."""

import numpy as np
from scipy.special import stdtr, stdtrit

from idealobserver.core.arrays import Floats, Ints
from idealobserver.stats.intervals import Estimate

# Held-out runs are each other's training data, so their scores are correlated. Without any signal that
# doubles the variance of their mean, and with one it adds less.
_SHARED_TRAINING = 2.0


def confusions(truth: Ints, predicted: Ints, n_classes: int, weights: Floats | None = None) -> Floats:
    """One matrix a row of the labels, which have shape (n_matrices, n_trials)."""
    cells = truth.astype(np.intp) * n_classes + predicted
    cells += n_classes**2 * np.arange(len(cells))[:, None]
    each = None if weights is None else np.broadcast_to(weights, cells.shape).ravel()
    counts = np.bincount(cells.ravel(), each, minlength=n_classes**2 * len(cells))
    return counts.reshape(-1, n_classes, n_classes).astype(float)


def balanced(confusion: Floats) -> Floats:
    """The matrix as if every class that occurs were equally common."""
    rows: Floats = confusion / np.maximum(confusion.sum(axis=-1, keepdims=True), 1e-300)
    return rows


def accuracy(confusion: Floats) -> Floats:
    """The share on the diagonal."""
    share: Floats = np.einsum("...kk->...", confusion) / np.maximum(confusion.sum(axis=(-2, -1)), 1e-300)
    return share


def accuracy_632plus(apparent: Floats, out_of_bag: Floats) -> Floats:
    """Efron and Tibshirani's .632+ estimate, as an accuracy.

    ``apparent`` is the full fit's matrix on its own trials. In ``out_of_bag``, each trial's predictions
    by the fits that lacked it have weights that sum to one.
    """
    error, left_out = 1 - accuracy(apparent), 1 - accuracy(out_of_bag)
    shares = apparent / apparent.sum(axis=(-2, -1), keepdims=True)
    chance = np.sum(shares.sum(axis=-1) * (1 - shares.sum(axis=-2)), axis=-1)
    excess = np.minimum(left_out, chance) - error
    overfitting = np.where((excess > 0) & (chance > error), excess / np.maximum(chance - error, 1e-300), 0)
    extra = excess * 0.368 * 0.632 * overfitting / (1 - 0.368 * overfitting)
    estimate: Floats = 1 - (0.368 * error + 0.632 * left_out + extra)
    return estimate


def run_deviations(by_run: Floats) -> Floats:
    """Each run's part in the error of the balanced accuracy: their squares sum to its variance.

    These are the jackknife's, from one matrix a run, widened for the training data that runs share. A run
    without trials has none.
    """
    tested = by_run.any(axis=(1, 2))
    without = accuracy(balanced(by_run.sum(axis=0) - by_run))
    factor = np.sqrt(_SHARED_TRAINING * (1 - 1 / tested.sum()))
    deviations: Floats = np.where(tested, (without[tested].mean() - without) * factor, 0)
    return deviations


def accuracy_interval(value: float, by_run: Floats, n_blocks: int) -> Estimate:
    """Wilson's interval, for as many independent trials as the spread between runs is worth."""
    n_runs, pooled = int(by_run.any(axis=(1, 2)).sum()), by_run.sum(axis=0)
    if n_runs < 2:
        return Estimate(value, np.nan, np.nan)
    share, variance = float(accuracy(balanced(pooled))), float(np.sum(run_deviations(by_run) ** 2))
    sizes = pooled.sum(axis=1)
    most = (sizes > 0).sum() ** 2 / np.sum(1 / sizes[sizes > 0])
    # Runs that all score alike say nothing of the spread. Each block then counts as one trial.
    worth = min(share * (1 - share) / variance if variance > 1e-20 else n_blocks, most)
    pull = float(stdtrit(n_runs - 1, 0.975)) ** 2 / worth
    middle = (value + pull / 2) / (1 + pull)
    half = np.sqrt(pull * value * (1 - value) + pull**2 / 4) / (1 + pull)
    return Estimate(value, max(min(middle - half, value), 0.0), min(max(middle + half, value), 1.0))


def difference(by_run: Floats, other: Floats) -> tuple[Estimate, float]:
    """One balanced accuracy less another, with Student's interval and p. Runs that both use are paired."""
    pooled = [each.sum(axis=0) for each in (by_run, other)]
    value = float(accuracy(balanced(pooled[0])) - accuracy(balanced(pooled[1])))
    tested = [each.any(axis=(1, 2)) for each in (by_run, other)]
    freedom = int((tested[0] | tested[1]).sum()) - (1 if (tested[0] & tested[1]).any() else 2)
    # Runs may agree exactly, but no difference is known to better than one trial.
    error = max(
        float(np.linalg.norm(run_deviations(by_run) - run_deviations(other))), 1 / float(pooled[0].sum())
    )
    half = float(stdtrit(freedom, 0.975)) * error
    p = float(2 * stdtr(freedom, -abs(value) / error))
    return Estimate(value, max(value - half, -1.0), min(value + half, 1.0)), p


def held_out_information(scores: Floats, truth: Ints, runs: Ints, *, n_steps: int = 40) -> Floats:
    """A lower bound, in nats, on what the patterns say about equally likely classes (Schrater's equation 5).

    ``scores`` are held-out log posteriors of shape (n_sets, n_scores, n_trials), and ``runs`` are numbered
    from 0. With many voxels the posteriors are far too confident, so each run's are first scaled by the one
    of ``n_steps`` factors that suits the other runs best.
    """
    n_classes = max(scores.shape[1], 2)
    shares = (runs[:, None] == np.arange(runs.max() + 1)) / (np.bincount(truth)[truth] * n_classes)[:, None]
    shares, possible = shares.astype(scores.dtype), np.abs(scores) < 1e20
    if not possible.all():  # a class that was absent in training is as unlikely as any was found to be
        most = np.abs(scores * possible).max(axis=(1, 2), keepdims=True)
        scores = np.clip(scores, -most, most)
    if n_classes == 2:
        behind, own = -np.abs(scores), np.minimum(scores[:, 0] * (2 * truth - 1).astype(scores.dtype), 0)
        spread = np.sqrt(np.einsum("skn,skn->s", scores, scores) / len(truth))
    else:
        behind = scores - scores.max(axis=1, keepdims=True)
        own, spread = behind[:, truth, np.arange(len(truth))], behind.std(axis=(1, 2))
    spread = np.maximum(spread, 1e-30)
    behind /= spread[:, None, None]
    lost = own @ shares / spread[:, None]
    by_run = [np.broadcast_to(-np.log(n_classes) * shares.sum(axis=0), lost.shape)]
    for factor in np.geomspace(0.15, 20, n_steps).tolist():
        odds = np.exp(np.maximum(factor * behind, -60))
        by_run.append(factor * lost - np.log(1 + odds[:, 0] if n_classes == 2 else odds.sum(axis=1)) @ shares)
    table = np.array(by_run)
    best = (table.sum(axis=2, keepdims=True) - table).argmax(axis=0)
    nats: Floats = np.maximum(
        np.take_along_axis(table, best[None], axis=0)[0].sum(axis=1) + np.log(n_classes), 0
    )
    return nats
