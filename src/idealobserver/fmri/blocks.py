"""Finding the blocks: the trials that share noise, and so must be permuted together."""

from dataclasses import replace

import numpy as np

from idealobserver.core.arrays import Floats, Ints
from idealobserver.core.labels import combined
from idealobserver.core.options import option
from idealobserver.core.seeds import generator
from idealobserver.fmri.layout import consecutive_blocks, looks_blocked
from idealobserver.fmri.patterns import Patterns, scaled, target_scales
from idealobserver.fmri.roles import Roles
from idealobserver.stats.classifiers.class_means import Training
from idealobserver.stats.classifiers.shrinkage import group_means
from idealobserver.stats.design import TINY
from idealobserver.stats.intervals import Z95
from idealobserver.stats.resampling import Shuffler

# Rows are tested for hidden blocks with this many shuffles, at this level, on at most this many voxels.
_SHUFFLES = 99
_LEVEL = 0.05
_MOST_VOXELS = 256


def find_blocks(
    roles: Roles, patterns: Patterns, cells: Ints, *, is_in_order: bool, seed: int
) -> tuple[Ints, list[str]]:
    """The block of each of the patterns' rows, numbered in order of first rows; and a note of any guess.

    Rows that are known to be in order of time hide no blocks.
    """
    rows = patterns.rows
    states = roles.state.codes[rows]
    notes = []
    if roles.block is not None:
        block_of = combined(len(rows), states, cells, roles.block.codes[rows])
    else:
        # Stretches are found among all trials, so that rest separates two blocks of one label.
        stretches = consecutive_blocks(
            roles.state.codes, roles.run.codes, roles.task.codes, roles.within.codes
        )
        block_of = combined(len(rows), stretches[rows])
        if looks_blocked(block_of):
            return block_of, [
                f"Consecutive rows of one label are taken as blocks, {block_of.max() + 1:,} in all."
            ]
        block_of = np.arange(len(rows))
        notes.append(
            "Rows are taken as independent estimates. If they are volumes of blocks, name those "
            f"with {option('block')}."
        )
    if not is_in_order and block_of.max() + 1 == len(rows) and _share_noise(patterns, states, cells, seed):
        note = (
            "A run's rows of one label share more noise than independent estimates would, so they are taken "
            f"as one block. Name other blocks with {option('block')}, or give {option('block', 'none')}."
        )
        return combined(len(rows), states, cells), [note]
    return block_of, notes


def resemble_neighbours(terms: Floats, cells: Ints) -> bool:
    """Whether successive rows have labels that are more alike than by chance, as only rows in order can."""
    centred = terms - group_means(terms, cells)[cells]
    correlation = np.sum(centred[1:] * centred[:-1]) / max(np.sum(centred**2), TINY)
    return bool(correlation * np.sqrt(len(terms)) > Z95)


def _share_noise(patterns: Patterns, states: Ints, cells: Ints, seed: int) -> bool:
    """Whether the classes' differences vary more between cells than after shuffles within cells."""
    _, states = np.unique(states, return_inverse=True)
    n_parts = combined(len(states), states, cells).max() + 1  # a part is one class in one cell
    n_cells = cells.max() + 1
    if n_parts == len(states) or n_cells == 1:
        return False
    if 2 * (states.max() + 1) > n_parts:  # most labels have one run, so nothing tells them from their blocks
        return bool(len(states) >= 2 * n_parts)
    if n_parts <= n_cells + states.max():  # F would have no degrees of freedom
        return False
    some = np.unique(np.linspace(0, len(patterns.columns) - 1, _MOST_VOXELS).astype(int))
    few = replace(patterns, columns=patterns.columns[some], centring=cells)
    values = scaled(few, target_scales(few, "total", cells))
    shuffled = Shuffler(states, cells).draw(generator(seed, "hidden blocks"), _SHUFFLES)

    # Shuffles within cells change no part's size.
    training = Training(np.ones(len(states)), states, cells)
    total = np.sum(values**2)
    f = []
    for labels in np.vstack([states, shuffled]):
        parts = cells * training.n_conditions + labels
        between_parts = np.bincount(parts) @ np.sum(group_means(values, parts) ** 2, axis=1)
        sums = training.sums(labels[None], values)[0]
        between_classes = np.sum(training.inverse_scatter @ sums * sums)
        f.append((between_parts - between_classes) / max(total - between_parts, TINY))
    return bool(np.mean(np.array(f) >= f[0]) <= _LEVEL)
