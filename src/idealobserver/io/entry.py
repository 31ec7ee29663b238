"""What an analysis is given: `Trials`, or a table with the keywords of its reader."""

from collections.abc import Callable, Collection, Iterator, Mapping
from copy import copy
from difflib import get_close_matches
from inspect import Parameter, signature
from io import IOBase
from numbers import Integral
from os import PathLike
from typing import Any

import pandas as pd

from idealobserver.core.columns import as_names, matching, usual_columns
from idealobserver.core.errors import InputError
from idealobserver.core.options import option
from idealobserver.core.trials import Trials
from idealobserver.core.wording import listing
from idealobserver.io.long_files import check_rows_are_trials
from idealobserver.io.near_labels import near_label_notes
from idealobserver.io.tables.reading import Source

_GROUPING = ("participant", "block", "by", "covariate", "compare")


def as_trials(
    given: Trials | Source,
    reading: Mapping[str, Any],
    *,
    reader: Callable[..., Trials],
    analysis: Callable[..., object],
    **design: Any,
) -> Trials:
    """The trials themselves, or those that ``reader`` makes of a table.

    Parameters
    ----------
    given : Trials, DataFrame, path, pattern or list of paths
    reading : mapping
        The keywords that the analysis did not know. One that is None counts as not given.
    reader : function
        It takes the table, and then keywords.
    analysis : function
        The caller. A misspelt keyword may have been meant for it.
    **design
        The analysis's own ``response_type``, and its options that name columns: ``by``, ``participant``,
        ``block``, ``control`` and so on. The reader gets those that it has too, and all the columns as
        ``conditions``.
    """
    conditions = [name for role in design if role != "response_type" for name in as_names(design[role])]
    design["conditions"] = [*conditions, *as_names(reading.get("conditions"))]
    trials = copy(_read(given, reading, reader, analysis, design))
    trials.grouping = tuple(name for role in _GROUPING for name in as_names(design.get(role)))
    within = [name for role in ("participant", "block", "by") for name in as_names(design.get(role))]
    check_rows_are_trials(trials, within)
    names = list(map(str, trials.table.columns))
    grouping = [
        *usual_columns("participant", names),
        *(each for name in within for each in matching(name, names)),
    ]
    if notes := near_label_notes(trials.table, grouping):
        trials.notes = tuple(dict.fromkeys([*trials.notes, *notes]))
    return trials


def _read(
    given: Trials | Source,
    reading: Mapping[str, Any],
    reader: Callable[..., Trials],
    analysis: Callable[..., object],
    design: Mapping[str, Any],
) -> Trials:
    keywords = _keywords(reader)
    _check_spelling(reading, keywords, analysis)
    reading = {name: value for name, value in reading.items() if value is not None}

    if isinstance(given, Trials):
        if reading:
            raise InputError(
                f"These `Trials` have been read already, so {_options(reading)} would have no effect. "
                "Leave that out, or give the table itself in their place."
            )
        return given

    if not _is_table(given):
        raise InputError(
            f"`{analysis.__name__}` takes `Trials`, a DataFrame, a path or a list of paths, and was given "
            f"`{type(given).__name__}`. {_cure(given)}"
        )
    required = [name for name, keyword in keywords.items() if keyword.default is Parameter.empty]
    missing = [name for name in required if name not in reading]
    if missing:
        raise InputError(
            f"To read a table, `{analysis.__name__}` must be told which columns to use. "
            f"Name them with {_options(missing)}."
        )
    reading |= {name: value for name, value in design.items() if name in keywords and value is not None}
    for name, value in reading.items():
        if keywords[name].annotation in (str, str | None):
            reading[name] = _column_name(value, name)
    return reader(given, **reading)


def _column_name(value: object, keyword: str) -> str:
    """The name as text, which is how a DataFrame's numbered columns are read too."""
    if not isinstance(value, str | Integral):
        raise InputError(
            f"{option(keyword)} takes the name of one of the table's columns, and was given "
            f"`{type(value).__name__}`. Give the name, as text."
        )
    return str(value)


def _cure(given: object) -> str:
    """How to make a table of something that is none."""
    if isinstance(given, list | tuple) and all(isinstance(each, pd.DataFrame) for each in given):
        return "Stack DataFrames with `pd.concat`."
    if isinstance(given, Iterator) and not isinstance(given, IOBase):  # as from `Path.glob`
        return "Make a list of it with `sorted`."
    return "Wrap arrays in `ido.Trials`."


def _keywords(function: Callable[..., object]) -> dict[str, Parameter]:
    parameters = signature(function).parameters
    return {name: each for name, each in parameters.items() if each.kind is Parameter.KEYWORD_ONLY}


def _check_spelling(given: Collection[str], known: Collection[str], analysis: Callable[..., object]) -> None:
    for name in given:
        if name in known:
            continue
        near = get_close_matches(name, [*_keywords(analysis), *known], n=1)
        guess = f" Perhaps you meant {option(near[0])}." if near else ""
        raise InputError(
            f"`{analysis.__name__}` has no keyword `{name}`.{guess} Its own are "
            f"{_options(_keywords(analysis))}, and it reads a table with {_options(known)}."
        )


def _is_table(given: object) -> bool:
    if isinstance(given, list | tuple):
        return all(isinstance(each, str | PathLike) for each in given)
    return isinstance(given, pd.DataFrame | str | PathLike)


def _options(names: Collection[str]) -> str:
    return listing(map(option, names), quote="", most=len(names))
