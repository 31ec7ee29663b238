"""Trials, and what the package asks of an ensemble that samples them and of an observer who responds."""

from collections.abc import Mapping, Sequence
from copy import copy
from math import prod
from typing import Any, Protocol, Self, runtime_checkable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from idealobserver.core.arrays import Bools, Floats, Ints, Labels, blocks, weighed
from idealobserver.core.columns import find_column, matching
from idealobserver.core.errors import InputError
from idealobserver.core.labels import Coded, encode
from idealobserver.core.options import option
from idealobserver.core.padding import absent_samples
from idealobserver.core.timeline import Context, Timeline
from idealobserver.core.wording import listing

# Why trials are dropped. Users' scripts select rows of `dropped` by these texts, so they never change, and
# are the same in Python as on the command line.
MISSING_FEATURE = "empty or infinite feature"
NO_SAMPLES = "no samples"
WRONG_COUNT = "samples contradict the count"


def empty_cell(role: str) -> str:
    """The reason for dropping a trial whose cell in this role or condition is empty."""
    return f"empty {role}"


def excluded(column: str) -> str:
    """The reason for dropping a trial that the user left out by this column or expression."""
    return f"excluded by --where {column}"


# Features are searched for missing values this many at a time, so that no mask is as large as a set of scans.
_VALUES_AT_ONCE = 2**22


class Trials:
    """A table of trials with an aligned array of features.

    Parameters
    ----------
    features : array or DataFrame, shape (n_trials, n_features)
        What the stimulus offered. Images or movies, of shape (n_trials, ...), are kept flat.
    state, response : array, shape (n_trials,), optional
        What was true, and what the observer said. Labels are numbers or text.
    groups : array, shape (n_trials,), optional
        Marks trials that must stay together when resampled, such as those of one run.
    versus : array, same shape as ``features``, optional
        The other interval of a two-interval task. The positive label then stands for the
        ``features`` interval.
    count : array, shape (n_trials,), optional
        The number of samples shown on each trial. With it, NaN or zeros that pad the shorter
        trials are samples that were not shown.
    level : array, shape (n_trials,), optional
        The signal's strength, where it varied. Efficiencies then do not count that variation as noise.
    names : sequence of str, optional
        The features' names. By default a DataFrame's columns, or ``x1``, ``x2`` and so on.
    table : DataFrame or dict of columns, optional
        Conditions, one row per trial. ``by`` refers to its columns.
    positive : label, optional
        The response that positive weights favour. By default the later of the two in sort order.
    ideal : Observer, optional
        The ideal observer for these stimuli, where it is known.

    Attributes
    ----------
    feature_shape : tuple of int
        The shape of one stimulus.
    shown : bool array or None
        Which features were shown, where some were not. Those hold 0 in ``features``.
    dropped : DataFrame
        The conditions of every trial left out so far, indexed by the reason.
    excluded_by : tuple of str
        The columns and expressions by which the user asked to leave out some of those.
    notes : tuple of str
        Guesses that were made in reading the trials.
    source : dict
        The files and columns that they came from.

    See Also
    --------
    read_trials : Read trials from a table or a file.
    simulate : Make trials with a model observer.

    Examples
    --------
    >>> Trials([[0.2, 1.0], [-0.4, 0.3]], state=["b", "a"], response=["b", "b"])
    <Trials: 2 trials, 2 features, with state and response>
    """

    # The arrays with one row per trial. A kind of trials that holds whole stimuli adds its own.
    per_trial: tuple[str, ...] = (
        "features",
        "versus",
        "shown",
        "count",
        "state",
        "response",
        "groups",
        "level",
        "timeline",
        "context",
    )
    timeline: Timeline | None = None  # once any trial has been dropped
    context: Context | None = None  # within an analysis
    columns_read: tuple[str, ...] = ()  # all those of the table that they were read from
    grouping: tuple[str, ...] = ()  # within an analysis, the names that it was given for `by` and the like
    # For each role that `with_codes` has encoded: the array that it held then, and its codes.
    _codes: Mapping[str, tuple[Labels, Coded]] = {}

    def __init__(
        self,
        features: ArrayLike | pd.DataFrame,
        *,
        state: ArrayLike | None = None,
        response: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        versus: ArrayLike | pd.DataFrame | None = None,
        count: ArrayLike | None = None,
        level: ArrayLike | None = None,
        names: Sequence[str] | None = None,
        table: pd.DataFrame | dict[str, Any] | None = None,
        positive: object = None,
        ideal: "Observer | None" = None,
    ) -> None:
        _check_aligned(features, versus, state, response, groups, count, level, table)
        self._hold(features, _in_same_order(versus, features), names)
        n_trials = len(self.features)
        self.state = _column(state, "state", n_trials)
        self.response = _column(response, "response", n_trials)
        self.groups = _column(groups, "groups", n_trials)
        self.level = _column(level, "level", n_trials)
        self.table = _conditions(table, n_trials)
        self.count: Floats | None = None
        self.shown: Bools | None = None
        if count is not None:
            self.count = _numbers(_column(count, "count", n_trials), "count")[:, 0]
            self._mark_absent_samples(self.count)
        self.positive = positive
        self.ideal = ideal
        self.dropped = self.table.iloc[:0]
        self.excluded_by: tuple[str, ...] = ()
        self.notes: tuple[str, ...] = ()
        self.source: dict[str, Any] = {}

    def __len__(self) -> int:
        return len(self.features)

    def __repr__(self) -> str:
        held = [role for role in ("state", "response", "versus", "count") if getattr(self, role) is not None]
        size = f"{len(self):,} trials, {len(self.names):,} features"
        if not held:
            return f"<Trials: {size}>"
        return f"<Trials: {size}, with {listing(held, quote='')}>"

    @property
    def evidence(self) -> Floats:
        """What weights apply to: the features, less the other interval's where there are two."""
        features = self.features.astype(float, copy=False)
        return features if self.versus is None else features - self.versus

    @property
    def intervals(self) -> list[Floats]:
        """The features, then the other interval's if there is one."""
        return [self.features] if self.versus is None else [self.features, self.versus]

    @property
    def lost(self) -> "pd.Index[str]":
        """The reason for each dropped trial that the user did not ask to leave out."""
        reasons = self.dropped.index.astype(str)
        return reasons[~reasons.isin([excluded(column) for column in self.excluded_by])]

    def weighed(self, weights: Floats) -> Floats:
        """The evidence times these weights, without a copy of it."""
        return weighed(self.intervals, weights)

    @property
    def group_codes(self) -> Ints | None:
        """The groups, numbered from 0."""
        return None if self.groups is None else self.coded("groups").codes

    def coded(self, role: str) -> Coded:
        """The ``state``, ``response``, ``groups`` or ``level`` as codes, with their labels in sort order."""
        values = getattr(self, role)
        if role in self._codes:
            encoded_from, coded = self._codes[role]
            if encoded_from is values:
                return coded
        return encode(values)

    def with_codes(self) -> Self:
        """The same trials, which remember the codes of their labels, as does every part taken from them.

        An analysis makes this copy on entry, so the user's own trials stay free to be edited in place.
        """
        encoded = copy(self)
        roles = [role for role in ("state", "response", "groups") if getattr(self, role) is not None]
        encoded._codes = {role: (getattr(self, role), self.coded(role)) for role in roles}
        return encoded

    def condition(self, name: str, given_as: str) -> str:
        """The column of ``table`` that a name means. ``given_as`` is the option that gave the name."""
        conditions = list(map(str, self.table.columns))
        if matching(name, conditions) or not self.columns_read:
            return find_column(name, conditions, table="the table of conditions", given_as=given_as)
        columns = list(dict.fromkeys([*self.columns_read, *conditions]))
        column = find_column(name, columns, table="the table", given_as=given_as)
        raise InputError(
            f"`{column}` already has another role, as a feature. Leave it out of those, or name another "
            f"column with {option(given_as)}."
        )

    def with_response(self, response: ArrayLike) -> Self:
        """The same trials, answered anew."""
        answered = copy(self)
        answered.response = _column(response, "response", len(self))
        if "response" in self.source:
            answered.table = self.table.assign(**{self.source["response"]: answered.response})
        return answered

    def with_features(self, features: ArrayLike, versus: ArrayLike | None = None) -> Self:
        """The same trials, with other stimuli."""
        other = copy(self)
        other._hold(features, versus, None)
        return other

    def shaped(self, shape: Sequence[int] | None) -> Self:
        """The same trials, whose flat features fill stimuli of this shape, row by row."""
        if shape is None or tuple(shape) == self.feature_shape:
            return self
        is_flat = len(self.feature_shape) == 1
        fills = 1 <= len(shape) <= 3 and min(shape) >= 1 and prod(shape) == len(self.names)
        if not (is_flat and fills):
            raise InputError(
                f"A stimulus has shape {self.feature_shape}, and cannot be given the shape {tuple(shape)}. "
                f"Check {option('shape')}. Centres of bubbles need {option('bubble_sigma')}."
            )
        other = copy(self)
        other.feature_shape = tuple(shape)
        return other

    def take(self, rows: Bools | Ints | slice) -> Self:
        """The trials at these indices, or where this mask is true. The others are not counted as dropped."""
        taken = copy(self)
        for role in self.per_trial:
            values = getattr(self, role)
            if values is not None:
                setattr(taken, role, values[rows])
        taken._codes = {
            role: (getattr(taken, role), coded.of_rows(rows))
            for role, (values, coded) in self._codes.items()
            if values is getattr(self, role)
        }
        taken.table = self.table.iloc[rows].reset_index(drop=True)
        return taken

    def drop(self, unwanted: Bools, reason: str) -> Self:
        """Leave out the marked trials, and count them under this reason."""
        if not unwanted.any():
            return self
        kept = self.take(~unwanted)
        if self.timeline is None and self.context is None:
            kept.timeline = Timeline(self.table, self.response, self.state, np.flatnonzero(~unwanted))
        gone = self.table[unwanted].set_axis(pd.Index([reason] * int(unwanted.sum())))
        kept.dropped = pd.concat([self.dropped, gone]) if len(self.dropped) else gone
        return kept

    def exclude(self, unwanted: Bools, column: str) -> Self:
        """Drop the trials that the user asked to leave out, by their values in this column."""
        kept = copy(self.drop(unwanted, excluded(column)))
        kept.excluded_by = (*self.excluded_by, column)
        return kept

    def complete(self, *, labelled: bool = False) -> Self:
        """Drop, and count, the trials that lack a feature or, if not known to be ``labelled``, a label."""
        kept = self
        labels = () if labelled else ("response", "state")
        for role in (*labels, "groups", "level", "count"):
            values = getattr(kept, role)
            if values is not None:
                kept = kept.drop(pd.isna(values), empty_cell(role))
        if kept.count is not None:
            kept = kept.drop(kept.count == 0, NO_SAMPLES)
            kept = kept.drop(np.asarray(kept.count) < 0, WRONG_COUNT)
        for role in ("features", "versus"):
            values = getattr(kept, role)
            if values is not None:
                kept = kept.drop(~_finite_rows(values), MISSING_FEATURE)
        return kept

    def _hold(self, features: Any, versus: Any, names: Sequence[str] | None) -> None:
        """Keep the stimuli flat, with their shape and their features' names."""
        given = _numbers(features, "features")
        self.feature_shape: tuple[int, ...] = given.shape[1:]
        n_features = prod(self.feature_shape)
        self.features = given.reshape(len(given), n_features)
        self.versus: Floats | None = None
        if versus is not None:
            other = _numbers(versus, "versus")
            if other.shape != given.shape:
                raise InputError(
                    f"`features` has shape {given.shape} and `versus` has {other.shape}. "
                    "Give the same features, in the same order, for both intervals."
                )
            self.versus = other.reshape(self.features.shape)
        if names is None:
            names = getattr(features, "columns", [f"x{index + 1}" for index in range(n_features)])
        self.names = tuple(str(name) for name in names)
        if len(self.names) != n_features or len(set(self.names)) != n_features:
            raise InputError(f"The names {listing(self.names)} must name {n_features} features once each.")

    def _mark_absent_samples(self, count: Floats) -> None:
        absent, contradictory = absent_samples(self.features, count)
        self.count = np.where(contradictory, -1.0, count)  # `complete` drops a negative count
        if absent.any():
            self.shown = ~absent
            self.features = np.where(absent, 0.0, self.features)
            if self.versus is not None:
                self.versus = np.where(absent, 0.0, self.versus)


@runtime_checkable
class Observer(Protocol):
    """Anything that responds to trials: an ideal observer, a model or a fitted person.

    To write your own, give any class a ``respond`` method. It need not inherit from this one. If it can work
    out its own proportion correct, it may also have ``accuracy(ensemble)``, which returns that or None.

    See Also
    --------
    LinearObserver : A ready-made observer.
    simulate : Let an observer respond to a task.

    Examples
    --------
    >>> import idealobserver as ido
    >>> class FirstCueOnly:
    ...     def respond(self, trials, *, seed=0):
    ...         return (trials.features[:, 0] > 0).astype(int)
    >>> ido.simulate(ido.cues.GaussianTask([1.0, 1.0]), FirstCueOnly(), n_trials=100)
    <Trials: 100 trials, 2 features, with state and response>
    """

    def respond(self, trials: Trials, *, seed: int = 0) -> ArrayLike:
        """Give one response per trial. The same seed gives the same responses."""
        ...


@runtime_checkable
class Ensemble(Protocol):
    """Anything that makes trials: a task, with the distribution of its stimuli.

    To write your own, give any class a ``sample`` method. It need not inherit from this one. If it knows its
    ideal observer, it passes that to `Trials` as ``ideal``. If it can work out an observer's proportion
    correct, it may also have ``accuracy(observer)``, which returns that or None.

    See Also
    --------
    idealobserver.cues.GaussianTask : A ready-made ensemble.
    simulate : Let an observer respond to its trials.

    Examples
    --------
    >>> import numpy as np, idealobserver as ido
    >>> class SignalInNoise:
    ...     def sample(self, n_trials, *, seed=0):
    ...         rng = np.random.default_rng(seed)
    ...         state = rng.integers(2, size=n_trials)
    ...         return ido.Trials(state[:, None] + rng.normal(size=(n_trials, 1)), state=state)
    >>> len(ido.simulate(SignalInNoise(), ido.LinearObserver([1.0], bias=-0.5), n_trials=100))
    100
    """

    def sample(self, n_trials: int, *, seed: int = 0) -> Trials:
        """Draw stimuli with their true states. The same seed gives the same trials."""
        ...


def _check_aligned(*parts: object) -> None:
    """Refuse pandas objects that hold the same trials in different orders: rows are matched by position."""
    indices = [part.index for part in parts if isinstance(part, pd.DataFrame | pd.Series)]
    for index in indices[1:]:
        if not index.equals(indices[0]) and len(index) == len(indices[0]) and index.isin(indices[0]).all():
            raise InputError(
                "The columns list the same trials in different orders. Sort them by their index."
            )


def _in_same_order(versus: Any, features: Any) -> Any:
    """The other interval's columns in the order of the features', if both have the same names."""
    both_named = isinstance(features, pd.DataFrame) and isinstance(versus, pd.DataFrame)
    if both_named and set(versus.columns) == set(features.columns):
        return versus[features.columns]
    return versus


def _conditions(table: pd.DataFrame | dict[str, Any] | None, n_trials: int) -> pd.DataFrame:
    conditions = pd.DataFrame(index=range(n_trials)) if table is None else pd.DataFrame(table)
    if len(conditions) != n_trials:
        raise InputError(f"`table` has {len(conditions)} rows for {n_trials} trials. Give one per trial.")
    return conditions.reset_index(drop=True)


def _finite_rows(values: Floats) -> Bools:
    finite = np.ones(len(values), dtype=bool)
    for rows in blocks(len(values), _VALUES_AT_ONCE // values.shape[1]):
        finite[rows] = np.isfinite(values[rows]).all(axis=1)
    return finite


def _float_type(values: Any) -> type:
    """Scans and images can be gigabytes, so those that single precision holds exactly are kept in it."""
    if not isinstance(values, np.ndarray):
        return float
    is_shallow_image = values.ndim > 2 and values.itemsize < 4
    return np.float32 if values.dtype == np.float32 or is_shallow_image else float


def _numbers(values: Any, role: str) -> Floats:
    """An array of shape (n_trials, ...), with one to three more axes."""
    try:
        if isinstance(values, pd.DataFrame | pd.Series):
            matrix = values.to_numpy(float, na_value=np.nan)
        else:
            matrix = np.asarray(values, dtype=_float_type(values))
    except (TypeError, ValueError) as error:
        raise InputError(f"`{role}` must hold numbers only, in rows of one length: {error}.") from error
    if matrix.ndim == 1:
        matrix = matrix[:, None]
    if not 2 <= matrix.ndim <= 4 or not all(matrix.shape[1:]):
        raise InputError(
            f"`{role}` has shape {matrix.shape}. Give one row per trial, and features in up to three "
            "dimensions."
        )
    return matrix


def _column(values: ArrayLike | None, role: str, n_trials: int) -> Labels | None:
    if values is None:
        return None
    column = np.asarray(values)
    if column.dtype.kind == "U":  # NumPy would turn a missing label among text into "nan"
        column = np.asarray(values, dtype=object)
    if column.shape != (n_trials,):
        raise InputError(
            f"`{role}` has shape {column.shape} for {n_trials} trials. Give one value per trial."
        )
    return column
