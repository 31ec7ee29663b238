"""Causal inference, fitted to each group and compared with simpler observers."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, Literal

import numpy as np
import pandas as pd

from idealobserver.behaviour.population.analysis import add_population
from idealobserver.behaviour.population.quantities import Reading
from idealobserver.behaviour.population.reading import Study
from idealobserver.behaviour.population.summary import with_population
from idealobserver.core.arrays import Floats, Ints
from idealobserver.core.errors import NotMeasurableError, unmeasured
from idealobserver.core.findings import Findings
from idealobserver.core.grouping import analyse_groups
from idealobserver.core.parallel import Jobs
from idealobserver.core.result import Result
from idealobserver.core.status import OK, Reason, Status
from idealobserver.core.trials import Trials
from idealobserver.cues.conflict import cue_values
from idealobserver.cues.inferring.bias import bias_table, conflict_bins
from idealobserver.cues.inferring.family import LOG_ODDS, LOG_PRIOR
from idealobserver.cues.inferring.fitting import GroupFits, observers
from idealobserver.cues.inferring.population import cell_model, readings
from idealobserver.cues.inferring.reading import Coding
from idealobserver.cues.inferring.summary import causal_summary
from idealobserver.model.lapses import LAPSE
from idealobserver.stats.dependence import TrialOrder
from idealobserver.stats.intervals import Z95

_FEWEST_TRIALS = 30  # with both cues: five for each parameter
_NUMBERS = ["estimate", "low", "high"]
_UNDETERMINED = Reason(
    "not determined", "every value fits these trials. Add single-cue trials or larger conflicts"
)
_UNBOUNDED = Reason(
    "unbounded", "the fit improves without end as it grows or shrinks, so it has only a limit"
)
_TRADED = Reason("confounded", "it trades against the prior's width, which these trials do not bound")
_OPEN = Reason("open interval", "these trials set a limit on one side only")


def infer_causes(
    trials: Trials,
    study: Study,
    labels: tuple[Any, ...],
    design: Mapping[str, Any],
    *,
    lapse: Literal["fit"] | float | None,
    order_of: Callable[[Trials, Ints], TrialOrder],
    seed: int,
    jobs: Jobs,
) -> Result:
    """The result of `fuse` under the causal model.

    The trials have passed `for_model`, and groups have their copies of shared ones. Responses are ±1 for
    the two ``labels``, or measurements if there are none. ``design`` holds the settings of `with_context`.
    """
    coding = Coding.of(trials, labels)
    lapse = "fit" if lapse is None else lapse
    bins = conflict_bins(np.abs(np.diff(cue_values(trials))))
    analyse = partial(_analyse, coding=coding, lapse=lapse, bins=bins, order_of=order_of)
    found = analyse_groups(trials, study.by, analyse, jobs)
    found = add_population(found, trials, study, (), partial(cell_model, coding=coding, lapse=lapse))
    assert trials.context is not None
    settings = {
        **trials.source,
        "notes": trials.notes,
        "cues": trials.names,
        "by": found.by,
        **study.settings(trials),
        **dict(zip(("negative", "positive"), labels, strict=False)),
        "model": "causal",
        "task": coding.task,
        "n_answers": len(coding.answers),
        "lapse": lapse,
        **design,
        "n_trials": len(np.unique(trials.context.times[trials.table[study.by].notna().all(axis=1)])),
    }
    summary = with_population(causal_summary(found.tables, settings), found.tables, settings)
    return Result("causal", summary, found.tables, warnings=found.warn(4), settings=settings, seed=seed)


def _analyse(
    trials: Trials,
    _: Jobs,
    *,
    coding: Coding,
    lapse: Literal["fit"] | float,
    bins: Floats,
    order_of: Callable[[Trials, Ints], TrialOrder],
) -> Findings:
    """One group's tables. Where it has no fit, their rows have a status and no numbers."""
    assert trials.shown is not None
    read = readings(trials.names, coding)
    names = [each.quantity.label for each in read.values()]
    if lapse == "fit":
        names.append(LAPSE)
    causal = pd.DataFrame({"parameter": names}).assign(**dict.fromkeys([*_NUMBERS, "design_effect"], np.nan))
    models = pd.DataFrame({"model": observers(coding.task), "chosen": False, "n_trials": len(trials)})
    models[["n_parameters", "log_likelihood", "bic", "bic_over_chosen"]] = np.nan
    models["reversed"] = False
    n_both = int(trials.shown.all(axis=1).sum())
    try:
        if n_both < _FEWEST_TRIALS:
            raise NotMeasurableError(
                "too few trials", f"{n_both} have both cues, and {_FEWEST_TRIALS} are needed"
            )
        reports, is_reversed, trend = coding.reports(trials)
        models["reversed"] = is_reversed
        if trend < Z95:
            raise NotMeasurableError("at chance", "the responses do not follow the cues' values")
        group = GroupFits(reports, coding.task, lapse)
        sets = np.unique(trials.shown @ [1, 2], return_inverse=True)[1]  # the first cue, the second, or both
        rows = {
            name: _row(read, name, numbers, design_effect)
            for name, numbers, design_effect in group.estimates(order_of(trials, sets))
        }
    except NotMeasurableError as error:
        status: Any = error.reason
        tables = {"causal": causal.assign(status=status), "models": models.assign(status=status)}
        return Findings(tables, unmeasured("Causal inference", error.reason))

    odds = rows[LOG_ODDS]
    if rows[LOG_PRIOR]["status"] != OK and odds["status"] == OK and 0 < odds["estimate"] < 1:
        odds["status"] = _TRADED
        if np.isnan(rows[LOG_PRIOR]["estimate"]):
            odds["estimate"] = np.nan
    causal = causal[["parameter"]].join(pd.DataFrame(rows.values()))
    _add_scores(models, group, coding, len(trials))
    bias = bias_table(reports, group, coding, bins, trials.names)
    return Findings({"causal": causal, "models": models.assign(status=OK), "bias": bias})


def _add_scores(models: pd.DataFrame, group: GroupFits, coding: Coding, n_trials: int) -> None:
    """Fill in each observer's log-likelihood and BIC, and choose the lowest BIC."""
    models["n_parameters"] = [fit.n_parameters for fit in group.fits.values()]
    models["log_likelihood"] = [fit.log_likelihood for fit in group.fits.values()]
    if coding.task == "pointing" and not len(coding.answers):  # densities are per unit of the cues
        models["log_likelihood"] -= n_trials * np.log(coding.spread)
    models["bic"] = models["n_parameters"] * np.log(n_trials) - 2 * models["log_likelihood"]
    models["bic_over_chosen"] = models["bic"] - models["bic"].min()
    models["chosen"] = models.index == models["bic"].idxmin()


def _row(read: Mapping[str, Reading], name: str, numbers: Floats, design_effect: float) -> dict[str, Any]:
    """An estimate and its limits in the user's units, with the design effect and the status."""
    estimate_is_open, low_is_open, high_is_open = np.isinf(numbers)
    if name in read:
        quantity, weights, offset, _ = read[name]
        numbers = weights[name] * numbers + offset
        numbers = np.where((numbers == np.inf) & (name != LOG_ODDS), np.inf, quantity.scale.back(numbers))
    status: Status = OK
    if low_is_open and high_is_open:
        status = _UNDETERMINED
    elif name != LOG_ODDS:  # a probability may well be 0 or 1
        if estimate_is_open:
            status = _UNBOUNDED
        elif low_is_open or high_is_open:
            status = _OPEN
    if status in (_UNDETERMINED, _UNBOUNDED):
        numbers[0] = np.nan
    return dict(zip(_NUMBERS, numbers, strict=True)) | {"design_effect": design_effect, "status": status}
