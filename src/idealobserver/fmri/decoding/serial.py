"""Permutation tests of labels that the observer chose, and that so drift as the patterns do."""

from dataclasses import replace

import numpy as np

from idealobserver.core.arrays import Floats, Ints
from idealobserver.fmri.decoding.scores import Score
from idealobserver.fmri.layout import Layout
from idealobserver.stats.classifiers.shrinkage import group_means
from idealobserver.stats.design import TINY

# In trials. What lasts longer than this is mostly taken out with the runs' means.
_LONGEST_LAG = 8


def allowing_for_drift(score: Score, layout: Layout) -> Score:
    """The same score, with its null distribution widened by the design effect.

    A permutation makes the labels independent over time. If both they and the predictions are autocorrelated,
    their agreement by chance varies more than that, by Bartlett's factor 1 + 2 Σ ρ(lag)·ρ′(lag).
    """
    held_out = score.held_out
    if len(score.balanced) == 1:
        return score
    in_time = np.lexsort([held_out.rows, layout.run[layout.block_of[held_out.rows]]])
    blocks = layout.block_of[held_out.rows[in_time]]
    labels, predictions = (
        _autocorrelations(codes[in_time], layout.cell[blocks], layout.run[blocks])
        for codes in (held_out.truth, held_out.predicted)
    )
    design_effect = max(1 + 2 * labels @ predictions, 1)
    null = score.balanced[1:]
    widened = null.mean() + (null - null.mean()) * np.sqrt(design_effect)
    return replace(score, balanced=np.append(score.balanced[0], widened))


def _autocorrelations(codes: Ints, cells: Ints, runs: Ints) -> Floats:
    """Of the classes' indicators about their cells' means, within runs, from lag 1 on."""
    indicators = np.eye(codes.max() + 1)[codes]
    centred = indicators - group_means(indicators, cells)[cells]
    products = [
        np.sum(centred[lag:] * centred[:-lag], where=(runs[lag:] == runs[:-lag])[:, None])
        for lag in range(1, _LONGEST_LAG + 1)
    ]
    return np.array(products) / max(np.sum(centred**2), TINY)
