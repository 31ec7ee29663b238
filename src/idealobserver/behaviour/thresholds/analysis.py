"""Thresholds from recorded trials."""

from collections.abc import Sequence
from copy import copy
from dataclasses import asdict
from numbers import Real
from typing import Any, Literal, get_args

from idealobserver.behaviour.coding import is_correct, response_counts, response_labels
from idealobserver.behaviour.thresholds.curves import MOST_GUESS, CurveModel, CurveName
from idealobserver.behaviour.thresholds.differences import DIFFERENCE_COLUMNS, add_differences
from idealobserver.behaviour.thresholds.fitting import Overdispersion
from idealobserver.behaviour.thresholds.reading import read_levels
from idealobserver.behaviour.thresholds.summary import threshold_summary
from idealobserver.behaviour.thresholds.tables import measure_threshold
from idealobserver.core.arrays import as_floats
from idealobserver.core.errors import InputError, check_choice, check_count
from idealobserver.core.findings import Findings
from idealobserver.core.grouping import analyse_groups, usable
from idealobserver.core.options import option
from idealobserver.core.parallel import Jobs
from idealobserver.core.result import Result
from idealobserver.core.trials import Trials
from idealobserver.io.entry import as_trials
from idealobserver.io.tables.reading import Source
from idealobserver.model.lapses import checked_rate


def threshold(
    trials: Trials | Source,
    *,
    by: str | Sequence[str] | None = None,
    chance: Literal["fit"] | float | None = None,
    criterion: Literal["midpoint"] | float | None = None,
    curve: CurveName | None = None,
    scale: Literal["log", "linear"] | None = None,
    lapse: Literal["fit"] | float = "fit",
    overdispersion: Overdispersion = "auto",
    seed: int = 0,
    jobs: Jobs = None,
    **reading: Any,
) -> Result:
    """Fit a psychometric curve, and find the level at which it reaches a criterion.

    Parameters
    ----------
    trials : Trials, DataFrame, path, pattern or list of paths
        From `read_levels`, or with a ``level`` or one feature. With states the task is a forced choice,
        which is correct where the response equals the state. Without them it is yes/no.
    by : str or sequence of str, optional
        Conditions that split the trials into groups. Levels of the last are compared, and means are taken
        over the first.
    chance : float or "fit", optional
        The guess rate: by default 0.5 for a forced choice. A yes/no curve has none, and lapses at both
        ends, except that on a log scale it is fitted.
    criterion : float or "midpoint", optional
        The height of the curve at the threshold, lapses included: by default 0.75 for a forced choice and
        0.5 for yes/no. ``"midpoint"`` is halfway between the asymptotes, as in psignifit.
    curve : {"weibull", "normal", "logistic"}, optional
        By default Weibull for a forced choice, and normal for yes/no.
    scale : {"log", "linear"}, optional
        By default log for a Weibull curve, unless a level is negative. Results are in the levels' own units.
    lapse : float or "fit"
        With a guess rate the curve ends at 1 − λ. Without one it runs from λ/2 to 1 − λ/2. At most 0.2.
    overdispersion : {"auto", "always", "never"}
        When to widen the intervals for variance beyond the binomial's. By default, where it is significant.
    seed : int
        Nothing here is random.
    jobs : int
    **reading
        With a table, the keywords of `read_levels`, such as ``level`` and ``correct``.

    Returns
    -------
    Result
        With the tables ``thresholds``, ``levels``, ``curve`` and ``dropped``; ``differences`` and ``group``
        if there are groups; and ``detection`` for yes/no trials with a level of zero as the lowest.

    Examples
    --------
    >>> import pandas as pd, idealobserver as ido
    >>> counts = pd.DataFrame({"level": [1, 2, 3, 4, 5], "right": [21, 24, 30, 37, 40], "n": 40})
    >>> result = ido.threshold(counts, level="level", correct="right", n_trials="n")
    >>> result.tables["thresholds"][["threshold", "low", "high"]].round(1)
       threshold  low  high
    0        3.0  2.4   3.5
    """
    trials = as_trials(trials, reading, reader=read_levels, analysis=threshold)
    trials, labels = _outcomes(usable(trials))
    forced = trials.state is not None
    model = _model(trials, forced, chance, curve, scale, lapse)
    criterion = _criterion(criterion, model, forced)
    check_choice("overdispersion", overdispersion, get_args(Overdispersion))
    check_count("seed", seed)
    height = None if criterion == "midpoint" else criterion
    catch_trials = not forced and trials.features.min() == 0

    def analyse(part: Trials, _: Jobs) -> Findings:
        return measure_threshold(part, model, height, overdispersion, catch_trials=catch_trials)

    found = add_differences(analyse_groups(trials, by, analyse, jobs, reserved=DIFFERENCE_COLUMNS))
    settings = {
        **trials.source,
        "level": trials.names[0],
        "notes": trials.notes,
        "by": found.by,
        "forced_choice": forced,
        **labels,
        **asdict(model),
        "criterion": criterion,
        "overdispersion": overdispersion,
    }
    summary = threshold_summary(found.tables, settings)
    return Result("threshold", summary, found.tables, warnings=found.warn(), settings=settings, seed=seed)


def _outcomes(trials: Trials) -> tuple[Trials, dict[str, Any]]:
    """Trials whose one feature is the level and whose response is 1 or 0, and the positive label."""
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
            labels["positive"] = response_labels(trials)[1]
        elif trials.positive is not None:  # one response throughout is a finding, not a fault of the table
            labels["positive"] = trials.positive
        else:
            (labels["positive"],) = sizes
        coded.response = trials.coded("response").means(labels["positive"]) * 1.0
    coded.versus = coded.count = coded.shown = None
    return coded, labels


def _model(
    trials: Trials, forced: bool, chance: Any, curve: Any, scale: str | None, lapse: Any
) -> CurveModel:
    """The curve that the options ask for, with the defaults of this task."""
    if curve is None:
        curve = "weibull" if forced else "normal"
    check_choice("curve", curve, get_args(CurveName))
    signed = trials.features.min() < 0
    if scale is None:
        scale = "log" if curve == "weibull" and not signed else "linear"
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
    return CurveModel(
        curve, scale == "log", chance, checked_rate("lapse", "fit" if lapse is None else lapse, ["fit"])
    )


def _criterion(given: Any, model: CurveModel, forced: bool) -> Any:
    """By default the usual height for this task, or the next one that lies above the guess rate."""
    lowest = model.chance if isinstance(model.chance, float) else 0
    if given is None:
        usual = (0.75, 0.875) if forced else (0.5, 0.75, 0.875)
        return next(each for each in usual if each > lowest)
    if given != "midpoint" and not (isinstance(given, Real) and lowest < float(given) < 1):
        raise InputError(
            f"{option('criterion')} is {given}. Give a proportion between {lowest:g} and 1, or `midpoint`."
        )
    return given
