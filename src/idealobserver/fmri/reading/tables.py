"""The tables that go with scans: labels of volumes, events and confounds."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from idealobserver.core.columns import its_columns, matching
from idealobserver.core.errors import InputError
from idealobserver.core.labels import label_key
from idealobserver.core.options import option
from idealobserver.io.expressions.derived import Derive, read_derived
from idealobserver.io.features import as_numbers, numbers, select
from idealobserver.io.tables.cells import MISSING, NUMBER, Table
from idealobserver.io.tables.reading import Source, read_table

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
# fMRIPrep's names.
_MOTION = ("trans_x", "trans_y", "trans_z", "rot_x", "rot_y", "rot_z")
_TISSUES = ("csf", "white_matter")
# Every run's file may give its own notes. The summary quotes only the first few.
_MOST_NOTES = 6
# A file's own columns have this before their names while the scans are read, and keep it if a name is taken.
FROM_FILE = "file_"


def read_volume_labels(
    source: Source,
    *,
    label: str | None,
    run: str | None,
    task: str | None,
    derive: Derive = None,
    runs_known: bool = False,
) -> tuple[pd.DataFrame, str]:
    """One row per volume, and the name of the column that gave the labels.

    The columns are ``label``, then ``run`` and ``task`` where the file has them, and then the file's own.
    Without a header, the columns are the label and then the run.
    """
    if isinstance(source, pd.Series | np.ndarray | list):
        source = pd.DataFrame(np.asarray(source)).rename(columns={0: "label", 1: "run"})
    table = read_table(source, header=False)
    if isinstance(source, pd.DataFrame) or _begins_with_header(table):
        table = read_derived(source, derive)
        roles = _roles_by_name(table, label, run, task, runs_known)
        own = _own_columns(table, roles)
    elif len(table.columns) > 2 or label or run or task or derive:
        raise InputError(
            f"{table.name} has no header. Add one, or give just two columns: the label, then the run."
        )
    else:
        roles = _roles_by_position(table)
        own = None
    found = pd.DataFrame({role: table.cells[column] for role, column in roles.items() if column is not None})
    name = "label" if own is None else str(roles["label"])
    return pd.concat([without_missing(found), own], axis=1).reset_index(drop=True), name


def _own_columns(table: Table, roles: Mapping[str, str | None]) -> pd.DataFrame:
    """All of a file's columns, apart from those that already go by the name of their role."""
    in_role = [role for role, column in roles.items() if role == column]
    cells = without_missing(table.cells.loc[:, ~table.cells.columns.duplicated()].drop(columns=in_role))
    return cells.add_prefix(FROM_FILE)


def with_own_names(table: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """Give a file's columns their names back, and note those whose names are taken."""
    own = {column: column.removeprefix(FROM_FILE) for column in table.columns if column.startswith(FROM_FILE)}
    table = table.assign(**{column: _as_numbers_if_all(table[column]) for column in own})
    notes = []
    for column, name in own.items():
        if name not in table:
            table = table.rename(columns={column: name})
        elif _repeats(table[column], table[name]):
            table = table.drop(columns=column)
        else:
            notes.append(f"The file's own column `{name}` is called `{column}` here.")
    return table, notes


def _repeats(column: "pd.Series[Any]", other: "pd.Series[Any]") -> bool:
    """Whether a column has the other's labels, wherever it has any."""
    known = column.notna()
    return column[known].map(label_key).equals(other[known].map(label_key))


def _as_numbers_if_all(column: "pd.Series[Any]") -> "pd.Series[Any]":
    """A column that was text only for its `n/a`, as numbers. `01` stays a label."""
    if column.dtype.kind == "O" and all(NUMBER.fullmatch(str(cell)) for cell in column.dropna().unique()):
        values = as_numbers(column)
        if (np.isnan(values) == column.isna()).all():
            return pd.Series(values, index=column.index)
    return column


def _begins_with_header(table: Table) -> bool:
    """A header's words recur nowhere below, unless the files of several runs were joined."""
    first = table.cells.iloc[0].astype(str)
    below = table.cells.iloc[1:].astype(str)
    names_runs = first.str.lower().isin(_RUN_NAMES).any()
    recurs = (first == below).any().any()
    return bool(names_runs or not recurs)


def _roles_by_name(
    table: Table, label: str | None, run: str | None, task: str | None, runs_known: bool
) -> dict[str, str | None]:
    label = _role(table, label, _LABEL_NAMES, "label")
    run = _role(table, run, _RUN_NAMES, "run")
    others = [column for column in table.columns if column not in (label, run)]
    if label is None and len(others) == 1:
        label = others[0]
    may_hold_runs = run is None and task is None and len(table.columns) == 2
    if label is None or (may_hold_runs and not runs_known):
        raise InputError(
            f"{table.name} does not say which column is which. {its_columns(table.columns)} Name those "
            f"of the label and the run, with {option('label')} and {option('run')}."
        )
    return {"label": label, "run": run, "task": None if task is None else table.find(task, "task")}


def _roles_by_position(table: Table) -> dict[str, str | None]:
    """The label and then the run, unless they are plainly the other way round: only labels recur."""
    if len(table.columns) == 1:
        return {"label": table.columns[0]}

    def n_stretches(column: str) -> int:
        return int((table.cells[column] != table.cells[column].shift()).sum())

    first, second = table.columns
    first_never_recurs = n_stretches(first) == table.cells[first].nunique()
    second_recurs = n_stretches(second) > table.cells[second].nunique()
    if first_never_recurs and second_recurs and n_stretches(second) > n_stretches(first):
        return {"label": second, "run": first}
    return {"label": first, "run": second}


def read_events(
    sources: Sequence[Source], *, label: str | None, task: str | None, derive: Derive = None
) -> tuple[list[pd.DataFrame], list[str], str]:
    """Each run's BIDS events in order of onset, the guesses made, and the column that gave the labels.

    Their columns are ``onset``, ``duration``, ``label``, ``task`` if asked for, and then the files' own.
    """
    tables = [read_derived(source, derive, numbers=["onset", "duration"]) for source in sources]
    label = label or "trial_type"
    runs = [_events(table, label, task) for table in tables]
    notes = [note for table in tables for note in table.notes]
    return runs, list(dict.fromkeys(notes))[:_MOST_NOTES], tables[0].find(label, "label")


def _events(table: Table, label: str, task: str | None) -> pd.DataFrame:
    every_row = np.ones(len(table.cells), dtype=bool)
    events = pd.DataFrame({"label": table.cells[table.find(label, "label")].to_numpy()})
    for name in ("onset", "duration"):
        events[name] = numbers(table, table.fixed(name), every_row)
    if task is not None:
        events["task"] = table.cells[table.find(task, "task")].to_numpy()
    events["duration"] = events["duration"].fillna(0)
    if (events["duration"] < 0).any():
        raise InputError(f"{table.name} has a negative duration. Correct it.")
    events = pd.concat([without_missing(events), _own_columns(table, {}).reset_index(drop=True)], axis=1)
    return events.sort_values("onset", kind="stable", ignore_index=True)


def read_confounds(sources: Sequence[Source], columns: Sequence[str]) -> list[pd.DataFrame]:
    """Each table's regressors of no interest. A missing value becomes its column's mean.

    By default these are the head's motion and the two tissue signals of an fMRIPrep table, and every
    column of any other. A name or pattern need match in only one table.
    """
    tables = [read_table(source, numbers=["*"]) for source in sources]
    chosen = select(columns, tables, reserved=(), given_as="confound_columns")
    regressors = []
    for table in tables:
        if columns:
            names = [name for name in chosen if name in table.columns]
        elif set(_MOTION) <= set(table.columns):
            names = [name for name in (*_MOTION, *_TISSUES) if name in table.columns]
        else:
            names = select(["*"], [table], reserved=(), given_as="confound_columns")
        every_row = np.ones(len(table.cells), dtype=bool)
        found = {name: numbers(table, name, every_row) for name in names}
        values = pd.DataFrame(found, index=range(len(every_row))).replace([np.inf, -np.inf], np.nan)
        regressors.append(values.fillna(values.mean()).fillna(0))
    return regressors


def _role(table: Table, name: str | None, usual: Sequence[str], given_as: str) -> str | None:
    """The column that the user named, or else the first with one of the usual names."""
    if name is not None:
        return table.find(name, given_as)
    for each in usual:
        if matching(each, table.columns):
            return table.find(each, given_as)
    return None


def without_missing(table: pd.DataFrame) -> pd.DataFrame:
    """Empty the cells that say `n/a` or the like. `None` stays, since it may name a condition."""
    return table.mask(table.isin([word for word in MISSING if word != "None"]))
