"""Coherence thresholds against the number of dots."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import pandas as pd

from idealobserver.behaviour.thresholds.observers.analysis import ThresholdSearch
from idealobserver.behaviour.thresholds.observers.efficiency import efficiency
from idealobserver.behaviour.thresholds.summary import threshold_name, threshold_text
from idealobserver.core.errors import IdealObserverWarning, InputError
from idealobserver.core.findings import Findings
from idealobserver.core.group_tables import group_lines
from idealobserver.core.grouping import Groups, run_groups
from idealobserver.core.options import option
from idealobserver.core.parallel import Jobs
from idealobserver.core.result import Result
from idealobserver.core.seeds import child_seed
from idealobserver.core.trials import Observer
from idealobserver.core.wording import span
from idealobserver.dots.ideal.bayes import BayesObserver
from idealobserver.dots.random_dots import RandomDots

_BY = ["observer", "n_dots"]
# A threshold that was extrapolated may pass a coherence of 1. One above this is taken for a percentage.
_MOST_PROPORTION = 1.5


def threshold(
    dots: RandomDots,
    observers: Observer | Mapping[str, Observer] | None = None,
    *,
    n_dots: int | Sequence[int] | None = None,
    criterion: float = 0.75,
    n_trials: int = 4000,
    exact: bool = True,
    beside: Result | None = None,
    seed: int = 0,
    jobs: Jobs = None,
) -> Result:
    """Find each observer's coherence threshold at each number of dots.

    Parameters
    ----------
    dots : RandomDots
        The stimulus, apart from its coherence.
    observers : Observer, or mapping of name to Observer, optional
        By default the Bayesian ideal observer.
    n_dots : int or sequence of int, optional
        By default the stimulus's own.
    criterion, n_trials, exact
        As in `observer_threshold`.
    beside : Result, optional
        People's thresholds from `ido.threshold`, with coherence as a proportion and, for several numbers of
        dots, ``n_dots`` among its groups. They are drawn too, with their efficiency against each observer.
    seed, jobs : int

    Returns
    -------
    Result
        With the tables ``thresholds`` and ``levels``. ``beside`` adds ``recorded`` and ``efficiency``.

    Examples
    --------
    >>> found = threshold(RandomDots(positions=10_000), n_dots=[100, 500])
    >>> found.tables["thresholds"]["threshold"].round(6).tolist()
    [0.009625, 0.009996]
    """
    if not isinstance(dots, RandomDots) or dots.task == "report":
        raise InputError("Give a `RandomDots` whose task has right answers: `2afc`, `yes-no` or `direction`.")
    named = _named(observers)
    sizes = sorted(set(np.atleast_1d(dots.n_dots if n_dots is None else n_dots).tolist()))
    stimuli = [replace(dots, n_dots=size) for size in sizes]
    if not named or not stimuli:
        raise InputError("Give at least one observer and one number of dots.")
    chance = 1 / len(dots.directions) if dots.task == "direction" else 0.5
    if criterion <= chance:
        raise InputError(
            f"{option('criterion')} is {criterion}, which guessing reaches. Give an accuracy above "
            f"{chance:.3g}."
        )
    search = ThresholdSearch((0.0, 1.0), criterion, n_trials, exact)
    recorded = None if beside is None else _recorded(beside, sizes, criterion)

    def find(item: tuple[Observer, RandomDots], jobs: Jobs) -> Findings:
        observer, stimulus = item
        # The seed does not depend on the observer, so that adding one changes no other's threshold.
        return search.run(stimulus.at, observer, child_seed(seed, f"{stimulus.n_dots} dots"), jobs)

    plan = {(name, each.n_dots): (named[name], each) for name in sorted(named) for each in stimuli}
    found, _ = run_groups(Groups.of(_BY, plan), find, jobs, description="Thresholds")
    found.warnings.extend(_not_ideal_warnings(named, stimuli[-1]))
    varied = ("n_dots", "coherence")
    settings = {
        "stimulus": {name: value for name, value in asdict(dots).items() if name not in varied},
        "observers": {name: repr(observer) for name, observer in named.items()},
        "descriptions": [dots.describe()],
        "by": _BY,
        "level": "coherence",
        "levels": search.levels,
        "chance": chance,
        "criterion": criterion,
    }
    summary = _summary(found.tables["thresholds"], settings)
    result = Result(
        "dots_threshold", summary, found.tables, warnings=found.warn(), settings=settings, seed=seed
    )
    return result if recorded is None else _with_efficiencies(result, recorded)


def _named(observers: Observer | Mapping[str, Observer] | None) -> dict[str, Observer]:
    if observers is None:
        return {"bayes": BayesObserver()}
    named = dict(observers) if isinstance(observers, Mapping) else {type(observers).__name__: observers}
    if any(isinstance(observer, type) for observer in named.values()):
        raise InputError("Give observers, not their classes, as in `BayesObserver()`.")
    return named


def _not_ideal_warnings(observers: Mapping[str, Observer], dots: RandomDots) -> list[IdealObserverWarning]:
    """A warning for each observer that could be ideal, and says that here it is not."""
    warnings = []
    for name, observer in observers.items():
        fault = observer.why_not_ideal(dots) if hasattr(observer, "why_not_ideal") else None
        if fault:
            warnings.append(IdealObserverWarning(f"`{name}` is not ideal for this stimulus: {fault}."))
    return warnings


def _recorded(beside: Result, sizes: list[int], criterion: float) -> Result:
    """People's thresholds, each with its number of dots."""
    efficiency(beside, 1.0)  # refuses a result that holds no thresholds
    table = beside.tables["thresholds"]
    if beside.settings["criterion"] != criterion or (table["threshold"] > _MOST_PROPORTION).any():
        raise InputError(
            f"The recorded thresholds need the criterion {criterion:g}, and coherence as a proportion."
        )
    if "n_dots" in beside.settings["by"]:
        table = table.assign(n_dots=pd.to_numeric(table["n_dots"], errors="coerce"))
    elif len(sizes) == 1:
        table = table.assign(n_dots=sizes[0])
    else:
        raise InputError(
            f"The recorded thresholds have no `n_dots`. Fit them with {option('by', 'n_dots')}, a column of "
            "that name."
        )
    return replace(beside, tables={"thresholds": table})


def _with_efficiencies(result: Result, recorded: Result) -> Result:
    """Add people's thresholds, and their efficiency against each observer."""
    efficiencies = efficiency(recorded, result)
    measured = efficiencies.dropna(subset="efficiency").groupby("reference_observer")["efficiency"]
    lines = [
        f"Against `{name}`, the recorded thresholds have an efficiency of {span(100 * values, '.2g')}%."
        for name, values in measured
    ]
    finding, *details = result.summary.splitlines()
    tables = {**result.tables, "recorded": recorded.tables["thresholds"], "efficiency": efficiencies}
    return replace(result, summary="\n".join([finding, *lines, *details]), tables=tables)


def _summary(thresholds: pd.DataFrame, settings: Mapping[str, Any]) -> str:
    """Each observer's range of thresholds, then the stimulus and a line for each threshold."""
    clauses = [
        f"{_range_text(rows['threshold'])} for `{observer}`"
        for observer, rows in thresholds.groupby("observer", sort=False)
    ]
    sizes = span(thresholds["n_dots"], ",")
    finding = f"With {sizes} dots, the {threshold_name(settings)} of coherence was {', and '.join(clauses)}."
    return "\n".join([finding, *settings["descriptions"], "", *group_lines(thresholds, _BY, threshold_text)])


def _range_text(thresholds: "pd.Series[float]") -> str:
    measured = thresholds.dropna()
    if measured.empty:
        return "not measurable"
    text = span(measured, ".3g")
    if len(measured) < len(thresholds):
        text += f" (not measurable for {len(thresholds) - len(measured)} of {len(thresholds)})"
    return text
