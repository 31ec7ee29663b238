"""What a training set's true labels say about the voxels: their noise, and how much each is worth."""

from typing import NamedTuple

import numpy as np

from idealobserver.core.arrays import Floats
from idealobserver.fmri.layout import Layout
from idealobserver.fmri.patterns import Patterns
from idealobserver.stats.classifiers.shrinkage import group_means
from idealobserver.stats.design import TINY

# A voxel counts at most this many times more, or less, than the median one. Unbounded F fails with two
# classes, where it is mostly luck.
MOST_WEIGHT = 4.0
# The range of the estimated shrinkage. Below it, scans' autocorrelation could pass for correlation between
# voxels. Above it, correlations that are too weak to show one by one would go unused.
SHRINKAGE_RANGE = (0.4, 0.75)
# The estimate is rounded to this step, so that most folds share one value which can be reported.
_SHRINKAGE_STEP = 0.05
# F has a variance only with more degrees of freedom than this.
_FEWEST_DF = 4


class Variances(NamedTuple):
    """Each voxel's variance between the conditions' means and within them, with their degrees of freedom."""

    between: Floats
    within: Floats
    df_between: int
    df_within: int


def voxel_variances(patterns: Patterns, layout: Layout, weights: Floats) -> Variances:
    """The analysis of variance of each voxel, in the blocks that have these weights."""
    training = layout.training(weights)
    trial_weights = weights[layout.block_of]
    by_condition = (training.indicators[layout.block_of] * trial_weights[:, None]).T
    cells = training.cells[layout.block_of]
    cell_sizes = np.bincount(cells, trial_weights)
    between = np.empty(len(patterns.columns))
    total = np.empty_like(between)
    for stretch, piece in patterns.pieces():
        piece = piece[: len(layout.block_of)]
        sums = by_condition @ piece
        between[stretch] = np.einsum("kv,kv->v", training.inverse_scatter @ sums, sums)
        between_cells = cell_sizes @ group_means(piece, cells, trial_weights) ** 2
        total[stretch] = trial_weights @ np.square(piece, out=piece) - between_cells

    n_conditions, n_cells = training.n_fitted
    df_within = int(np.count_nonzero(trial_weights)) - n_cells - (n_conditions - 1)
    within = np.maximum(total - between, 0)
    return Variances(between / trial_weights.sum(), within / trial_weights.sum(), n_conditions - 1, df_within)


def voxel_weights(variances: Variances) -> Floats:
    """How many times more each voxel counts: its F over the median F, within bounds, to a power γ.

    γ asks whether the voxels really differ. It is 0 if F varies no more than it would among equal voxels,
    and 1 if it varies twice as much.
    """
    between, within, df_between, df_within = variances
    f = between / np.maximum(within, TINY)
    known = f[within > TINY]
    if df_between < 1 or df_within <= _FEWEST_DF or len(known) < 2 or not np.median(known):
        return np.ones(len(f))
    # Both are a variance over a squared mean.
    expected = 2 * (df_between + df_within - 2) / (df_between * (df_within - _FEWEST_DF))
    observed = known.var() / known.mean() ** 2
    power = np.clip(2 * (1 - expected / max(observed, TINY)), 0, 1)
    weights: Floats = np.clip(f / np.median(known), 1 / MOST_WEIGHT, MOST_WEIGHT) ** power
    return weights


def estimated_shrinkage(points: Floats, layout: Layout, weights: Floats, diagonal: Floats, df: int) -> float:
    """The share of the squared covariances between voxels that is sampling error, after Ledoit and Wolf.

    ``diagonal`` holds the voxels' variances within conditions, in the units of the points.
    """
    training = layout.training(weights)
    trials = points[: len(layout.block_of)]
    means = group_means(trials, layout.block_of)
    cell_means = training.cell_means(means)
    fitted = cell_means + training.indicators @ training.effects(means - cell_means)
    rows = np.flatnonzero(weights[layout.block_of])
    block_of = layout.block_of[rows]
    residuals = (trials[rows] - fitted[block_of]) * np.sqrt(weights[block_of] / training.mass.sum())[:, None]

    on_diagonal = diagonal @ diagonal
    observed = np.sum((residuals.T @ residuals) ** 2) - on_diagonal
    by_chance = (diagonal.sum() ** 2 - on_diagonal) / max(df, 1)
    share = float(np.clip(by_chance / max(observed, TINY), *SHRINKAGE_RANGE))
    return round(round(share / _SHRINKAGE_STEP) * _SHRINKAGE_STEP, 2)
