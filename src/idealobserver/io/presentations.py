"""A table with one row a presentation, whose ``trial`` column names the stored stimulus that was shown."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from idealobserver.core.arrays import Bools, Ints
from idealobserver.core.columns import folded
from idealobserver.core.errors import InputError
from idealobserver.core.labels import encode, label_key
from idealobserver.core.wording import counted, listing
from idealobserver.io.tables.cells import Table


def shown_places(table: Table, stored: Iterable[Any], needed: Bools) -> Ints:
    """Each row's place among the stored trials, or −1. A needed row must not name one that is lacking."""
    stored = list(stored)
    codes, labels = encode(table.cells[table.fixed("trial")].to_numpy())
    known = {label_key(label): place for place, label in enumerate(stored)}
    places: Ints = np.array([*(known.get(label_key(label), -1) for label in labels), -1])[codes]
    if (lost := (places < 0) & (codes >= 0) & needed).any():
        missing = [labels[code] for code in np.unique(codes[lost])]
        raise InputError(
            f"{table.name} names {counted(len(missing), 'trial')} without a stimulus: "
            f"{listing(missing, most=4)}. The stored trials are {listing(stored, most=4)}. Number both alike."
        )
    return places


def with_conditions(table: Table, shown: pd.DataFrame) -> pd.DataFrame:
    """The table's own columns, then those of the shown trials that it lacks."""
    own = {folded(name) for name in table.columns}
    added = shown.loc[:, [folded(name) not in own for name in shown.columns]]
    return pd.concat([each.reset_index(drop=True) for each in (table.cells, added)], axis=1)
