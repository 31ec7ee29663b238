"""The tables that go with scans: labels of volumes, events and confounds."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from idealobserver.core.arrays import Floats
from idealobserver.core.columns import matching
from idealobserver.core.errors import InputError
from idealobserver.core.wording import listing
from idealobserver.io.features import as_numbers, numbers, select
from idealobserver.io.tables.cells import MISSING, Table
from idealobserver.io.tables.reading import Source, read_table
from idealobserver.io.tables.spellings import one_spelling

_LABEL_NAMES = (
    "label",
    "labels",
    "condition",
    "trial_type",
    "target",
    "targets",
    "class",
    "category",
    "state",
)
_RUN_NAMES = ("run", "runs", "chunk", "chunks", "session")
_MOTION = ("trans_x", "trans_y", "trans_z", "rot_x", "rot_y", "rot_z")
_TISSUES = ("csf", "white_matter")


def read_volume_labels(
    source: Source, *, label: str | None, run: str | None, task: str | None
) -> pd.DataFrame:
    """One row a volume, with the column ``label``, and ``run`` and ``task`` where the file has them.

    Without a header, the columns are the label and then the run.
    """
    if isinstance(source, pd.Series | np.ndarray | list):
        source = pd.DataFrame(np.asarray(source)).rename(columns={0: "label", 1: "run"})
    table = read_table(source, header=False)
    first, rest = table.cells.iloc[0].astype(str), table.cells.iloc[1:].astype(str)
    # A header's words recur nowhere below, unless the files of several runs were joined.
    if (
        isinstance(source, pd.DataFrame)
        or first.str.lower().isin(_RUN_NAMES).any()
        or not (first == rest).any().any()
    ):
        table = read_table(source)
        roles = {
            "label": _role(table, label, _LABEL_NAMES, "label"),
            "run": _role(table, run, _RUN_NAMES, "run"),
        }
        others = [column for column in table.columns if column not in roles.values()]
        if roles["label"] is None and len(others) == 1:
            roles["label"] = others[0]
        if roles["label"] is None or (roles["run"] is None and len(table.columns) == 2 and task is None):
            raise InputError(
                f"The columns of {table.name} are {listing(table.columns)}. Say which hold the label and the "
                "run, with `--label` and `--run`."
            )
        roles["task"] = None if task is None else table.find(task, "task")
    elif len(table.columns) > 2 or label or run or task:
        raise InputError(
            f"{table.name} has no header. Add one, or give just two columns: the label, then the run."
        )
    else:
        order = table.columns
        changes = [(table.cells[name] != table.cells[name].shift()).sum() for name in order]
        if (
            len(order) == 2
            and changes[0] == table.cells[order[0]].nunique() < changes[1] > table.cells[order[1]].nunique()
        ):
            order = order[::-1]  # runs never recur, and labels do
        roles = dict(zip(["label", "run"], order, strict=False))
    found = pd.DataFrame({role: table.cells[column] for role, column in roles.items() if column is not None})
    return without_missing(found).reset_index(drop=True)


def read_events(
    sources: Sequence[Source], *, label: str | None, task: str | None
) -> tuple[list[pd.DataFrame], list[str]]:
    """Each run's BIDS events in order of onset, and the guesses that were made.

    Their columns are ``onset``, ``duration``, ``label``, and ``task`` if asked for.
    """
    tables = [read_table(source, numbers=["onset", "duration"]) for source in sources]
    runs = [_events(table, label, task) for table in tables]
    whole = one_spelling(
        Table(pd.concat(runs, ignore_index=True), "the events"),
        np.repeat(range(len(runs)), list(map(len, runs))),
    )
    ends = np.cumsum([0, *map(len, runs)])
    notes = list(dict.fromkeys(note for table in (whole, *tables) for note in table.notes))
    return [whole.cells[start:stop].reset_index(drop=True) for start, stop in pairwise(ends)], notes[:6]


def _events(table: Table, label: str | None, task: str | None) -> pd.DataFrame:
    everyone = np.ones(len(table.cells), dtype=bool)
    events = pd.DataFrame({"label": table.cells[table.find(label or "trial_type", "label")].to_numpy()})
    for name in ("onset", "duration"):
        events[name] = numbers(table, table.fixed(name), everyone)
    if task is not None:
        events["task"] = table.cells[table.find(task, "task")].to_numpy()
    events["duration"] = events["duration"].fillna(0)
    if (events["duration"] < 0).any():
        raise InputError(f"{table.name} has a negative duration. Correct it.")
    return without_missing(events).sort_values("onset", kind="stable", ignore_index=True)


def read_confounds(source: Source, columns: Sequence[str]) -> tuple[Floats, list[str]]:
    """Regressors of no interest, and their names. A missing value becomes its column's mean.

    By default these are the head's motion and the two tissue signals of an fMRIPrep table, and every
    column of any other.
    """
    table = read_table(source, header=False)
    if (
        isinstance(source, pd.DataFrame)
        or (np.isnan(as_numbers(first := table.cells.iloc[0].dropna())) & ~first.isin(MISSING)).any()
    ):
        table = read_table(source, numbers=["*"])
    if columns:
        names = select(columns, [table], reserved=(), given_as="confound_columns")
    elif set(_MOTION) <= set(table.columns):
        names = [name for name in (*_MOTION, *_TISSUES) if name in table.columns]
    else:
        names = select(["*"], [table], reserved=(), given_as="confound_columns")
    values = pd.DataFrame(
        {name: numbers(table, name, np.ones(len(table.cells), dtype=bool)) for name in names}
    )
    values = values.replace([np.inf, -np.inf], np.nan)
    return values.fillna(values.mean()).fillna(0).to_numpy(), names


def _role(table: Table, name: str | None, usual: Sequence[str], given_as: str) -> str | None:
    if name is not None:
        return table.find(name, given_as)
    return next((table.find(each, given_as) for each in usual if matching(each, table.columns)), None)


def without_missing(table: pd.DataFrame) -> pd.DataFrame:
    """Empty the cells that say `n/a` or the like. `None` stays, since it may name a condition."""
    return table.mask(table.isin([word for word in MISSING if word != "None"]))
