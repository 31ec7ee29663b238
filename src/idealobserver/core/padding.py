"""Telling samples that were not shown from values that were lost, in a wide table of trials."""

import numpy as np
import pandas as pd

from idealobserver.core.arrays import Bools, Floats
from idealobserver.core.errors import InputError
from idealobserver.core.options import option

# What counts as nearly all trials. It is below 1 so that a few lost values do not hide the pattern.
_NEARLY_ALL = 0.9


def absent_samples(features: Floats, count: Floats) -> tuple[Bools, Bools]:
    """Which cells are samples that were not shown, and which trials contradict their count.

    Padding is what trials of one count share: a column that nearly all of them leave empty, or at zero
    where longer trials do not. Other empty cells are lost values.

    Returns
    -------
    absent : bool array, shape (n_trials, n_features)
    contradictory : bool array, shape (n_trials,)
    """
    if (count < 0).any() or np.isinf(count).any():
        raise InputError(
            f"{option('count')} holds a negative or infinite value. Give the number of samples shown."
        )
    empty = np.isnan(features)
    has_count = ~np.isnan(count)
    if not has_count.any():
        return np.zeros_like(empty), ~has_count

    # If the filled cells are as many as the count, every column is a sample, and any of them may be absent.
    agrees = (~empty).sum(axis=1) == count
    if agrees[has_count].mean() >= _NEARLY_ALL and empty[agrees].any():
        return empty & agrees[:, None], ~agrees & has_count

    blank = empty | (features == 0)
    padded = pd.DataFrame(blank).groupby(count).transform("mean").to_numpy() >= _NEARLY_ALL
    most_samples = count[has_count].max()
    longest = count == most_samples
    # A column that is zero even on the longest trials is a feature whose value is zero.
    blank_in_longest = padded[longest][0]
    empty_in_longest = empty[longest].mean(axis=0) >= _NEARLY_ALL
    padded &= ~blank_in_longest | empty_in_longest

    some_are_shorter = count[has_count].min() < most_samples
    if not padded.any() and most_samples == features.shape[1] and some_are_shorter:
        raise InputError(
            f"{option('count')} says that some trials showed fewer samples than there are features, yet "
            "their later cells hold values. Empty the cells of the samples that were not shown."
        )
    return padded & blank, (padded & ~blank).any(axis=1)
