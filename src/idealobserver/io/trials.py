"""From a researcher's tables to `Trials`."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from idealobserver.core.arrays import Bools, Floats
from idealobserver.core.columns import as_names, its_columns
from idealobserver.core.errors import InputError
from idealobserver.core.labels import encode
from idealobserver.core.options import option
from idealobserver.core.parallel import stage
from idealobserver.core.trials import Trials
from idealobserver.core.wording import counted
from idealobserver.io import correctness
from idealobserver.io.expressions.derived import Derive
from idealobserver.io.features import ALTERNATIVES, alternatives, numbers, pair, select
from idealobserver.io.roles import Role, TrialTable, choice_roles
from idealobserver.io.samples import Samples
from idealobserver.io.tables.cells import Table
from idealobserver.io.tables.reading import Source, read_table
from idealobserver.io.time_outs import without_time_outs
from idealobserver.io.where import Where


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
    position: str | Sequence[str] | None = None,
    count: str | None = None,
    level: str | None = None,
    conditions: str | Sequence[str] | None = None,
    derive: Derive = None,
    where: Where = None,
    positive: object = None,
    state_map: Mapping[Any, Any] | None = None,
    response_type: str | None = None,
) -> Trials:
    """Read a table with one row per trial.

    Trials that lack a response, a state or a feature are dropped, and counted in ``dropped``. So are
    time-outs that ``correct`` scores as errors.

    Parameters
    ----------
    source : DataFrame, path, pattern or list of paths
        Delimited text, a workbook, JSON, or a file of MATLAB, R, Parquet or SPSS. Several files are stacked.
    features : str or sequence of str
        Column names or shell patterns. Features come in the file's order. In a choice among several,
        ``{}`` stands for each response, as in ``contrast_{}``.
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
        A long table with one row per sample, joined on the columns that both tables have. Each of its
        features becomes one feature per position, such as ``llr_1``, ``llr_2``.
    position : str or sequence of str, optional
        The column of ``samples`` that numbers a trial's samples. Without ``samples``, the source itself has
        one row per sample, and these columns tell a trial's rows apart: ``pitch`` becomes ``pitch_1_3``.
    count : str, optional
        In a wide table, the column that holds each trial's number of samples. Empty features are then
        samples that were not shown.
    level : str, optional
        The column that holds the signal's strength, where it varied between trials. By default an analysis
        looks for one by its name, and ``"none"`` stops that.
    conditions : str or sequence of str, optional
        Columns that an analysis will need, as for ``by`` or ``control``. A pattern of features passes over
        them. An analysis that is given the table itself fills this in.
    derive : mapping of name to expression, optional
        Columns to make first, in order, as in ``{"signed": "right - left"}``.
    where : expression, mapping of column to value or values, or a list of those, optional
        Keep only the trials that meet them all, as in ``"0.1 < rt < 2"`` or ``{"phase": "main"}``.
    positive : label, optional
        The response that positive weights favour. By default the later of the two in sort order.
    state_map : mapping of state to response, optional
        The correct response for each state, where their labels differ.
    response_type : str, optional
        ``Left`` and ``left`` are one response if that leaves two, unless this is ``"nominal"``.

    Returns
    -------
    Trials
        Their ``features`` have shape (n_trials, n_features). ``notes`` lists what was guessed in reading.

    See Also
    --------
    check : See how a table is read, and which columns it has.
    read_levels : Read the trials of a psychometric function.
    Trials : Make trials from arrays.

    Examples
    --------
    >>> import pandas as pd
    >>> table = pd.DataFrame({"band_1": [0.3, -1.2, 0.8], "band_2": [1, 0, 2], "choice": ["R", "L", None]})
    >>> trials = read_trials(table, features="band_*", response="choice")
    >>> trials, list(trials.dropped.index)
    (<Trials: 2 trials, 2 features, with response>, ['empty response'])
    """
    _check_features(features, samples, position, count)
    if correct and (response or state_map or not (state or versus)):
        raise InputError(
            f"{option('correct')} takes the place of {option('response')} and {option('state_map')}, and "
            f"needs {option('state')} or {option('versus')}."
        )
    if signal_in and (state or positive is not None or not versus):
        raise InputError(
            f"{option('signal_in')} takes the place of {option('state')} and {option('positive')}, and "
            f"needs {option('versus')}."
        )

    roles = choice_roles(
        response=response,
        correct=correct,
        state=state or signal_in,
        state_given_as="signal_in" if signal_in else "state",
        level=level,
        state_map=state_map,
        response_type=response_type,
    )
    roles["count"] = Role(count, "count", numbers)
    numeric = [*as_names(features), *as_names(versus)]
    read = partial(
        TrialTable,
        source,
        roles,
        derive=derive,
        where=where,
        numeric=numeric,
        conditions=as_names(conditions),
        by_number=True,
    )
    if samples is None:
        rows = read(position=position)
        trials = _from_wide_table(rows, as_names(features), as_names(versus))
    else:
        with stage("Reading"):
            long = read_table(samples, numbers=numeric)
        rows = read(samples=long)
        trials = _with_samples(rows, as_names(features), as_names(versus), long, as_names(position)[0])
    trials.positive = positive
    trials.source |= {"level": rows.columns.get("level"), "state_map": dict(state_map or {})}
    trials.source["no_level"] = level == "none"
    trials = trials.complete(labelled=bool(rows.usable.all()))
    if correct:
        trials = without_time_outs(trials, rows.columns.get("level"))

    features_are_the_signals = signal_in or (correct and not state)
    if features_are_the_signals:
        trials = correctness.by_interval(trials)
        trials.source["no_interval"] = signal_in is None
        trials.notes += (
            "The features are taken to be those of the signal's interval. If they are the second "
            f"interval's, name the signal's with {option('state')}.",
        )
    if correct and len(trials):
        states = trials.coded("state")
        if not features_are_the_signals:
            correctness.check_by_interval(trials, states)
        trials = correctness.answered_by_state(trials, states)
    return trials


def _check_features(
    features: object, samples: object, position: str | Sequence[str] | None, count: object
) -> None:
    if features is None or not np.size(np.asarray(features)):
        raise InputError(f"No features were named. Give column names or patterns with {option('features')}.")
    if samples is not None and len(as_names(position)) != 1:
        raise InputError(
            f"{option('samples')} and {option('position')} go together: give the long table, and the one "
            "column of it that numbers each trial's samples."
        )
    if position and count is not None:
        raise InputError(
            f"With {option('position')}, each trial's count comes from its rows. Leave out {option('count')}."
        )


def _from_wide_table(rows: TrialTable, features: list[str], versus: list[str]) -> Trials:
    """Trials whose features are columns of their own table."""
    features, of_responses = _with_alternatives(rows, features)
    features, versus = _feature_columns(
        rows.with_positions(features),
        rows.with_positions(versus),
        [rows.table],
        rows.columns,
        rows.conditions,
    )

    def matrix(columns: list[str]) -> Floats:
        values = np.empty((len(rows), len(columns)), order="F")  # since it is filled column by column
        for index, column in enumerate(columns):
            values[:, index] = rows.numbers(column)
        return values

    trials = rows.trials(
        matrix(features),
        names=features,
        versus=matrix(versus) if versus else None,
        without=[*features, *versus],
        source={
            "samples": None,
            "joined_on": None,
            "features": features,
            "versus": versus,
            ALTERNATIVES: of_responses,
        },
    )
    return _with_absent_samples(trials, rows, features, versus)


def _with_alternatives(rows: TrialTable, features: list[str]) -> tuple[list[str], dict[str, dict[str, str]]]:
    """The features with each ``{}`` filled in, and each such pattern's column for each response."""
    of_responses: dict[str, dict[str, str]] = {}
    filled: list[str] = []
    for name in features:
        if "{}" in name and "response" in rows.values:
            labels = encode(rows.values["response"][rows.usable]).labels
            columns = alternatives(name, labels, rows.table)
            of_responses[name] = dict(zip(map(str, labels), columns, strict=True))
            filled += of_responses[name].values()
        else:
            filled.append(name)
    return filled, of_responses


def _with_absent_samples(trials: Trials, rows: TrialTable, features: list[str], versus: list[str]) -> Trials:
    """A position at which a trial of a long file has no row, in either interval, was not shown."""
    if all(shown.all() for shown in rows.shown.values()):
        return trials
    always = np.ones(len(rows), dtype=bool)
    shown = np.column_stack([rows.shown.get(column, always) for column in features])
    if versus:
        shown |= np.column_stack([rows.shown.get(column, always) for column in versus])
    shown = shown[rows.wanted]
    if shown.all():
        return trials
    trials.shown = shown
    trials.features = np.where(shown, trials.features, 0)
    if trials.versus is not None:
        trials.versus = np.where(shown, trials.versus, 0)
    by_column = [shown[:, np.isin(features, became)].sum(axis=1) for became in rows.spread.values()]
    trials.count = np.max(by_column, axis=0).astype(float)
    return trials


def _with_samples(
    rows: TrialTable, features: list[str], versus: list[str], long: Table, position: str
) -> Trials:
    """Trials some of whose features are in a long table, with one row per sample."""
    position = long.find(position, "position")
    roles = {**rows.columns, "position": position}
    features, versus = _feature_columns(features, versus, [long, rows.table], roles, rows.conditions)
    sampled = [column for column in [*features, *versus] if column in long.columns]
    _check_sampled(features, versus, sampled, long)
    samples = Samples(long, rows.table, position=position, features=sampled, usable=rows.usable)

    names, values, shown = _spread(features, rows, samples)
    trials = rows.trials(
        values,
        names=names,
        versus=_spread(versus, rows, samples)[1] if versus else None,
        without=[*features, *versus],
        source={
            "samples": long.file,
            "joined_on": samples.keys,
            "position": position,
            "features": features,
            "versus": versus,
        },
    )
    # `Trials` would infer these from padding, and here they are known.
    trials.count = samples.shown.sum(axis=1).astype(float)[rows.wanted]
    trials.shown = shown[rows.wanted]
    trials.notes += tuple(long.notes)
    if samples.n_unmatched:
        trials.notes += (f"{counted(samples.n_unmatched, 'row')} of {long.name} belong to no trial.",)
    return trials


def _feature_columns(
    features: list[str],
    versus: list[str],
    tables: list[Table],
    roles: Mapping[str, str],
    conditions: Sequence[str],
) -> tuple[list[str], list[str]]:
    """The features in the files' order, and the other interval's column for each, if there is one."""
    # The level may be a feature too, if it is named in full.
    reserved = {column for role, column in roles.items() if role != "level"}
    choose = partial(select, tables=tables, conditions=[*conditions, *as_names(roles.get("level"))])
    features = choose(features, reserved=reserved, given_as="features")
    versus = choose(versus, reserved=reserved | set(features), given_as="versus")
    file_order = [column for table in tables for column in table.columns]
    ordered = sorted(features, key=file_order.index)
    if not versus:
        return ordered, []
    partner = pair(features, versus)
    return ordered, [partner[feature] for feature in ordered]


def _check_sampled(features: list[str], versus: list[str], sampled: list[str], long: Table) -> None:
    if not sampled:
        raise InputError(
            f"None of the features is in {long.name}. {its_columns(long.columns)} "
            f"Name one of those with {option('features')}, or leave out {option('samples')}."
        )
    for feature, other in zip(features, versus, strict=False):
        if (feature in sampled) != (other in sampled):
            raise InputError(f"`{feature}` and `{other}` are in different tables. Put both in the same one.")


def _spread(columns: list[str], rows: TrialTable, samples: Samples) -> tuple[list[str], Floats, Bools]:
    """The features' names, their values, and which were shown. A sampled column gives one per position."""
    names = []
    values = []
    shown = []
    for column in columns:
        if column in samples.columns:
            names += [f"{column}_{position}" for position in samples.positions]
            values.append(samples.wide(column))
            shown.append(samples.shown)
        else:
            names.append(column)
            values.append(rows.numbers(column)[:, None])
            shown.append(np.ones((len(rows), 1), dtype=bool))
    return names, np.hstack(values), np.hstack(shown)
