"""Permutation tests of labels that were not drawn at random, and so may drift as the patterns do."""

import numpy as np

from idealobserver.core.arrays import Floats, Ints
from idealobserver.fmri.layout import Layout
from idealobserver.stats.classifiers.shrinkage import group_means
from idealobserver.stats.design import TINY

# In blocks. What lasts longer than this is mostly taken out with the runs' means.
_LONGEST_LAG = 32


def allowing_for_drift(
    statistics: Floats, layout: Layout, rows: Ints, labels: Floats, scores: Floats
) -> Floats:
    """Each labelling's statistic, the true one first, with the others widened by the design effect.

    A permutation makes the labels independent over time. If both they and the held-out scores are
    autocorrelated, their agreement by chance varies more than that, by Bartlett's factor
    1 + 2 Σ ρ(lag)·ρ′(lag). ``labels`` and ``scores`` have a row for each of the tested ``rows``. Blocks are
    permuted whole, so the lags are in blocks.
    """
    if len(statistics) == 1:
        return statistics
    blocks, block_of = np.unique(layout.block_of[rows], return_inverse=True)
    in_time = np.argsort(layout.run[blocks], kind="stable")
    cells = layout.cell[blocks[in_time]]
    runs = layout.run[blocks[in_time]]
    of_labels, of_scores = (
        autocorrelations(group_means(values, block_of)[in_time], cells, runs) for values in (labels, scores)
    )
    design_effect = max(1 + 2 * float(of_labels @ of_scores), 1)
    null = statistics[1:]
    return np.append(statistics[0], null.mean() + (null - null.mean()) * np.sqrt(design_effect))


def autocorrelations(values: Floats, cells: Ints, runs: Ints) -> Floats:
    """Of some columns together, about their cells' means and within runs, from lag 1 on."""
    centred = values - group_means(values, cells)[cells]
    sums = np.zeros(_LONGEST_LAG)
    n_pairs = np.zeros(_LONGEST_LAG)
    for index, lag in enumerate(range(1, min(_LONGEST_LAG + 1, len(runs)))):
        in_one_run = runs[lag:] == runs[:-lag]
        sums[index] = np.sum(centred[lag:] * centred[:-lag], where=in_one_run[:, None])
        n_pairs[index] = in_one_run.sum()
    # Each lag counts by its number of pairs: once in the product of two of these, and not twice.
    correlations: Floats = sums / max(np.sum(centred**2), TINY) * np.sqrt(len(runs) / np.maximum(n_pairs, 1))
    return correlations
