"""A table with one row per presentation, whose ``trial`` column names the stored stimulus that was shown."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from idealobserver.core.arrays import Bools, Ints
from idealobserver.core.columns import folded
from idealobserver.core.errors import InputError
from idealobserver.core.labels import label_key
from idealobserver.core.wording import counted, listing
from idealobserver.io.tables.cells import Table


def shown_indices(table: Table, stored: Iterable[Any], needed: Bools) -> Ints:
    """Each row's index among the stored trials, or −1. A needed row must not name one that is lacking."""
    stored = list(stored)
    index_of = {label_key(label): index for index, label in enumerate(stored)}
    codes, labels = table.encoded(table.fixed("trial"))
    indices: Ints = np.array([*(index_of.get(label_key(label), -1) for label in labels), -1])[codes]
    unknown = (indices < 0) & (codes >= 0) & needed
    if unknown.any():
        missing = [labels[code] for code in np.unique(codes[unknown])]
        raise InputError(
            f"{table.name} names {counted(len(missing), 'trial')} without a stimulus: "
            f"{listing(missing, most=4)}. The stored trials are {listing(stored, most=4)}. Number both alike."
        )
    return indices


def with_conditions(presentations: pd.DataFrame, shown: pd.DataFrame) -> pd.DataFrame:
    """The presentations' own columns, then those of the shown trials that they lack."""
    own = {folded(name) for name in presentations.columns}
    added = shown.loc[:, [folded(name) not in own for name in shown.columns]]
    return pd.concat([each.reset_index(drop=True) for each in (presentations, added)], axis=1)
