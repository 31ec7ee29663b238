"""Thresholds from recorded trials."""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import asdict, replace
from functools import partial
from numbers import Real
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd

from idealobserver.behaviour.coding import is_correct, response_counts, response_labels
from idealobserver.behaviour.constraints import fit_sets
from idealobserver.behaviour.design import with_context
from idealobserver.behaviour.population.analysis import add_population
from idealobserver.behaviour.population.reading import with_participants
from idealobserver.behaviour.population.summary import with_population
from idealobserver.behaviour.responses.types import ResponseType
from idealobserver.behaviour.thresholds.checks import peaked_groups
from idealobserver.behaviour.thresholds.constraints import checked_constraints, measure_together
from idealobserver.behaviour.thresholds.curves import MOST_GUESS, CurveModel, CurveName
from idealobserver.behaviour.thresholds.differences import DIFFERENCE_COLUMNS, add_differences
from idealobserver.behaviour.thresholds.level_fit import Overdispersion
from idealobserver.behaviour.thresholds.peaks.analysis import peak_result
from idealobserver.behaviour.thresholds.population import cell_model, own_estimates
from idealobserver.behaviour.thresholds.reading import SCORED, read_levels
from idealobserver.behaviour.thresholds.summary import threshold_summary
from idealobserver.behaviour.thresholds.tables import Plan, attempted_fit, measure_threshold
from idealobserver.core.arrays import Floats, as_floats
from idealobserver.core.errors import InputError, check_choice, check_count
from idealobserver.core.findings import Findings
from idealobserver.core.group_tables import split_table
from idealobserver.core.grouping import analyse_groups, labelled, usable
from idealobserver.core.options import option
from idealobserver.core.parallel import Jobs
from idealobserver.core.result import Result
from idealobserver.core.trials import Trials
from idealobserver.core.wording import listing
from idealobserver.io.entry import as_trials
from idealobserver.io.long_files import ROWS
from idealobserver.io.tables.reading import Source
from idealobserver.io.time_outs import without_time_outs
from idealobserver.model.lapses import checked_rate


def threshold(
    trials: Trials | Source,
    *,
    by: str | Sequence[str] | None = None,
    participant: str | None = None,
    covariate: str | Sequence[str] | None = None,
    chance: Literal["fit"] | float | None = None,
    criterion: Literal["midpoint"] | float | None = None,
    curve: CurveName | Literal["peak"] | None = None,
    scale: Literal["log", "linear"] | None = None,
    lapse: Literal["fit"] | float = "fit",
    overdispersion: Overdispersion = "auto",
    block: str | None = None,
    history: int = 0,
    control: str | Sequence[str] | None = None,
    fix: Mapping[str, float] | None = None,
    common: str | Sequence[str] | None = None,
    drift: bool = False,
    seed: int = 0,
    jobs: Jobs = None,
    **reading: Any,
) -> Result:
    """Fit a psychometric curve, and find the level at which it reaches a criterion.

    The curve gives the probability of a correct (or "yes") response at each stimulus level, such as each
    contrast. The threshold is in the levels' own units, with a 95% confidence interval.

    A row's order is its time. Intervals allow for dependence between trials, and adaptive tracks such as
    staircases and QUEST are recognised and fitted as they come.

    Parameters
    ----------
    trials : Trials, DataFrame, path, pattern or list of paths
        From `read_levels`, or with a ``level`` or one feature. With states the task is a forced choice,
        which is correct where the response equals the state. Without them it is yes/no.
    by : str or sequence of str, optional
        The columns of the experiment's conditions, which may vary within or between participants. Each
        participant gets a curve in each condition. If there are no participants, group means are taken over
        the values of the first column named, and the values of the last are compared.
    participant : str, optional
        The column of participants, by default one with a usual name. ``"none"`` pools them.
    covariate : str or sequence of str, optional
        Columns with one number for each participant, such as age. Each one's effect is tested.
    chance : float or "fit", optional
        The guess rate: by default 0.5 for a forced choice. A yes/no curve has none, and lapses at both
        ends, except that on a log scale it is fitted.
    criterion : float or "midpoint", optional
        The height of the curve at the threshold, lapses included: by default 0.75 for a forced choice and
        0.5 for yes/no. ``"midpoint"`` is halfway between the asymptotes, as in psignifit.
    curve : {"weibull", "normal", "logistic", "peak"}, optional
        By default Weibull for a forced choice, and normal for yes/no. ``"peak"`` is for responses that rise
        and fall again, as judgements of simultaneity do. It gives a centre and a width, and no threshold.
    scale : {"log", "linear"}, optional
        By default log for a forced choice or a Weibull curve, unless a level is negative. Results are in the
        levels' own units.
    lapse : float or "fit"
        With a guess rate the curve ends at 1 − λ. Without one its floor and its ceiling are fitted apart,
        and a number makes them λ/2 and 1 − λ/2. At most 0.2.
    overdispersion : {"auto", "always", "never"}
        When to widen the intervals for variance beyond the binomial's. By default, where it is significant.
    block : str, optional
        The column of sessions, runs or interleaved tracks.
    history : int
        Allow for the influence of this many earlier responses or, in a forced choice, of whether they were
        correct. The curve is then reported with that influence removed.
    control : str or sequence of str, optional
        Columns whose effect on the response is to be allowed for. The curve is reported at their means over
        the groups that are compared.
    fix : mapping of name to value, optional
        Hold ``threshold``, ``slope``, ``lapse``, ``guess``, ``floor`` or ``ceiling``, and test it.
    common : str or sequence of str, optional
        Parameters, named as in ``fix``, that take one value across each participant's conditions. Whether
        they really do is tested.
    drift : bool
        Also follow the threshold over the trials, and the slope if they can show it.
    seed : int
        It is recorded in the result. Nothing here is random.
    jobs : int, optional
        The number of parallel workers, by default one. The result does not depend on it.
    **reading
        With a table, the keywords of `read_levels`, such as ``level`` and ``correct``.

    Returns
    -------
    Result
        With the tables ``thresholds``, ``levels``, ``curve`` and ``dropped``; ``differences`` and ``group``
        if there are groups, and with participants ``population``, ``participants`` and ``contrasts``;
        ``detection`` for yes/no trials with a level of zero as the lowest; and ``history``, ``controls``,
        ``comparisons`` and ``drift`` with their options.

    See Also
    --------
    read_levels : How a table's columns are given their roles.
    observer_threshold : The threshold of a model observer.
    efficiency : Compare a threshold with the ideal observer's.

    References
    ----------
    - Lu, H. Motion perception under uncertainty. Lecture slides. For the threshold as the level of 75%
      accuracy.
    - The psignifit package, for the criterion ``"midpoint"``.

    Examples
    --------
    Forty two-alternative trials at each of five levels. The observer is 75% correct at level 3:

    >>> import pandas as pd, idealobserver as ido
    >>> counts = pd.DataFrame({"level": [1, 2, 3, 4, 5], "right": [21, 24, 30, 37, 40], "n": 40})
    >>> result = ido.threshold(counts, level="level", correct="right", n_trials="n")
    >>> result.tables["thresholds"][["threshold", "low", "high"]].round(1)
       threshold  low  high
    0        3.0  2.4   3.5
    """
    trials = as_trials(
        trials,
        reading,
        reader=read_levels,
        analysis=threshold,
        by=by,
        participant=participant,
        covariate=covariate,
        block=block,
    )
    if trials.source.get(SCORED) and trials.source[ROWS] == "trials" and chance != 0:
        trials = without_time_outs(trials, trials.names[0])
    trials = usable(trials)
    if curve == "peak":
        numbers = {"chance": chance is not None, "criterion": criterion is not None, "history": history}
        _check_peak(trials, scale, **numbers, control=control, fix=fix, common=common, drift=drift)
    _check_order(trials, history=history, drift=drift)
    trials, study = with_participants(trials, by, participant, covariate)
    by = study.by
    block = block or trials.source.get("block")
    past = partial(_past, trials)
    trials, design = with_context(trials, past=past, block=block, history=history, control=control)
    trials = _with_centred_controls(usable(trials), [] if study.participant else by)
    trials, labels = _outcomes(trials)
    forced = trials.state is not None
    lapse = checked_rate("lapse", "fit" if lapse is None else lapse, ["fit"])
    check_choice("overdispersion", overdispersion, get_args(Overdispersion))
    check_count("seed", seed)
    settings = {
        **trials.source,
        "level": trials.names[0],
        "notes": trials.notes,
        **study.settings(trials),
        "forced_choice": forced,
        **labels,
        "overdispersion": overdispersion,
        **design,
    }
    if curve == "peak":
        settings |= {"curve": curve, "log": False, "lapse": lapse}
        return peak_result(trials, study, settings, seed=seed, jobs=jobs)

    model = _model(trials, forced, chance, curve, scale, lapse)
    criterion = _criterion(criterion, model, forced)
    grouped, _ = labelled(trials, by)
    peaked, in_peak = peaked_groups(grouped, study, model)
    constraints = checked_constraints(fix, common, model, forced=forced)
    plan = Plan(
        model,
        None if criterion == "midpoint" else criterion,
        overdispersion,
        constraints,
        drift=drift,
        catch_trials=not forced and trials.features.min() == 0,
        compared=bool(by),
        peaked=peaked,
    )
    sets = fit_sets(trials, by, constraints, partial(measure_together, plan=plan), jobs)

    def analyse(part: Trials, _: Jobs) -> Findings:
        return sets.of(part) or measure_threshold(part, attempted_fit(part, plan), plan)

    found = analyse_groups(
        trials, by, analyse, jobs, reserved=DIFFERENCE_COLUMNS, suits_processes=not constraints
    )
    found = sets.with_tests(found)
    between = study.between(trials)
    factors = by[1:] if study.participant else by
    within = [name for name in factors if name not in between]
    compared_index = by.index(within[-1]) if within else None
    found = add_differences(found, trials, compared_index, constraints, log=model.log)
    if by and not in_peak.all():
        thresholds = found.tables["thresholds"]
        rising = grouped.take(~in_peak) if in_peak.any() else grouped
        of_cells = partial(cell_model, plan=plan, fitted=thresholds["threshold"].count() > 0)
        differences = None
        if len(by) > 1 and "threshold" not in constraints.names:
            differences = (within or by)[-1]
        own = own_estimates(thresholds, plan)
        found = add_population(found, rising, study, own, of_cells, differences=differences)
    settings |= {
        "by": found.by,
        **asdict(model),
        "criterion": criterion,
        "fix": constraints.fixed,
        "common": constraints.common,
        "drift": drift,
    }
    summary = with_population(threshold_summary(found.tables, settings), found.tables, settings)
    return Result("threshold", summary, found.tables, warnings=found.warn(), settings=settings, seed=seed)


def _check_peak(trials: Trials, scale: str | None, **asked: Any) -> None:
    """Refuse what a peak cannot take."""
    peak = option("curve", "peak")
    if trials.state is not None:
        raise InputError(
            f"{peak} is for yes/no responses, not accuracy. Name their column with {option('response')}."
        )
    if scale not in (None, "linear"):
        raise InputError(
            f"{peak} has a linear scale. Leave out {option('scale')}, and give any logarithms as levels."
        )
    if names := [option(name) for name, value in asked.items() if value]:
        raise InputError(f"{peak} does not take {listing(names, quote='')}. Leave that out.")


def _check_order(trials: Trials, **asked: int) -> None:
    """Refuse options that need the order of the trials, where the table has lost it."""
    for name, value in asked.items():
        if value and trials.source.get(ROWS, "trials") != "trials":
            raise InputError(
                f"{option(name)} needs the order of the trials, which a table of counts does not hold. Give "
                "one row per trial."
            )


def _past(kept: Trials, whole: Trials) -> dict[str, Floats]:
    """What a later trial may remember: whether a forced choice was correct, or else the response."""
    if whole.state is not None:
        valid = pd.notna(np.asarray(whole.response)) & pd.notna(whole.state)
        return {"correct": np.where(valid, 2.0 * is_correct(whole) - 1, np.nan)}
    if len(response_counts(kept)) < 2:
        return {"response": np.ones(len(whole))}
    return ResponseType(response_labels(kept)).past(whole)


def _with_centred_controls(trials: Trials, by: str | Sequence[str] | None) -> Trials:
    """Conditions that are compared are compared at the same values of the controls: their joint means."""
    context = trials.context
    if context is None or context.controls is None:
        return trials
    grouped, columns = labelled(trials, by)
    assert grouped.context is not None
    controls = context.controls.copy()
    for _, rows in split_table(grouped.table, columns[:-1]):
        times = grouped.context.times[rows]
        controls[times] -= controls[times].mean(axis=0)
    centred = copy(trials)
    centred.context = replace(context, controls=controls)
    return centred


def _outcomes(trials: Trials) -> tuple[Trials, dict[str, Any]]:
    """Trials whose one feature is the level and whose response is 1 or 0, and the responses' labels."""
    coded = copy(trials)
    labels = {}
    if trials.level is not None:
        coded.features = as_floats(trials.level, "level")[:, None]
        coded.names = (trials.source.get("level") or "level",)
    elif len(trials.names) == 1:
        coded.features = trials.evidence
    else:
        raise InputError("These trials have several features and no `level`. Give one or the other.")
    if trials.state is not None:
        coded.response = is_correct(trials) * 1.0
    else:
        sizes = response_counts(trials)
        if len(sizes) > 1:
            labels["negative"], labels["positive"] = response_labels(trials)
        elif trials.positive is not None:  # one response throughout is a finding, not a fault of the table
            labels["positive"] = trials.positive
        else:
            (labels["positive"],) = sizes
        coded.response = trials.coded("response").means(labels["positive"]) * 1.0
        if trials.source.get(ROWS) == "counts":  # the column's name says what was counted
            labels = {"positive": trials.source["response"]}
    coded.versus = coded.count = coded.shown = None
    return coded, labels


def _model(
    trials: Trials, forced: bool, chance: Any, curve: Any, scale: str | None, lapse: Any
) -> CurveModel:
    """The curve that the options ask for, with the defaults of this task."""
    if curve is None:
        curve = "weibull" if forced else "normal"
    check_choice("curve", curve, (*get_args(CurveName), "peak"))
    signed = trials.features.min() < 0
    if scale is None:
        scale = "log" if (forced or curve == "weibull") and not signed else "linear"
    check_choice("scale", scale, ("log", "linear"))
    if scale == "log" and signed:
        raise InputError(
            f"`{trials.names[0]}` has negative levels, which have no logarithm. "
            f"Use {option('scale', 'linear')}."
        )

    if chance is None and forced:
        chance = 0.5
    elif chance is None and scale == "log":
        chance = "fit"  # false alarms, at the foot of a curve that starts from no stimulus
    if chance is not None:
        chance = checked_rate("chance", chance, ["fit"], MOST_GUESS)
    return CurveModel(curve, scale == "log", chance, lapse)


def _criterion(given: Any, model: CurveModel, forced: bool) -> Any:
    """By default the usual height for this task, or the next one that lies above the guess rate."""
    lowest = model.fixed_floor
    if given is None:
        usual = (0.75, 0.875) if forced else (0.5, 0.75, 0.875)
        return next(each for each in usual if each > lowest)
    if given != "midpoint" and not (isinstance(given, Real) and lowest < float(given) < 1):
        raise InputError(
            f"{option('criterion')} is {given}. Give a proportion between {lowest:g} and 1, or `midpoint`."
        )
    return given
