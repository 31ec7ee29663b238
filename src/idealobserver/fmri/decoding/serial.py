"""Permutation tests of labels that the observer chose, and that so drift as the patterns do."""

from dataclasses import replace

import numpy as np

from idealobserver.core.arrays import Floats, Ints
from idealobserver.fmri.decoding.scores import Score
from idealobserver.fmri.layout import Layout
from idealobserver.stats.classifiers.shrinkage import group_means
from idealobserver.stats.design import TINY

# In trials. What lasts longer than this is mostly taken out with the runs' means.
_LONGEST_LAG = 32


def allowing_for_drift(score: Score, layout: Layout) -> Score:
    """The same score, with its null distribution widened by the design effect.

    A permutation makes the labels independent over time. If both they and the scores are autocorrelated,
    their agreement by chance varies more than that, by Bartlett's factor 1 + 2 Σ ρ(lag)·ρ′(lag).
    """
    held_out = score.held_out
    if len(score.balanced) == 1:
        return score
    in_time = np.lexsort([held_out.rows, layout.run[layout.block_of[held_out.rows]]])
    blocks = layout.block_of[held_out.rows[in_time]]
    indicators = np.eye(len(score.contrast.classes))[held_out.truth]
    scores = np.nan_to_num(held_out.evidence.T)
    of_labels, of_scores = (
        autocorrelations(values[in_time], layout.cell[blocks], layout.run[blocks])
        for values in (indicators, scores)
    )
    design_effect = max(1 + 2 * float(of_labels @ of_scores), 1)
    null = score.balanced[1:]
    widened = null.mean() + (null - null.mean()) * np.sqrt(design_effect)
    return replace(score, balanced=np.append(score.balanced[0], widened))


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
