"""The options ``fix`` and ``common``: checked once, and applied to each set of conditions that is one fit."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
import pandas as pd

from idealobserver.core.columns import as_names, matching
from idealobserver.core.errors import InputError
from idealobserver.core.findings import Findings
from idealobserver.core.group_tables import split_table, stacked
from idealobserver.core.grouping import labelled
from idealobserver.core.options import option
from idealobserver.core.parallel import Jobs, run_each
from idealobserver.core.status import Reason
from idealobserver.core.trials import Trials
from idealobserver.core.wording import listing

Fitted = TypeVar("Fitted")

_ALONE = Reason("one condition only", "no other could be measured, so there is nothing to share it with")


@dataclass(frozen=True)
class Constraints:
    """The parameters that are held at a value, and those that conditions share."""

    fixed: dict[str, float]
    common: list[str]

    def __bool__(self) -> bool:
        return bool(self.fixed or self.common)

    @property
    def names(self) -> list[str]:
        """The fixed parameters, and then the common ones."""
        return [*self.fixed, *self.common]

    @staticmethod
    def checked(
        fix: Mapping[str, Any] | None,
        common: str | Sequence[str] | None,
        ranges: Mapping[str, tuple[float, float]],
    ) -> "Constraints":
        """Check the user's options. ``ranges`` holds the model's parameters, each with its bounds."""
        if not isinstance(fix or {}, Mapping):
            raise InputError(
                f"{option('fix')} takes names with values, such as {option('fix', {'lapse': 0})}."
            )
        fixed = {}
        for pattern, given in (fix or {}).items():
            for name in _parameters(str(pattern), ranges, "fix"):
                lowest, highest = ranges[name]
                value = float(pd.to_numeric(given, errors="coerce")) if np.ndim(given) == 0 else np.nan
                if not (np.isfinite(value) and lowest <= value <= highest):
                    allowed = f" from {lowest:g} to {highest:g}" if np.isfinite(lowest) else ""
                    raise InputError(
                        f"{option('fix')} gives `{name}` the value `{given}`. Give a number{allowed}."
                    )
                fixed[name] = value
        shared = [name for pattern in as_names(common) for name in _parameters(pattern, ranges, "common")]
        if both := [name for name in shared if name in fixed]:
            raise InputError(
                f"{listing(both)} is in both {option('fix')} and {option('common')}. Choose one."
            )
        return Constraints(fixed, list(dict.fromkeys(shared)))

    def among(self, n_conditions: int) -> "Constraints":
        """The constraints that apply to so many measurable conditions. One alone can share nothing."""
        return self if n_conditions > 1 else replace(self, common=[])

    def untested(self, reason: Reason = _ALONE, *, done: Collection[str] = ()) -> list[dict[str, Any]]:
        """Rows of the table ``comparisons`` for the constraints that got no test."""
        empty = {"statistic": np.nan, "df": np.nan, "p": np.nan, "status": reason}
        return [{"parameter": name, **empty} for name in self.names if name not in done]


class SetFit(NamedTuple, Generic[Fitted]):
    """What each condition of a set was fitted as, and the rows of the table ``comparisons``."""

    each: Sequence[Fitted]
    tests: list[dict[str, Any]]


@dataclass(frozen=True)
class SetFits(Generic[Fitted]):
    """The constrained fits of all groups, made before their tables are."""

    _by_times: dict[bytes, Fitted]  # groups may share some trials, but never all
    _keys: list[tuple[Any, ...]]
    _tests: list[pd.DataFrame]

    def of(self, group: Trials) -> Fitted | None:
        """One group's fit, or None without constraints."""
        if not len(group) or group.context is None:
            return None
        return self._by_times.get(group.context.times.tobytes())

    def with_tests(self, found: Findings) -> Findings:
        """Add the tests to the table ``comparisons``. A column that a test spans is empty in its row."""
        if not self._tests:
            return found
        tests = [stacked(found.by, self._keys, self._tests)]
        if "comparisons" in found.tables:
            tests.append(found.tables["comparisons"])
            tests[0] = tests[0].astype(dict.fromkeys(found.by, object))  # or a label 1 would become 1.0
        return replace(found, tables={**found.tables, "comparisons": pd.concat(tests, ignore_index=True)})


def fit_sets(
    trials: Trials,
    by: str | Sequence[str] | None,
    constraints: Constraints,
    fit_set: Callable[[Trials, list[Trials]], SetFit[Fitted]],
    jobs: Jobs,
    *,
    prepare: Callable[[Trials], Trials] = lambda trials: trials,
) -> SetFits[Fitted]:
    """Call ``fit_set(its trials, its conditions)`` for each set of groups that is one fit.

    Without a common parameter each group is a set. With one, all the groups are, or, if there are several
    ``by`` columns, those that share the first, which is the participant. ``trials`` have their context, and
    ``prepare`` is what `analyse_groups` will be given.
    """
    if not constraints:
        return SetFits({}, [], [])
    trials, by = labelled(trials, by)
    outer = by
    if constraints.common:
        outer = by[:1] if len(by) > 1 else []
    sets = [(key, trials.take(rows)) for key, rows in split_table(trials.table, outer)]
    conditions = [[prepare(own.take(rows)) for _, rows in split_table(own.table, by)] for _, own in sets]
    if constraints.common and max(map(len, conditions)) < 2:
        raise InputError(
            f"{option('common')} needs two conditions or more to share {listing(constraints.common)}, and "
            f"there is one. Name their column with {option('by')}, and check {option('where')}."
        )
    work = [(own, groups) for (_, own), groups in zip(sets, conditions, strict=True)]
    fits = run_each(lambda item: fit_set(*item), work, jobs=jobs, description="Fitting together")

    by_times = {}
    for groups, fit in zip(conditions, fits, strict=True):
        for group, own in zip(groups, fit.each, strict=True):
            assert group.context is not None
            by_times[group.context.times.tobytes()] = own
    keys = [(*key, *[None] * (len(by) - len(key))) for key, _ in sets]
    return SetFits(by_times, keys, [pd.DataFrame(fit.tests) for fit in fits])


def together(whole: Trials, conditions: Sequence[Trials]) -> tuple[Trials, list[Any]]:
    """Some conditions' trials in order of time, and the indices of each condition's trials among them."""
    assert whole.context is not None
    times = [each.context.times for each in conditions if each.context is not None]
    every = np.sort(np.concatenate(times))
    return whole.take(np.isin(whole.context.times, every)), [np.searchsorted(every, own) for own in times]


def _parameters(pattern: str, names: Collection[str], given_as: str) -> list[str]:
    found = matching(pattern, list(names))
    if not found:
        raise InputError(
            f"{option(given_as)} names `{pattern}`, which this model does not fit. Its parameters are "
            f"{listing(names, most=20)}."
        )
    return found
