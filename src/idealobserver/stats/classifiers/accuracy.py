"""Accuracies from confusion matrices, whose rows are the true classes and whose columns the predicted."""

import numpy as np
from scipy.special import stdtr, stdtrit

from idealobserver.core.arrays import Floats, Ints
from idealobserver.stats.design import TINY, TINY_SINGLE
from idealobserver.stats.intervals import Estimate

# Held-out runs are each other's training data, so their scores are correlated. Without any signal that
# doubles the variance of their mean, and with one it adds less.
SHARED_TRAINING = 2.0
# Accuracies that agree to this many decimals are ties, and differ only by rounding error.
TIE_DECIMALS = 9
# A variance between runs below this is rounding error.
_NO_VARIANCE = 1e-20
# The shares of the trials that a bootstrap resample holds (1 − 1/e) and leaves out, on average.
_IN_BAG = 0.632
_OUT_OF_BAG = 0.368
# Scores beyond this size stand for a class that training lacked: see `shrinkage.NEVER`.
_LARGEST_SCORE = 1e20
# The range of the factors that calibrate held-out scores, once those have unit spread.
_CALIBRATION_RANGE = (0.15, 20)
# Odds of e⁻⁶⁰ add nothing to a sum, and are still well within the range of single precision.
_LEAST_LOG_ODDS = -60


def confusions(truth: Ints, predicted: Ints, n_classes: int, weights: Floats | None = None) -> Floats:
    """One matrix per row of the labels, which have shape (n_matrices, n_trials)."""
    cells = truth.astype(np.intp) * n_classes + predicted
    cells += n_classes**2 * np.arange(len(cells))[:, None]  # so that one count serves all the matrices
    if weights is not None:
        weights = np.broadcast_to(weights, cells.shape).ravel()
    counts = np.bincount(cells.ravel(), weights, minlength=n_classes**2 * len(cells))
    return counts.reshape(-1, n_classes, n_classes).astype(float)


def balanced(confusion: Floats) -> Floats:
    """The matrix as if every class that occurs were equally common."""
    rows: Floats = confusion / np.maximum(confusion.sum(axis=-1, keepdims=True), TINY)
    return rows


def accuracy(confusion: Floats) -> Floats:
    """The share on the diagonal."""
    share: Floats = np.einsum("...kk->...", confusion) / np.maximum(confusion.sum(axis=(-2, -1)), TINY)
    return share


def balanced_accuracy(confusion: Floats) -> Floats:
    """The mean of the accuracies of the classes that occur."""
    return accuracy(balanced(confusion))


def accuracy_632(apparent: Floats, out_of_bag: Floats) -> Floats:
    """The plain .632 estimate, from the same matrices as `accuracy_632plus`."""
    return _OUT_OF_BAG * accuracy(apparent) + _IN_BAG * accuracy(out_of_bag)


def accuracy_632plus(apparent: Floats, out_of_bag: Floats) -> Floats:
    """Efron and Tibshirani's .632+ estimate, as an accuracy.

    ``apparent`` is the full fit's matrix on its own trials. In ``out_of_bag``, each trial's predictions
    by the fits that lacked it have weights that sum to one.
    """
    # The error if predictions, in the same proportions, were unrelated to the truth.
    shares = apparent / apparent.sum(axis=(-2, -1), keepdims=True)
    chance_error = np.sum(shares.sum(axis=-1) * (1 - shares.sum(axis=-2)), axis=-1)
    return blend_632plus(1 - accuracy(apparent), 1 - accuracy(out_of_bag), chance_error)


def blend_632plus(own_error: Floats, left_out_error: Floats, chance_error: Floats | float) -> Floats:
    """The .632+ accuracy from the apparent error, the out-of-bag error, and the error by chance."""
    excess = np.minimum(left_out_error, chance_error) - own_error
    largest_excess = chance_error - own_error
    overfitting = np.where((excess > 0) & (largest_excess > 0), excess / np.maximum(largest_excess, TINY), 0)
    correction = excess * _OUT_OF_BAG * _IN_BAG * overfitting / (1 - _OUT_OF_BAG * overfitting)
    estimate: Floats = 1 - (_OUT_OF_BAG * own_error + _IN_BAG * left_out_error + correction)
    return estimate


def binomial_sd(sizes: Ints) -> float:
    """The SD of a balanced accuracy at chance, if classes have these numbers of independent trials."""
    sizes = sizes[sizes > 0]
    chance = 1 / len(sizes)
    return float(np.sqrt(chance * (1 - chance) * np.sum(1 / sizes)) / len(sizes))


def run_deviations(by_run: Floats) -> Floats:
    """Each run's part in the error of the balanced accuracy: their squares sum to its variance.

    These are the jackknife's, from one matrix per run, widened for the training data that runs share. A run
    without trials has none.
    """
    tested = by_run.any(axis=(1, 2))
    without_run = balanced_accuracy(by_run.sum(axis=0) - by_run)
    factor = np.sqrt(SHARED_TRAINING * (1 - 1 / tested.sum()))
    deviations: Floats = np.where(tested, (without_run[tested].mean() - without_run) * factor, 0)
    return deviations


def accuracy_interval(value: float, by_run: Floats, n_blocks: int) -> Estimate:
    """Wilson's confidence interval, for as many independent trials as the spread between runs is worth."""
    n_runs = int(by_run.any(axis=(1, 2)).sum())
    if n_runs < 2:
        return Estimate(value, np.nan, np.nan)
    t = float(stdtrit(n_runs - 1, 0.975))
    pull = t**2 / _effective_trials(by_run, n_blocks)
    middle = (value + pull / 2) / (1 + pull)
    half_width = np.sqrt(pull * value * (1 - value) + pull**2 / 4) / (1 + pull)
    low = min(middle - half_width, value)
    high = max(middle + half_width, value)
    return Estimate(value, max(low, 0.0), min(high, 1.0))


def _effective_trials(by_run: Floats, n_blocks: int) -> float:
    """How many independent trials would give the balanced accuracy the variance that the runs show."""
    pooled = by_run.sum(axis=0)
    variance = float(np.sum(run_deviations(by_run) ** 2))
    if variance > _NO_VARIANCE:
        share = float(balanced_accuracy(pooled))
        n_effective = share * (1 - share) / variance
    else:  # runs that all score alike say nothing of the spread, so each block counts as one trial
        n_effective = n_blocks
    # No more than if the trials were independent: the number of classes times their harmonic mean size.
    sizes = pooled.sum(axis=1)
    sizes = sizes[sizes > 0]
    return min(n_effective, float(len(sizes) ** 2 / np.sum(1 / sizes)))


def difference(by_run: Floats, other: Floats) -> tuple[Estimate, float]:
    """One balanced accuracy less another, with Student's confidence interval and p.

    Runs that both use are paired.
    """
    pooled = by_run.sum(axis=0)
    value = float(balanced_accuracy(pooled) - balanced_accuracy(other.sum(axis=0)))
    in_first = by_run.any(axis=(1, 2))
    in_other = other.any(axis=(1, 2))
    paired = (in_first & in_other).any()
    df = int((in_first | in_other).sum()) - (1 if paired else 2)
    error = float(np.linalg.norm(run_deviations(by_run) - run_deviations(other)))
    # Runs may agree exactly, but no difference is known to better than one trial.
    error = max(error, 1 / float(pooled.sum()))
    half_width = float(stdtrit(df, 0.975)) * error
    p = float(2 * stdtr(df, -abs(value) / error))
    return Estimate(value, max(value - half_width, -1.0), min(value + half_width, 1.0)), p


def held_out_information(scores: Floats, truth: Ints, runs: Ints, *, n_steps: int = 40) -> Floats:
    """A lower bound, in nats, on what the patterns say about equally likely classes (Schrater's equation 5).

    ``scores`` are held-out log posteriors of shape (n_sets, n_scores, n_trials), and ``runs`` are numbered
    from 0. With many voxels the posteriors are far too confident, so each run's are first scaled by the one
    of ``n_steps`` factors that suits the other runs best.
    """
    n_classes = max(scores.shape[1], 2)
    # Each trial's share of the mean, in its run's column. Every class has the same total.
    in_run = runs[:, None] == np.arange(runs.max() + 1)
    shares = (in_run / (np.bincount(truth)[truth] * n_classes)[:, None]).astype(scores.dtype)

    behind, true_behind, spread = _behind_the_best(scores, truth)
    behind /= spread[:, None, None]
    true_by_run = true_behind @ shares / spread[:, None]

    # Each run's part in the mean log posterior of the true class. The first factor is 0, which is guessing.
    by_factor = [np.broadcast_to(-np.log(n_classes) * shares.sum(axis=0), true_by_run.shape)]
    for factor in np.geomspace(*_CALIBRATION_RANGE, n_steps).tolist():
        odds = np.exp(np.maximum(factor * behind, _LEAST_LOG_ODDS))
        normaliser = 1 + odds[:, 0] if n_classes == 2 else odds.sum(axis=1)
        by_factor.append(factor * true_by_run - np.log(normaliser) @ shares)
    log_posteriors = np.array(by_factor)  # (n_factors, n_sets, n_runs)

    on_other_runs = log_posteriors.sum(axis=2, keepdims=True) - log_posteriors
    calibrated = np.take_along_axis(log_posteriors, on_other_runs.argmax(axis=0)[None], axis=0)[0]
    nats: Floats = np.maximum(calibrated.sum(axis=1) + np.log(n_classes), 0)
    return nats


def _behind_the_best(scores: Floats, truth: Ints) -> tuple[Floats, Floats, Floats]:
    """Each class's score less the best one, the same for the true class, and each set's spread of scores.

    Of two classes, only the loser's is given.
    """
    possible = np.abs(scores) < _LARGEST_SCORE
    if not possible.all():  # a class that was absent in training is as unlikely as any was found to be
        most = np.abs(scores * possible).max(axis=(1, 2), keepdims=True)
        scores = np.clip(scores, -most, most)
    if scores.shape[1] == 1:
        behind = -np.abs(scores)
        true_behind = np.minimum(scores[:, 0] * (2 * truth - 1).astype(scores.dtype), 0)
        spread = np.sqrt(np.einsum("skn,skn->s", scores, scores) / len(truth))
    else:
        behind = scores - scores.max(axis=1, keepdims=True)
        true_behind = behind[:, truth, np.arange(len(truth))]
        spread = behind.std(axis=(1, 2))
    return behind, true_behind, np.maximum(spread, TINY_SINGLE)
