"""Joining a long table of samples, one row a sample, to its trials."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from idealobserver.core.arrays import Bools, Floats, Ints
from idealobserver.core.columns import matching
from idealobserver.core.errors import InputError
from idealobserver.core.group_tables import group_name
from idealobserver.core.labels import encode, label_key
from idealobserver.core.wording import counted, listing
from idealobserver.io.features import numbers
from idealobserver.io.tables.cells import Table

MOST_POSITIONS = 1000


class Samples:
    """Where each sample belongs: in which trial, and at which position.

    Attributes
    ----------
    positions : list
        The positions, in sort order.
    shown : bool array, shape (n_trials, n_positions)
    """

    def __init__(
        self, samples: Table, trials: Table, *, position: str, features: Collection[str], usable: Bools
    ) -> None:
        self._table, self.columns = samples, samples.columns
        if all(matching(column, trials.columns) for column in (position, *features)):
            raise InputError(
                f"{trials.name} has `{position}` and the sampled features, so its rows are samples, not "
                "trials. Give a table with one row a trial beside `--samples`, or pivot this one to a column "
                "a sample."
            )
        shared = {
            column: found[0]
            for column in samples.columns
            if column != position and column not in features and (found := matching(column, trials.columns))
        }
        if not shared:
            raise InputError(
                f"{trials.name} and {samples.name} have no column in common, so samples cannot be matched to "
                "trials. Give both the columns that identify a trial, such as the subject and trial number."
            )
        self.keys = [trials.find(column, "samples") for column in shared.values()]
        own, theirs = _identities(trials, samples, shared)
        _check_unique(trials, self.keys, own, usable, "row", "Add the column that tells them apart")

        trial_of = np.full(len(own) + len(theirs), -1)
        trial_of[own[usable]] = np.flatnonzero(usable)
        self._used = trial_of[theirs] >= 0
        if usable.any() and not self._used.any():
            raise InputError(
                f"No row of {samples.name} matches a trial of {trials.name} on the columns that they share, "
                f"{listing(self.keys)}. Rename any of those that means something else in one of them."
            )
        self._trials = trial_of[theirs][self._used]
        self._places, self.positions = encode(samples.cells[position].to_numpy()[self._used])
        if (self._places < 0).any() or len(self.positions) > MOST_POSITIONS:
            fault = "empty cells" if (self._places < 0).any() else f"{len(self.positions):,} different values"
            raise InputError(
                f"Column `{position}` of {samples.name} has {fault}. `--position` must number each trial's "
                f"samples (1, 2, 3 and so on, up to {MOST_POSITIONS:,} positions)."
            )
        cells = np.zeros(len(theirs), dtype=np.int64)
        cells[self._used] = self._trials * len(self.positions) + self._places
        cure = "Each trial can have one sample a position. Add the column that tells them apart"
        _check_unique(samples, [*shared, position], cells, self._used, "sample", cure)

        self.shown = np.zeros((len(own), len(self.positions)), dtype=bool)
        self.shown[self._trials, self._places] = True
        self.n_unmatched = int((~np.isin(theirs, own)).sum())

    def wide(self, column: str) -> Floats:
        """One row a trial and one column a position: 0 where not shown, NaN where the cell is empty."""
        values = np.zeros(self.shown.shape)
        values[self._trials, self._places] = numbers(self._table, column, self._used)[self._used]
        return values


def _identities(trials: Table, samples: Table, shared: dict[str, str]) -> tuple[Ints, Ints]:
    """Number the rows of both tables so that those which agree in every shared column are equal."""
    identity = np.zeros(len(trials.cells) + len(samples.cells), dtype=np.int64)
    for theirs, own in shared.items():
        sides = [trials.cells[own], samples.cells[samples.find(theirs, "samples")]]
        codes, labels = pd.factorize(pd.concat(sides), use_na_sentinel=False)
        if any(side.dtype.kind not in "iuf" for side in sides):
            meanings = ["" if pd.isna(label) else label_key(label) for label in labels]
            codes = pd.factorize(np.array(meanings, dtype=object))[0][codes]
        identity = pd.factorize(identity * len(labels) + codes)[0]
    return identity[: len(trials.cells)], identity[len(trials.cells) :]


def _check_unique(table: Table, keys: list[str], identity: Ints, rows: Bools, noun: str, cure: str) -> None:
    repeats = pd.Series(identity[rows]).duplicated().to_numpy()
    if repeats.any():
        example = table.cells[keys].astype(object).iloc[np.flatnonzero(rows)[repeats.argmax()]]
        raise InputError(
            f"The join is not one to many: in {table.name}, {listing(keys)} repeat on "
            f"{counted(int(repeats.sum()), noun)}, first at {group_name(keys, example.tolist())}. "
            f"{cure} (a block or session, say) to both tables."
        )
