"""A table with one row per presentation, whose ``trial`` column names the stored stimulus that was shown."""

import numpy as np
import pandas as pd

from idealobserver.core.arrays import Bools, Ints
from idealobserver.core.columns import folded
from idealobserver.core.errors import InputError
from idealobserver.core.labels import encode, label_key
from idealobserver.core.wording import counted, listing
from idealobserver.io.tables.cells import Table


def shown_indices(table: Table, stored: pd.DataFrame, needed: Bools) -> Ints:
    """Each row's index among the stored trials, or −1. A needed row must not name one that is lacking.

    ``stored`` has the columns that together name a trial, and the table must have them too.
    """
    ours = np.zeros(len(stored), dtype=int)
    theirs = np.zeros(len(table.cells), dtype=int)
    is_named = np.ones(len(theirs), dtype=bool)
    for name in stored.columns:
        codes, labels = table.encoded(table.fixed(name))
        own = encode(stored[name].to_numpy())
        code_of = {label_key(label): code for code, label in enumerate(own.labels)}
        unknown = len(own.labels)
        their_codes = [code_of.get(label_key(label), unknown) for label in labels]
        their_codes.append(unknown)  # for the code −1
        theirs = theirs * (unknown + 1) + np.array(their_codes)[codes]
        ours = ours * (unknown + 1) + own.codes
        is_named &= codes >= 0
    indices: Ints = pd.Index(ours).get_indexer(pd.Index(theirs))
    lacking = (indices < 0) & is_named & needed
    if lacking.any():
        keys = [table.fixed(name) for name in stored.columns]
        missing = _names(table.cells.loc[lacking, keys].drop_duplicates())
        raise InputError(
            f"{table.name} names {counted(len(missing), 'trial')} without a stimulus: "
            f"{listing(missing, most=4)}. The stored trials are {listing(_names(stored), most=4)}. Number "
            f"both alike."
        )
    return indices


def _names(keys: pd.DataFrame) -> list[str]:
    return [", ".join(map(str, key)) for key in keys.itertuples(index=False)]


def with_conditions(presentations: pd.DataFrame, shown: pd.DataFrame) -> pd.DataFrame:
    """The presentations' own columns, then those of the shown trials that they lack."""
    own = {folded(name) for name in presentations.columns}
    added = shown.loc[:, [folded(name) not in own for name in shown.columns]]
    return pd.concat([each.reset_index(drop=True) for each in (presentations, added)], axis=1)
