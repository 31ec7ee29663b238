"""The runner of groups: one analysis per group, gathered into one set of tables.

`split_trials` or `Groups.of` says what the groups are, and `run_groups` analyses them and stacks what they
found. `analyse_groups` does both for behavioural trials.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
import pandas as pd

from idealobserver.core.arrays import Floats, Ints
from idealobserver.core.columns import as_names
from idealobserver.core.errors import (
    IdealObserverWarning,
    InputError,
    NotMeasurableError,
    NotMeasurableWarning,
)
from idealobserver.core.findings import Findings
from idealobserver.core.group_tables import GroupKey, dropped_table, group_name, split_table, stacked
from idealobserver.core.options import option
from idealobserver.core.parallel import Jobs, run_each
from idealobserver.core.status import Reason
from idealobserver.core.trials import MISSING_FEATURE, Trials, empty_cell, excluded
from idealobserver.core.wording import listing

Item = TypeVar("Item")
Found = TypeVar("Found", bound=Findings)

# More groups than this suggest that a column of measurements was named in place of one of labels.
MOST_GROUPS = 2000
# A small group's time goes to Python itself, which threads cannot share. Processes take a second to start,
# and so pay for this many groups, of at most this many numbers each.
_MANY_GROUPS = 40
_SMALL_GROUP = 2**17
# Losing more than this share of the trials earns a warning. Fewer are only counted.
_NOTABLE_LOSS = 0.1
# The columns of the means over groups, which any analysis of behaviour may add.
_GROUP_SUMMARY_COLUMNS = ("quantity", "feature", "n_groups", "mean")
_LOOKS_MISSING = {"NA", "NaN", "nan", "n/a", "N/A"}


@dataclass(frozen=True)
class Groups(Generic[Item]):
    """What is to be analysed, group by group.

    Attributes
    ----------
    by : list of str
        The names of the group columns.
    keys : list of tuple
        Each group's labels in those columns.
    items : iterable
        Each group's trials, or whatever else is analysed, in the order of ``keys``. A function that reads
        them may stand in: a worker then calls it, so that only the groups at work are held in memory.
    dropped : dict
        The reasons for the trials that were dropped before the split, by key. It also has the groups that
        were dropped whole.
    """

    by: list[str]
    keys: list[GroupKey]
    items: Iterable[Item | Callable[[], Item]]
    dropped: Mapping[GroupKey, "pd.Index[Any]"] = field(default_factory=dict)

    @staticmethod
    def of(by: Sequence[str], items: Mapping[Any, Item | Callable[[], Item]]) -> "Groups[Item]":
        """Groups that are already apart, by their keys."""
        check_n_groups(len(items), by)
        return Groups(list(by), list(items), items.values())


class OnFailure(NamedTuple):
    """The table in which a group that fails gets its status, and the verb of "Not analysed: …"."""

    table: str
    verb: str = "analysed"


def usable(trials: Trials) -> Trials:
    """The complete trials, of which there must be some."""
    if not isinstance(trials, Trials):
        raise InputError("Give `Trials`: read them with `ido.read_trials`, or wrap arrays in `ido.Trials`.")
    trials = trials.complete()
    if not len(trials):
        reasons = ", ".join(f"{why}: {n:,}" for why, n in trials.dropped.index.value_counts().items())
        raise InputError(f"No trials are left ({reasons or 'there were none'}). Check those columns.")
    return trials.with_codes()


def labelled(
    trials: Trials, by: str | Sequence[str] | None, given_as: str = "by"
) -> tuple[Trials, list[str]]:
    """The trials that have a label in each of these conditions, and the conditions' exact names."""
    by = list(dict.fromkeys(trials.condition(name, given_as) for name in as_names(by)))
    for name in by:
        trials = trials.drop(trials.table[name].isna().to_numpy(), empty_cell(name))
    return trials, by


def analyse_groups(
    trials: Trials,
    by: str | Sequence[str] | None,
    analyse: Callable[[Trials, Jobs], Findings],
    jobs: Jobs,
    *,
    prepare: Callable[[Trials], Trials] = lambda trials: trials,
    reserved: Sequence[str] = (),
    suits_processes: bool = False,
) -> Findings:
    """Call ``analyse(group, jobs)`` on each group's complete trials, and add a table of the dropped trials.

    ``prepare`` may first drop more of a group's trials. ``reserved`` are the columns of tables that the
    caller will add. ``analyse`` gives a status to each number that it cannot measure, even without trials.
    It ``suits_processes`` if its time goes to Python, and it holds no data of its own to be sent.
    """
    trials, by = labelled(trials, by)
    trials = usable(trials)
    groups = split_trials(trials, by)

    def analyse_and_count(own: Trials, jobs: Jobs) -> Findings:
        own = prepare(own)
        found = analyse(own, jobs)
        return replace(found, tables={**found.tables, "dropped": dropped_table(own.dropped.index)})

    are_many_and_small = len(groups.keys) >= max(_MANY_GROUPS, trials.features.size / _SMALL_GROUP)
    found, _ = run_groups(
        groups,
        analyse_and_count,
        jobs,
        in_processes=suits_processes and are_many_and_small,
        reserved=[*reserved, *_GROUP_SUMMARY_COLUMNS],
    )
    return replace(found, warnings=_losses(trials) + found.warnings + _label_warnings(groups))


def check_groups(trials: Trials, by: list[str]) -> None:
    """Refuse conditions that would make too many groups."""
    if by:
        check_n_groups(trials.table.groupby(by, sort=False, observed=True).ngroups, by)


def check_n_groups(n_groups: int, by: Sequence[str]) -> None:
    """Refuse too many groups, however they are made."""
    if n_groups > MOST_GROUPS:
        raise InputError(
            f"Dividing by {listing(by)} makes {n_groups:,} groups, and at most {MOST_GROUPS:,} are allowed. "
            "Check that these are labels and no measurements, or analyse a part at a time."
        )


def split_trials(trials: Trials, by: list[str], *, keep_empty: bool = True) -> Groups[Trials]:
    """Divide trials, and the record of their dropped ones, by the labels in these conditions.

    With ``keep_empty``, a group that has lost every trial is still analysed, so that the tables show it,
    unless the user left that group out.
    """
    check_groups(trials, by)
    conditions = trials.table[by]
    if len(trials.dropped):
        conditions = pd.concat([conditions, trials.dropped.reindex(columns=by)], ignore_index=True)

    unwanted = [excluded(name) for name in by]
    by_choice = [excluded(name) for name in trials.excluded_by if name != trials.source.get("response")]
    positions = {}
    reasons = {}
    for key, rows in split_table(conditions, by):
        kept = rows[rows < len(trials)]
        gone = rows[rows >= len(trials)] - len(trials)
        reasons[key] = trials.dropped.index[gone]
        left_out = reasons[key].isin(unwanted).any() or reasons[key].isin(by_choice).all()
        if len(kept) or (keep_empty and None not in key and not left_out):
            positions[key] = (kept, gone)

    def own_trials(kept: Ints, gone: Ints) -> Trials:
        own = trials.take(kept if len(kept) < len(trials) else slice(None))  # a slice copies nothing
        own.dropped = trials.dropped.iloc[gone]
        return own

    return Groups(by, list(positions), (own_trials(*each) for each in positions.values()), reasons)


def run_groups(
    groups: Groups[Item],
    analyse: Callable[[Item, Jobs], Found],
    jobs: Jobs,
    *,
    on_failure: OnFailure | None = None,
    in_turn: bool = False,
    in_processes: bool = False,
    reserved: Sequence[str] = (),
    description: str = "Analysing",
) -> tuple[Findings, dict[GroupKey, Found]]:
    """Call ``analyse(item, jobs)`` for each group, and gather what they found.

    Parameters
    ----------
    groups : Groups
    analyse : callable
        It returns `Findings`, or a subclass that holds more, such as a fit or maps.
    jobs : int or None
        The workers share out the groups. A lone group's analysis is given them all.
    on_failure : OnFailure, optional
        With it, a group whose analysis raises `NotMeasurableError` or `InputError` gets a status and a
        warning, and stops no other. That all should fail is still an error.
    in_turn : bool
        Analyse one group at a time, and give each analysis all the workers.
    in_processes : bool
        As for `run_each`.
    reserved : sequence of str
        The columns of tables that the caller will add. A group column with one of these names, or with that
        of a table's own column, is renamed ``by_<name>``.
    description : str
        For the progress bar.

    Returns
    -------
    found : Findings
        The tables stacked under the groups' labels, the arrays stacked along a new first axis, and the
        warnings, each with its group's name.
    each : dict
        What ``analyse`` returned for each group that did not fail, for any step over all the groups.

    Examples
    --------
    >>> groups = Groups.of(["subject"], {("S1",): [1, 2], ("S2",): [5]})
    >>> count = lambda values, jobs: Findings({"sizes": pd.DataFrame({"n": [len(values)]})})
    >>> found, each = run_groups(groups, count, 1)
    >>> found.tables["sizes"].values.tolist()
    [['S1', 2], ['S2', 1]]
    """
    alone = len(groups.keys) == 1
    caught: tuple[type[Exception], ...] = ()
    if on_failure is not None:
        caught = (NotMeasurableError,) if alone else (NotMeasurableError, InputError)
    work = partial(_attempt, analyse, jobs if alone or in_turn else 1, caught)
    outcomes = run_each(
        work,
        groups.items,
        total=len(groups.keys),
        jobs=1 if in_turn else jobs,
        description=description,
        in_processes=in_processes,
    )

    succeeded: dict[GroupKey, Found] = {}
    every: dict[GroupKey, Findings] = {}
    for key, outcome in zip(groups.keys, outcomes, strict=True):
        if isinstance(outcome, Reason):
            assert on_failure is not None
            every[key] = _failure(outcome, on_failure)
        else:
            every[key] = succeeded[key] = outcome
    if on_failure is not None and not succeeded:
        raise InputError(f"Nothing could be {on_failure.verb}: {outcomes[0]}.")
    return _gathered(groups, every, reserved), succeeded


def _attempt(
    analyse: Callable[[Any, Jobs], Found], jobs: Jobs, caught: tuple[type[Exception], ...], item: Any
) -> Found | Reason:
    try:
        return analyse(item() if callable(item) else item, jobs)
    except caught as error:
        if isinstance(error, NotMeasurableError):
            return error.reason
        return Reason(str(error).rstrip("."))


def _failure(reason: Reason, on_failure: OnFailure) -> Findings:
    warning = NotMeasurableWarning(f"Not {on_failure.verb}: {reason}.")
    return Findings({on_failure.table: pd.DataFrame({"status": [reason]})}, [warning])


def _gathered(groups: Groups[Any], each: Mapping[GroupKey, Findings], reserved: Sequence[str]) -> Findings:
    """The groups' findings as one."""
    parts: dict[str, dict[GroupKey, pd.DataFrame]] = {}  # by the table's name, and then by group
    for key, found in each.items():
        for name, table in found.tables.items():
            parts.setdefault(name, {})[key] = table
    if groups.dropped:
        # A group's own count is the fuller, since its analysis may have dropped more.
        counted = parts.get("dropped", {})
        parts["dropped"] = {
            key: counted[key] if key in counted else dropped_table(reasons)
            for key, reasons in groups.dropped.items()
        }

    taken = {column for part in parts.values() for table in part.values() for column in table.columns}
    by = [f"by_{name}" if name in taken or name in reserved else name for name in groups.by]
    tables = {}
    for name, part in parts.items():
        own_tables = list(part.values())
        table = stacked(by, list(part), own_tables)
        if list(own_tables[0].columns) == ["status"]:  # the first group failed, and so put its column first
            table["status"] = table.pop("status")
        tables[name] = table

    warnings = [
        warning.about(group_name(groups.by, key)) for key, found in each.items() for warning in found.warnings
    ]
    return Findings(tables, warnings, by, _stacked_arrays(list(each.values())))


def _stacked_arrays(each: list[Findings]) -> dict[str, Floats]:
    """Arrays of shape (n_groups, ...). A group that lacks one has NaN there."""
    shapes = {name: np.shape(array) for found in each for name, array in found.arrays.items()}
    return {
        name: np.array([found.arrays.get(name, np.broadcast_to(np.nan, shape)) for found in each])
        for name, shape in shapes.items()
    }


def _label_warnings(groups: Groups[Any]) -> list[IdealObserverWarning]:
    """A warning for each group whose label is a usual way to write a missing value."""
    warnings = []
    for position, name in enumerate(groups.by):
        for label in sorted(_LOOKS_MISSING & {key[position] for key in groups.keys}):
            text = f"`{label}` in `{name}` is taken as a group. If it means missing, empty those cells."
            warnings.append(IdealObserverWarning(text))
    return warnings


def _losses(trials: Trials) -> list[IdealObserverWarning]:
    """A warning when many trials were lost that the user did not ask to leave out."""
    lost = trials.lost
    if len(lost) <= _NOTABLE_LOSS * (len(lost) + len(trials)):
        return []
    commonest = str(lost.value_counts().index[0])
    text = f"{len(lost):,} of {len(lost) + len(trials):,} trials were dropped, most for: {commonest}."
    if commonest == MISSING_FEATURE and trials.count is None:
        count = option("count")
        text += f" If empty cells are samples that were not shown, name each trial's count with {count}."
    return [IdealObserverWarning(text)]
