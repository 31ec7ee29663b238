"""Telling samples that were not shown from values that were lost, in a wide table of trials."""

import numpy as np
import pandas as pd

from idealobserver.core.arrays import Bools, Floats
from idealobserver.core.errors import InputError


def absent_samples(features: Floats, count: Floats) -> tuple[Bools, Bools]:
    """Which cells are samples that were not shown, and which trials contradict their count.

    Padding is what trials of one count share: a column that nearly all of them leave empty, or at zero
    where longer trials do not. Other empty cells are lost values.
    """
    if (count < 0).any() or np.isinf(count).any():
        raise InputError("`count` holds a negative or infinite value. Give the number of samples shown.")
    empty, known = np.isnan(features), ~np.isnan(count)
    if not known.any():
        return np.zeros_like(empty), ~known
    agrees = (~empty).sum(axis=1) == count
    if agrees[known].mean() >= 0.9 and empty[agrees].any():  # every column is a sample, at any position
        return empty & agrees[:, None], ~agrees & known

    blank = empty | (features == 0)
    padded = pd.DataFrame(blank).groupby(count).transform("mean").to_numpy() >= 0.9
    longest = count == count[known].max()
    padded &= ~padded[longest][0] | (empty[longest].mean(axis=0) >= 0.9)
    if not padded.any() and count[longest][0] == features.shape[1] > count[known].min():
        raise InputError(
            "`--count` says that some trials showed fewer samples than there are features, yet their later "
            "cells hold values. Empty the cells of the samples that were not shown."
        )
    return padded & blank, (padded & ~blank).any(axis=1)
