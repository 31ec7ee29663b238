"""Coherence thresholds against the number of dots."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace

import numpy as np
import pandas as pd

from idealobserver.behaviour.thresholds.observers.analysis import ThresholdSearch
from idealobserver.behaviour.thresholds.observers.efficiency import efficiency
from idealobserver.behaviour.thresholds.summary import threshold_name, threshold_text
from idealobserver.core.errors import IdealObserverWarning, InputError
from idealobserver.core.findings import Findings
from idealobserver.core.group_tables import group_lines
from idealobserver.core.grouping import Groups, run_groups
from idealobserver.core.parallel import Jobs
from idealobserver.core.protocols import Observer
from idealobserver.core.result import Result
from idealobserver.core.seeds import child_seed
from idealobserver.core.wording import span
from idealobserver.dots.ideal.bayes import BayesObserver
from idealobserver.dots.random_dots import RandomDots

_BY = ["observer", "n_dots"]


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
    observers = {"bayes": BayesObserver()} if observers is None else observers
    named = dict(observers) if isinstance(observers, Mapping) else {type(observers).__name__: observers}
    sizes = sorted(set(np.atleast_1d(dots.n_dots if n_dots is None else n_dots).tolist()))
    stimuli = [replace(dots, n_dots=size) for size in sizes]
    if not named or not stimuli:
        raise InputError("Give at least one observer and one number of dots.")
    chance = 1 / len(dots.directions) if dots.task == "direction" else 0.5
    if criterion <= chance:
        raise InputError(
            f"`criterion` is {criterion}, which guessing reaches. Give an accuracy above {chance:.3g}."
        )
    search = ThresholdSearch((0.0, 1.0), criterion, n_trials, exact)
    if any(isinstance(observer, type) for observer in named.values()):
        raise InputError("Give observers, not their classes, as in `BayesObserver()`.")
    recorded = None if beside is None else _recorded(beside, sizes, criterion)
    plan = {(name, each.n_dots): (named[name], each) for name in sorted(named) for each in stimuli}

    def find(item: tuple[Observer, RandomDots], jobs: Jobs) -> Findings:
        observer, stimulus = item
        return search.run(stimulus.at, observer, child_seed(seed, f"{stimulus.n_dots} dots"), jobs)

    found, _ = run_groups(Groups.of(_BY, plan), find, jobs, description="Thresholds")
    tables = found.tables
    warnings = found.warnings
    for name, observer in named.items():
        if hasattr(observer, "why_not_ideal") and (fault := observer.why_not_ideal(stimuli[-1])):
            warnings.append(IdealObserverWarning(f"`{name}` is not ideal for this stimulus: {fault}."))
    settings = {
        "stimulus": {
            name: value for name, value in asdict(dots).items() if name not in ("n_dots", "coherence")
        },
        "observers": {name: repr(observer) for name, observer in named.items()},
        "descriptions": [dots.describe()],
        "by": _BY,
        "level": "coherence",
        "levels": search.levels,
        "chance": chance,
        "criterion": criterion,
    }
    lines = group_lines(tables["thresholds"], _BY, threshold_text)
    summary = "\n".join(
        [_finding(tables["thresholds"], threshold_name(settings)), dots.describe(), "", *lines]
    )
    result = Result(
        "dots_threshold",
        summary,
        tables,
        warnings=Findings({}, warnings).warn(),
        settings=settings,
        seed=seed,
    )
    if recorded is None:
        return result
    efficiencies = efficiency(recorded, result)
    measured = efficiencies.dropna(subset="efficiency").groupby("reference_observer")["efficiency"]
    lines = [
        f"Against `{name}`, the recorded thresholds have an efficiency of {span(100 * values, '.2g')}%."
        for name, values in measured
    ]
    finding, rest = summary.split("\n", 1)
    return replace(
        result,
        summary="\n".join([finding, *lines, rest]),
        tables={**tables, "recorded": recorded.tables["thresholds"], "efficiency": efficiencies},
    )


def _recorded(beside: Result, sizes: list[int], criterion: float) -> Result:
    """People's thresholds, each with its number of dots."""
    efficiency(beside, 1.0)  # refuses a result that holds no thresholds
    table, by = beside.tables["thresholds"], beside.settings["by"]
    if beside.settings["criterion"] != criterion or (table["threshold"] > 1.5).any():
        raise InputError(
            f"The recorded thresholds need the criterion {criterion:g}, and coherence as a proportion."
        )
    if "n_dots" not in by and len(sizes) > 1:
        raise InputError("The recorded thresholds have no `n_dots`. Fit them `--by` a column of that name.")
    table = table.assign(
        n_dots=pd.to_numeric(table["n_dots"], errors="coerce") if "n_dots" in by else sizes[0]
    )
    return replace(beside, tables={"thresholds": table})


def _finding(table: pd.DataFrame, name: str) -> str:
    clauses = []
    for observer, rows in table.groupby("observer", sort=False):
        values = rows["threshold"].dropna()
        found = span(values, ".3g") if len(values) else "not measurable"
        if 0 < len(values) < len(rows):
            found += f" (not measurable for {len(rows) - len(values)} of {len(rows)})"
        clauses.append(f"{found} for `{observer}`")
    sizes = span(table["n_dots"], ",")
    return f"With {sizes} dots, the {name} of coherence was {', and '.join(clauses)}."
