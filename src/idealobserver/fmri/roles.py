"""The columns that give each trial its label, run, task and block."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from idealobserver.core.arrays import Bools
from idealobserver.core.columns import usual_columns
from idealobserver.core.errors import InputError, NotMeasurableError
from idealobserver.core.labels import Coded, combined, encode, matches
from idealobserver.core.options import option
from idealobserver.core.trials import Trials
from idealobserver.core.wording import listing
from idealobserver.fmri.reading.scans import Scans

# The tasks that `train` and `test` make.
_TRAIN_AND_TEST = ["train", "test"]


@dataclass(frozen=True)
class Selection:
    """The user's choice of classes, and of the columns that divide the trials."""

    classes: Sequence[Any]
    rest: Sequence[Any]
    task: str | None = None
    block: str | None = None
    within: str | None = None
    train: Mapping[str, Any] | None = None
    test: Mapping[str, Any] | None = None

    def __post_init__(self) -> None:
        for name, entries in (("train", self.train), ("test", self.test)):
            if entries is not None and not (isinstance(entries, Mapping) and entries):
                raise InputError(
                    f"{option(name)} takes columns and their values, as in {option(name, {'session': 1})}."
                )
        if self.test and not self.train:
            raise InputError(
                f"{option('test')} needs {option('train')}, to say which trials are learned from."
            )
        if self.train and self.task:
            raise InputError(
                f"Give {option('train')} or {option('task')}: each divides the trials its own way."
            )


@dataclass(frozen=True)
class Roles:
    """Every trial's labels, as codes.

    Attributes
    ----------
    block : Coded or None
        None if the blocks are still to be found.
    within_column : str or None
        Without one, ``within`` is the same for all trials.
    has_training_set : bool
        Whether the tasks are the user's training set and test set.
    """

    state: Coded
    run: Coded
    task: Coded
    within: Coded
    block: Coded | None
    within_column: str | None
    notes: tuple[str, ...]
    has_training_set: bool = False


def find_roles(trials: Trials, choice: Selection) -> Roles:
    """Scans have their own columns of blocks and perhaps of tasks. Without runs or tasks there is one."""
    task = choice.task
    block = choice.block
    if isinstance(trials, Scans):
        block = block or "block"
        task = task or trials.source.get("task")

    all_alike = Coded(np.zeros(len(trials), dtype=int), [None])
    within, within_notes = _within_column(trials, choice.within)
    run, run_notes = (all_alike, []) if trials.groups is None else _runs(trials)
    roles = Roles(
        state=trials.coded("state"),
        run=run,
        task=_column(trials, task, "task") if task else all_alike,
        within=_column(trials, within, "within") if within else all_alike,
        block=_blocks(trials, block) if block else None,
        within_column=within,
        notes=(*run_notes, *within_notes),
    )
    if choice.train:
        return _with_training_set(roles, trials, choice.train, choice.test)
    return roles


def label_code(name: object, names: list[Any], given_as: str) -> int:
    """The number of the label that the user named with the option ``given_as``."""
    found = matches(name, names)
    if len(found) != 1:
        raise NotMeasurableError(
            "no such class", f"`{name}` is not among {listing(names)}. Check {option(given_as)}"
        )
    return names.index(found[0])


def _column(trials: Trials, name: str, given_as: str) -> Coded:
    return encode(trials.table[trials.condition(name, given_as)].to_numpy())


def _blocks(trials: Trials, name: str) -> Coded:
    """With ``none``, every row is a block of its own."""
    return encode(np.arange(len(trials))) if name == "none" else _column(trials, name, "block")


def _runs(trials: Trials) -> tuple[Coded, list[str]]:
    """The runs, of which those that share a number but not a session are told apart."""
    runs = trials.coded("groups")
    for name in usual_columns("session", trials.table.columns):
        sessions = _column(trials, name, "run")
        if sessions.codes.min() < 0:  # some trials have no session
            continue
        apart = _apart(runs, sessions)
        if len(apart.labels) > len(runs.labels):
            return apart, [f"Runs of one number in different sessions (`{name}`) are different runs."]
    return runs, []


def _apart(runs: Coded, by: Coded) -> Coded:
    """The runs, divided by another column. They are named as in ``2, 1``."""
    codes = encode(np.where(runs.codes < 0, np.nan, by.codes * len(runs.labels) + runs.codes))
    pairs = [divmod(int(code), len(runs.labels)) for code in codes.labels]
    return Coded(codes.codes, [f"{by.labels[part]}, {runs.labels[run]}" for part, run in pairs])


def _within_column(trials: Trials, given: str | None) -> tuple[str | None, list[str]]:
    """The column to hold constant, and a note if it was guessed. For a response it is the stimulus's.

    A response follows the stimulus, so a region that knew only the stimulus would seem to decode it.
    """
    if given == "none":
        return None, []
    if given is not None:
        return trials.condition(given, "within"), []
    label = trials.source.get("label")
    if not usual_columns("response", [label]) or usual_columns("state", [label]):
        return None, []
    candidates = [
        name for name in usual_columns("stimulus", trials.table.columns) if trials.table[name].nunique() > 1
    ]
    if not candidates:
        return None, []
    # Every candidate must be held constant, which one of them does if it divides the trials most finely.
    finest = max(candidates, key=lambda name: trials.table[name].nunique())
    n_together = combined(len(trials), *(trials.table[name] for name in candidates)).max()
    if n_together > combined(len(trials), trials.table[finest]).max():
        raise InputError(
            f"`{label}` looks like a response, and each of {listing(candidates)} could be the stimulus that "
            f"it follows. Name the one to hold constant with {option('within')}, or give "
            f"{option('within', 'none')}."
        )
    note = (
        f"`{label}` looks like a response, so it is decoded within each `{finest}`. "
        f"{option('within', 'none')} turns that off."
    )
    return finest, [note]


def _with_training_set(
    roles: Roles, trials: Trials, train: Mapping[str, Any], test: Mapping[str, Any] | None
) -> Roles:
    """The training set as one task, and the test set as another."""
    is_trained = _matching(trials, train, "train")
    is_tested = ~is_trained if test is None else _matching(trials, test, "test")
    if (is_trained & is_tested).any():
        raise InputError(
            f"{(is_trained & is_tested).sum():,} trials match both {option('train')} and {option('test')}. "
            "Choose sets that share none."
        )
    if not is_trained.any() or not is_tested.any():
        empty = "test" if is_trained.any() else "train"
        raise NotMeasurableError(
            "no trials", f"none are left to {empty} on. Check {option('train')} and {option('test')}"
        )
    roles = replace(
        roles,
        task=Coded(np.select([is_trained, is_tested], [0, 1], -1), _TRAIN_AND_TEST),
        has_training_set=True,
    )

    trained_runs, tested_runs = (set(roles.run.codes[own]) - {-1} for own in (is_trained, is_tested))
    if len(trained_runs) == 1 and trained_runs < tested_runs:  # a localiser, whose run was numbered anew
        note = "The one training run has the number of a test run, and is taken to be another run."
        return replace(roles, run=_apart(roles.run, encode(is_tested)), notes=(*roles.notes, note))
    return roles


def _matching(trials: Trials, entries: Mapping[str, Any], given_as: str) -> Bools:
    """The trials that have one of the wanted values in every one of these columns."""
    passes = np.ones(len(trials), dtype=bool)
    for name, wanted in entries.items():
        column = _column(trials, name, given_as)
        values = np.atleast_1d(np.array(wanted, dtype=object))
        lacking = [value for value in values if not matches(value, column.labels)]
        if lacking:
            raise NotMeasurableError(
                "no such trials",
                f"`{name}` has {listing(column.labels)}, but not {listing(lacking)}. Check "
                f"{option(given_as)}",
            )
        passes &= np.any([column.means(value) for value in values], axis=0)
    return passes
