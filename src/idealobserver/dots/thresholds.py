"""Coherence thresholds against the number of dots, or any other setting of the stimulus."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from idealobserver.behaviour.thresholds.observers.analysis import ThresholdSearch
from idealobserver.behaviour.thresholds.observers.efficiency import efficiency
from idealobserver.behaviour.thresholds.summary import threshold_name, threshold_text
from idealobserver.core.errors import IdealObserverWarning, InputError
from idealobserver.core.findings import Findings
from idealobserver.core.group_tables import GroupKey, group_lines, group_name
from idealobserver.core.grouping import Groups, run_groups
from idealobserver.core.options import option
from idealobserver.core.parallel import Jobs
from idealobserver.core.result import Result
from idealobserver.core.seeds import child_seed
from idealobserver.core.trials import Observer
from idealobserver.core.wording import listing, span
from idealobserver.dots.ideal.bayes import BayesObserver
from idealobserver.dots.random_dots import RandomDots
from idealobserver.dots.sweeps import Sweep, swept

# A threshold that was extrapolated may pass a coherence of 1. One above this is taken for a percentage.
_MOST_PROPORTION = 1.5


def threshold(
    dots: RandomDots,
    observers: Observer | Mapping[str, Observer] | None = None,
    *,
    n_dots: int | Sequence[int] | None = None,
    sweep: Sweep | None = None,
    criterion: float = 0.75,
    n_trials: int = 4000,
    exact: bool = True,
    beside: Result | None = None,
    seed: int = 0,
    jobs: Jobs = None,
) -> Result:
    """Find the coherence that a model observer needs to see motion, at each number of dots.

    Coherence is the share of dots that move together, and the threshold is the coherence at which the
    observer reaches a given accuracy. A sweep varies any other setting of the stimulus as well.

    Parameters
    ----------
    dots : RandomDots
        The stimulus, apart from its coherence.
    observers : Observer, or mapping of name to Observer, optional
        By default the Bayesian ideal observer.
    n_dots : int or sequence of int, optional
        By default the stimulus's own.
    sweep : mapping of setting to values, optional
        Other keywords of `RandomDots` to vary, as in ``{"n_frames": [2, 3, 5]}``. Each becomes a column, and
        every combination is tried. A density, speed or duration that the stimulus was given is kept. The
        observers' own settings stay fixed.
    criterion : float
        The proportion correct at the threshold.
    n_trials, exact
        As in `observer_threshold`: how many trials to simulate, and whether to use a formula instead where
        the observer has one.
    beside : Result, optional
        People's thresholds from `ido.threshold`, with coherence as a proportion, and with ``n_dots`` and any
        swept setting among its groups if they vary. They are drawn too, with their ``threshold_ratio`` to
        each observer, and their efficiency against any that is ideal.
    seed : int
        The seed of everything random.
    jobs : int, optional
        The number of workers: by default 1, and -1 is one per core. The result does not depend on it.

    Returns
    -------
    Result
        With the tables ``thresholds`` and ``levels``. ``beside`` adds ``recorded`` and ``efficiency``.

    See Also
    --------
    idealobserver.threshold : A person's threshold, from recorded trials.
    BayesObserver, MatchCounter, SlowSmooth : Observers to compare.

    References
    ----------
    - Barlow and Tripathy (1997), for thresholds against the number of dots.
    - Lu, *Motion perception under uncertainty*, the slides on ideal observers.

    Examples
    --------
    The ideal observer needs about 1% coherence, whatever the number of dots:

    >>> found = threshold(RandomDots(positions=10_000), n_dots=[100, 500])
    >>> found.tables["thresholds"]["threshold"].round(6).tolist()
    [0.009625, 0.009996]
    """
    if not isinstance(dots, RandomDots):
        raise InputError("Give the stimulus as a `RandomDots`.")
    named = _named(observers)
    columns, stimuli = swept(dots, _with_n_dots(sweep or {}, n_dots))
    chance = _chance(stimuli.values())
    if criterion <= chance:
        raise InputError(
            f"{option('criterion')} is {criterion}, which guessing reaches. Give an accuracy above "
            f"{chance:.3g}."
        )
    search = ThresholdSearch((0.0, 1.0), criterion, n_trials, exact)
    recorded = None
    if beside is not None:
        recorded = _recorded(beside, pd.DataFrame(list(stimuli), columns=columns), criterion)

    def find(item: tuple[Observer, RandomDots], jobs: Jobs) -> Findings:
        observer, stimulus = item
        # The seed depends on neither the observer nor the sweep, so adding to those changes no threshold.
        return search.run(stimulus.at, observer, child_seed(seed, f"{stimulus.n_dots} dots"), jobs)

    by = ["observer", *columns]
    plan = {(name, *key): (named[name], each) for name in sorted(named) for key, each in stimuli.items()}
    found, _ = run_groups(Groups.of(by, plan), find, jobs, description="Thresholds")
    found.warnings.extend(_not_ideal_warnings(named, stimuli.values()))
    varied = (*columns, "coherence")
    settings = {
        "stimulus": {name: value for name, value in dots.settings.items() if name not in varied},
        "observers": {name: repr(observer) for name, observer in named.items()},
        "descriptions": _descriptions(columns, stimuli),
        "by": by,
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
    if not named:
        raise InputError("Give at least one observer.")
    if any(isinstance(observer, type) for observer in named.values()):
        raise InputError("Give observers, not their classes, as in `BayesObserver()`.")
    return named


def _with_n_dots(sweep: Sweep, n_dots: int | Sequence[int] | None) -> Sweep:
    """The numbers of dots are one more setting to vary."""
    if not isinstance(sweep, Mapping):
        raise InputError("`sweep` must map settings to their values, as in `{'n_frames': [2, 3, 5]}`.")
    if n_dots is None:
        return sweep
    if "n_dots" in sweep or "density" in sweep:
        raise InputError(f"{option('sweep')} already sets the number of dots. Leave out {option('n_dots')}.")
    return {"n_dots": np.atleast_1d(n_dots), **sweep}


def _chance(stimuli: Collection[RandomDots]) -> float:
    """The accuracy of guessing, which one criterion needs to be the same for all the stimuli."""
    if any(dots.task == "report" for dots in stimuli):
        raise InputError(f"Give a {option('task')} that has right answers: `2afc`, `yes-no` or `direction`.")
    chances = {1 / len(dots.directions) if dots.task == "direction" else 0.5 for dots in stimuli}
    if len(chances) > 1:
        raise InputError(
            f"{option('sweep')} changes the number of alternatives, and so what an accuracy means. Find "
            "those thresholds one at a time."
        )
    return chances.pop()


def _descriptions(columns: list[str], stimuli: Mapping[GroupKey, RandomDots]) -> list[str]:
    """The first stimulus in words, after the values of each swept setting."""
    first_key, first = next(iter(stimuli.items()))
    if len(columns) == 1:
        return [first.describe()]
    ranges = [
        f"`{name}` was {listing(dict.fromkeys(labels), quote='', most=len(labels))}"
        for name, labels in zip(columns, zip(*stimuli, strict=True), strict=True)
        if name != "n_dots"
    ]
    example = group_name(columns[1:], first_key[1:])
    return [
        f"In turn, {', and '.join(ranges)}. The observers' settings stayed fixed.",
        f"With {example}, the stimulus was as follows. {first.describe()}",
    ]


def _not_ideal_warnings(
    observers: Mapping[str, Observer], stimuli: Collection[RandomDots]
) -> list[IdealObserverWarning]:
    """A warning for each reason that an observer who could be ideal gives for not being so."""
    warnings = []
    for name, observer in observers.items():
        if not hasattr(observer, "why_not_ideal"):
            continue
        faults = dict.fromkeys(map(observer.why_not_ideal, stimuli))
        which = "this stimulus" if len(faults) == 1 else "some of these stimuli"
        for fault in filter(None, faults):
            warnings.append(IdealObserverWarning(f"`{name}` is not ideal for {which}: {fault}."))
    return warnings


def _recorded(beside: Result, conditions: pd.DataFrame, criterion: float) -> Result:
    """People's thresholds, with every column of ``conditions``, which has a row for each stimulus."""
    efficiency(beside, 1.0)  # refuses a result that holds no thresholds
    table = beside.tables["thresholds"].copy()
    if beside.settings["criterion"] != criterion or (table["threshold"] > _MOST_PROPORTION).any():
        raise InputError(
            f"The recorded thresholds need the criterion {criterion:g}, and coherence as a proportion."
        )
    for name in conditions.columns:
        if name in beside.settings["by"]:
            if pd.api.types.is_numeric_dtype(conditions[name]):
                table[name] = pd.to_numeric(table[name], errors="coerce")
        elif conditions[name].nunique() == 1:
            table[name] = conditions[name].iloc[0]
        else:
            raise InputError(
                f"The recorded thresholds have no `{name}`. Fit them with {option('by', name)}, a column of "
                "that name."
            )
    return replace(beside, tables={"thresholds": table})


def _with_efficiencies(result: Result, recorded: Result) -> Result:
    """Add people's thresholds, and how they compare with each observer's."""
    efficiencies = efficiency(recorded, result)
    lines = []
    for name, rows in efficiencies.dropna(subset="threshold_ratio").groupby("reference_observer"):
        has_efficiency = rows["efficiency"].notna()
        if has_efficiency.any():
            percents = span(100 * rows.loc[has_efficiency, "efficiency"], ".2g")
            where = "" if has_efficiency.all() else " where it is ideal"
            lines.append(
                f"Against `{name}`{where}, the recorded thresholds have an efficiency of {percents}%."
            )
        if not has_efficiency.all():
            ratios = span(rows.loc[~has_efficiency, "threshold_ratio"], ".3g")
            where = " where it is not ideal" if has_efficiency.any() else ", which is not an ideal observer"
            lines.append(f"The recorded thresholds are {ratios} times those of `{name}`{where}.")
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
    lines = group_lines(thresholds, settings["by"], threshold_text)
    return "\n".join([finding, *settings["descriptions"], "", *lines])


def _range_text(thresholds: "pd.Series[float]") -> str:
    measured = thresholds.dropna()
    if measured.empty:
        return "not measurable"
    text = span(measured, ".3g")
    if len(measured) < len(thresholds):
        text += f" (not measurable for {len(thresholds) - len(measured)} of {len(thresholds)})"
    return text
