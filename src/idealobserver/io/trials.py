"""From a researcher's tables to `Trials`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from idealobserver.core.arrays import Bools, Floats
from idealobserver.core.columns import as_names
from idealobserver.core.errors import InputError
from idealobserver.core.parallel import stage
from idealobserver.core.trials import Trials
from idealobserver.core.wording import counted, listing
from idealobserver.io import correctness
from idealobserver.io.features import numbers, pair, select
from idealobserver.io.roles import Roles
from idealobserver.io.samples import Samples
from idealobserver.io.tables.cells import Table
from idealobserver.io.tables.reading import Source, read_table


def read_trials(
    source: Source,
    *,
    features: str | Sequence[str],
    response: str | None = None,
    correct: str | None = None,
    state: str | None = None,
    signal_in: str | None = None,
    versus: str | Sequence[str] | None = None,
    samples: Source | None = None,
    position: str | None = None,
    count: str | None = None,
    level: str | None = None,
    where: Mapping[str, Any] | None = None,
    positive: object = None,
    state_map: Mapping[Any, Any] | None = None,
) -> Trials:
    """Read a table with one row a trial.

    Trials that lack a response, a state or a feature are dropped, and counted in ``dropped``.

    Parameters
    ----------
    source : path or DataFrame
        A CSV or tab-separated file.
    features : str or sequence of str
        Column names or shell patterns. Features come in the file's order.
    response, state : str, optional
        The columns that hold what the observer said, and what was true.
    correct : str, optional
        In place of ``response``: the column of 1/0, true/false or correct/incorrect. With two states, that
        gives the response. Without ``state``, ``features`` are the signal's interval and ``versus`` the
        other.
    signal_in : str, optional
        In that case, the column that says which interval held the signal. Without it no bias is fitted.
    versus : str or sequence of str, optional
        The other interval's features. The positive response then means that the ``features`` interval
        was chosen.
    samples : path or DataFrame, optional
        A long table with one row a sample, joined on the columns that both tables have. Each of its
        features becomes one feature a position, such as ``llr_1``, ``llr_2``.
    position : str, optional
        The column of ``samples`` that numbers a trial's samples.
    count : str, optional
        In a wide table, the column that holds each trial's number of samples. Empty features are then
        samples that were not shown.
    level : str, optional
        The column that holds the signal's strength, where it varied between trials.
    where : mapping of column to value or values, optional
        Keep only the trials that match every entry.
    positive : label, optional
        The response that positive weights favour. By default the later of the two in sort order.
    state_map : mapping of state to response, optional
        The correct response for each state, where their labels differ.

    Examples
    --------
    >>> import pandas as pd
    >>> table = pd.DataFrame({"band_1": [0.3, -1.2, 0.8], "band_2": [1, 0, 2], "choice": ["R", "L", None]})
    >>> trials = read_trials(table, features="band_*", response="choice")
    >>> trials, list(trials.dropped.index)
    (<Trials: 2 trials, 2 features, with response>, ['empty response'])
    """
    _check_options(features, samples, position, count)
    if (correct and (response or state_map or not (state or versus))) or (
        signal_in and (state or not versus or positive is not None)
    ):
        raise InputError(
            "`--correct` takes the place of `--response` and `--map`, and needs `--state` or "
            "`--versus`. `--signal-in` takes the place of `--state` and `--positive`, and needs `--versus`."
        )
    of_signal = bool(signal_in or (correct and not state))
    patterns = [*as_names(features), *as_names(versus)]
    with stage("Reading"):
        table = read_table(source, numbers=patterns)
        long = None if samples is None else read_table(samples, numbers=patterns)
    tables = [table] if long is None else [long, table]

    named = {
        "response": (response or correct, "correct" if correct else "response"),
        "state": (state or signal_in, "signal_in" if signal_in else "state"),
        "count": (count, "count"),
        "level": (level, "level"),
    }
    read = Roles(table, named, where, state_map)
    roles, usable, wanted = read.columns, read.usable, read.wanted
    if long is not None and position is not None:
        roles["position"] = long.find(position, "position")
    reserved = {column for role, column in roles.items() if role != "level"}
    mine, others = _feature_columns(as_names(features), as_names(versus), tables, reserved)

    joined, counts = None, None
    if long is not None:
        sampled = [column for column in [*mine, *others] if column in long.columns]
        _check_sampled(mine, others, sampled, long)
        joined = Samples(long, table, position=roles["position"], features=sampled, usable=usable)
        if joined.n_unmatched:
            long.notes.append(f"{counted(joined.n_unmatched, 'row')} of {long.name} belong to no trial.")
    elif count is not None:
        counts = numbers(table, roles["count"], usable)
    names, matrix, shown = _assemble(mine, table, joined, usable)
    trials = Trials(
        matrix,
        names=names,
        response=read.labels.get("response"),
        state=read.labels.get("state"),
        versus=_assemble(others, table, joined, usable)[1] if others else None,
        count=counts,
        level=read.level(),
        table=read.conditions([*mine, *others]),
        positive=positive,
    )
    if joined is not None:
        trials.count, trials.shown = joined.shown.sum(axis=1).astype(float), shown
    trials.notes = tuple(note for each in reversed(tables) for note in each.notes)
    trials.source = {
        "table": table.file,
        "samples": None if long is None else long.file,
        "joined_on": None if joined is None else joined.keys,
        **roles,
        "features": mine,
        "versus": others,
        "level": roles.get("level"),
        "where": wanted.values,
        "state_map": dict(state_map or {}),
    }
    trials = wanted.apply(trials).complete(labelled=bool(usable.all()))
    if of_signal:
        trials = correctness.by_interval(trials)
        trials.source["no_interval"] = signal_in is None
        trials.notes += (
            "The features are taken to be those of the signal's interval. If they are the second "
            "interval's, name the signal's with `--state`.",
        )
    elif correct:
        correctness.check_by_interval(trials)
    return correctness.answered_by_state(trials) if correct and len(trials) else trials


def _check_options(features: object, samples: object, position: object, count: object) -> None:
    if features is None or not np.size(np.asarray(features)):
        raise InputError("No features were named. Give column names or patterns with `--features`.")
    if (samples is None) != (position is None):
        raise InputError(
            "`--samples` and `--position` go together: give the long table, and the column of it that "
            "numbers each trial's samples."
        )
    if samples is not None and count is not None:
        raise InputError("With `--samples`, each trial's count comes from its rows. Leave out `--count`.")


def _feature_columns(
    features: list[str], versus: list[str], tables: list[Table], reserved: set[str]
) -> tuple[list[str], list[str]]:
    """The features in the files' order, and the other interval's column for each, if there is one."""
    mine = select(features, tables, reserved=reserved, given_as="features")
    others = select(versus, tables, reserved=reserved | set(mine), given_as="versus")
    ordered = sorted(mine, key=[column for table in tables for column in table.columns].index)
    return ordered, list(map(pair(mine, others).__getitem__, ordered)) if others else []


def _check_sampled(mine: list[str], others: list[str], sampled: list[str], long: Table) -> None:
    if not sampled:
        raise InputError(
            f"None of the features is in {long.name}, whose columns are {listing(long.columns)}. "
            "Name one of those with `--features`, or leave out `--samples`."
        )
    for feature, other in zip(mine, others, strict=False):
        if (feature in sampled) != (other in sampled):
            raise InputError(f"`{feature}` and `{other}` are in different tables. Put both in the same one.")


def _assemble(
    columns: list[str], table: Table, samples: Samples | None, usable: Bools
) -> tuple[list[str], Floats, Bools | None]:
    """The features' names, their matrix, and which were shown. Sampled columns spread over positions."""
    if samples is None:
        matrix = np.empty((len(usable), len(columns)), order="F")
        for place, column in enumerate(columns):
            matrix[:, place] = numbers(table, column, usable)
        return columns, matrix, None
    names, values, shown = [], [], []
    for column in columns:
        if column in samples.columns:
            names += [f"{column}_{position}" for position in samples.positions]
            values.append(samples.wide(column))
            shown.append(samples.shown)
        else:
            names.append(column)
            values.append(numbers(table, column, usable)[:, None])
            shown.append(np.ones((len(usable), 1), dtype=bool))
    return names, np.hstack(values), np.hstack(shown)
