"""Joining a long table, with one row per sample, to its trials."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from idealobserver.core.arrays import Bools, Floats, Ints
from idealobserver.core.columns import matching
from idealobserver.core.errors import InputError
from idealobserver.core.group_tables import group_name
from idealobserver.core.labels import encode, label_key
from idealobserver.core.options import option
from idealobserver.core.wording import counted, listing
from idealobserver.io.features import numbers
from idealobserver.io.pivoting import check_positions, in_order_of_time
from idealobserver.io.tables.cells import Table


class Samples:
    """Where each sample belongs: in which trial, and at which position.

    Attributes
    ----------
    columns : list of str
        Those of the long table.
    keys : list of str
        The columns on which the tables were joined, as the trials' table spells them.
    positions : list
        The positions, in sort order.
    shown : bool array, shape (n_trials, n_positions)
    n_unmatched : int
        The number of samples that belong to no row of the trials' table.
    """

    def __init__(
        self, samples: Table, trials: Table, *, position: str, features: Collection[str], usable: Bools
    ) -> None:
        self._table = samples
        self.columns = samples.columns
        shared = _shared_columns(samples, trials, position, features)
        self.keys = [trials.find(column, "samples") for column in shared.values()]
        trial_ids, sample_ids = _identities(trials, samples, shared)
        _check_unique(trials, self.keys, trial_ids, usable, "row", "Add the column that tells them apart")
        self.n_unmatched = int((~np.isin(sample_ids, trial_ids)).sum())

        trial_of_id = np.full(len(trial_ids) + len(sample_ids), -1)
        trial_of_id[trial_ids[usable]] = np.flatnonzero(usable)
        trial_of_sample = trial_of_id[sample_ids]
        self._used = trial_of_sample >= 0
        if usable.any() and not self._used.any():
            raise InputError(
                f"No row of {samples.name} matches a trial of {trials.name} on the columns that they share, "
                f"{listing(self.keys)}. Rename any of those that means something else in one of them."
            )

        # For each sample that is used: its row and its column in the wide matrix.
        self._rows = trial_of_sample[self._used]
        positions = encode(samples.cells[position].to_numpy()[self._used])
        self._columns, self.positions = in_order_of_time(positions)
        self._check_positions(position)
        cells = np.zeros(len(sample_ids), dtype=np.int64)
        cells[self._used] = self._rows * len(self.positions) + self._columns
        cure = "Each trial can have one sample per position. Add the column that tells them apart"
        _check_unique(samples, [*shared, position], cells, self._used, "sample", cure)

        self.shown = np.zeros((len(trial_ids), len(self.positions)), dtype=bool)
        self.shown[self._rows, self._columns] = True

    def wide(self, column: str) -> Floats:
        """One row per trial and one column per position: 0 where not shown, NaN where the cell is empty."""
        values = np.zeros(self.shown.shape)
        values[self._rows, self._columns] = numbers(self._table, column, self._used)[self._used]
        return values

    def _check_positions(self, position: str) -> None:
        check_positions(len(self.positions), [position], self._table)
        if (self._columns < 0).any():
            raise InputError(
                f"Column `{position}` of {self._table.name} has empty cells. {option('position')} must "
                "number each trial's samples."
            )


def _shared_columns(
    samples: Table, trials: Table, position: str, features: Collection[str]
) -> dict[str, str]:
    """The samples' columns that identify a trial, each with its name in the trials' table."""
    if all(matching(column, trials.columns) for column in (position, *features)):
        raise InputError(
            f"{trials.name} has `{position}` and the sampled features, so its rows are samples, not trials. "
            f"Leave out {option('samples')}: {option('position')} alone makes one row of each trial."
        )
    shared = {}
    for column in samples.columns:
        found = matching(column, trials.columns)
        if found and column != position and column not in features:
            shared[column] = found[0]
    if not shared:
        raise InputError(
            f"{trials.name} and {samples.name} have no column in common, so samples cannot be matched to "
            "trials. Give both the columns that identify a trial, such as the subject and trial number."
        )
    return shared


def _identities(trials: Table, samples: Table, shared: dict[str, str]) -> tuple[Ints, Ints]:
    """Number the rows of both tables so that those which agree in every shared column are equal."""
    n_trials = len(trials.cells)
    identity = np.zeros(n_trials + len(samples.cells), dtype=np.int64)
    for of_samples, of_trials in shared.items():
        sides = [trials.cells[of_trials], samples.cells[samples.find(of_samples, "samples")]]
        codes, labels = pd.factorize(pd.concat(sides), use_na_sentinel=False)
        if any(side.dtype.kind not in "iuf" for side in sides):  # one file may have `01` for the other's 1
            meanings = ["" if pd.isna(label) else label_key(label) for label in labels]
            codes = pd.factorize(np.array(meanings, dtype=object))[0][codes]
        identity = pd.factorize(identity * len(labels) + codes)[0]
    return identity[:n_trials], identity[n_trials:]


def _check_unique(table: Table, keys: list[str], identity: Ints, rows: Bools, noun: str, cure: str) -> None:
    repeats = pd.Series(identity[rows]).duplicated().to_numpy()
    if repeats.any():
        first = np.flatnonzero(rows)[repeats.argmax()]
        example = table.cells[keys].astype(object).iloc[first]
        raise InputError(
            f"The join is not one to many: in {table.name}, {listing(keys)} repeat on "
            f"{counted(int(repeats.sum()), noun)}, first at {group_name(keys, example.tolist())}. "
            f"{cure} (a block or session, say) to both tables."
        )
