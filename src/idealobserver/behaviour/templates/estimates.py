"""One observer's template, and its efficiency."""

from typing import Any

import numpy as np
import pandas as pd

from idealobserver.behaviour.covariates import covariate_tables, covariate_terms
from idealobserver.behaviour.templates.efficiency import cosine, match
from idealobserver.behaviour.templates.experiment import Experiment
from idealobserver.behaviour.templates.fitting import corrected_difference, smooth_fit
from idealobserver.behaviour.templates.scores.baselines import Errors
from idealobserver.core.arrays import Floats, sums_by
from idealobserver.core.errors import NotMeasurableError, unmeasured
from idealobserver.core.findings import Findings
from idealobserver.core.options import option
from idealobserver.core.seeds import generator
from idealobserver.core.status import OK, Reason, Status
from idealobserver.model.lapses import LAPSE
from idealobserver.stats.intervals import UNKNOWN, Estimate

_RARE_CLASS = Reason("too few trials of one response", "within each state and block, it was seldom in doubt")


def measure_template(experiment: Experiment) -> Findings:
    """The arrays ``template`` and ``uncorrected``, how they were found, and the covariates' tables."""
    plan = experiment.plan
    blurs = [f"blur_{axis}" for axis in range(len(experiment.trials.feature_shape))]
    row: dict[str, Any] = {
        "n_trials": len(experiment.trials),
        "noise": "",
        "checks": "",
        **dict.fromkeys(["n_constant", "bias", LAPSE, *blurs], np.nan),
        "status": OK,
    }
    arrays = {"template": experiment.empty_image(), "uncorrected": experiment.empty_image()}
    warnings = []
    try:
        baseline = experiment.baseline
        scores = baseline.scores
        arrays["uncorrected"] = experiment.image([each.difference(experiment.mapped) for each in scores])
        tables = {}
        has_terms = bool(covariate_terms(baseline.trials))
        if plan.method == "smooth" or has_terms:
            fit = smooth_fit(baseline)
        if has_terms:
            tables = covariate_tables(baseline.trials, *fit.whole.with_errors(experiment.order))
        if isinstance(baseline, Errors):
            row[LAPSE] = baseline.fit.estimate(LAPSE)
        for number, label in enumerate(experiment.classes):
            if number not in baseline.measured:
                warnings += unmeasured(f"The template of `{label}`", _RARE_CLASS)
        if plan.method == "smooth":
            # A check's weight is shared among its pixels.
            arrays["template"] = experiment.image(fit.weights / experiment.check_sizes)
            row["bias"] = fit.bias
            row[LAPSE] = fit.whole.own.estimate(LAPSE)
            row.update(zip(blurs, np.median(fit.sigmas, axis=0), strict=True))
        elif plan.method == "average":
            arrays["template"] = experiment.image(
                [corrected_difference(each, experiment.mapped) for each in scores]
            )
        else:
            arrays["template"] = arrays["uncorrected"]
        row |= _noise_description(experiment)
    except NotMeasurableError as error:
        row["status"] = error.reason
        tables = covariate_tables(experiment.trials, error.reason)
    warnings += unmeasured("The template", row["status"])
    return Findings({"fit": pd.DataFrame([row]), **tables}, warnings, arrays=arrays)


def _noise_description(experiment: Experiment) -> dict[str, Any]:
    noise = experiment.baseline.noise
    if experiment.bubbles:
        kind = "masks"
    elif noise.evened.noise.covariance is None:
        kind = "white"
    else:
        kind = "correlated"
    in_checks = noise.shape != experiment.trials.feature_shape
    return {
        "noise": kind,
        "checks": " × ".join(map(str, noise.shape)) if in_checks else "",
        "n_constant": float(experiment.check_sizes[~noise.varies].sum()),
    }


def measure_efficiency(experiment: Experiment) -> Findings:
    """The table ``efficiency``, if there is an ideal."""
    ideal = experiment.plan.ideal
    if ideal is None:
        return Findings({})
    rows = []
    warnings = []
    for measure in ("absolute", "sampling"):
        status: Status = OK
        try:
            root, design_effect = _signed_root(experiment, ideal, measure)
        except NotMeasurableError as error:
            root = UNKNOWN
            design_effect = np.nan
            status = error.reason
        efficiency = Estimate(*np.maximum(root, 0) ** 2)
        rows.append(
            {
                "measure": measure,
                **efficiency.row("efficiency"),
                "design_effect": design_effect,
                "status": status,
            }
        )
        warnings += unmeasured(f"The {measure} efficiency", status)
    return Findings({"efficiency": pd.DataFrame(rows)}, warnings)


def _signed_root(experiment: Experiment, ideal: Floats, measure: str) -> tuple[Estimate, float]:
    """The correlation or cosine whose square is this efficiency, and the correlation's design effect."""
    if experiment.classes:
        raise NotMeasurableError("not defined", "a choice among several has no single decision variable")
    (responses,) = experiment.baseline.scores
    (ideal_of_checks,) = sums_by(experiment.checks.check_of, ideal.ravel())
    found = match(responses, ideal_of_checks, experiment.order)
    if found.correlation.high < 0:
        detail = "the ideal favours lower responses. Negate it"
        if experiment.plan.kind.name == "binary":
            detail = f"the ideal favours the other response. Negate it, or use {option('positive')}"
        raise NotMeasurableError("reversed template", detail)
    if measure == "absolute":
        return found.correlation, found.design_effect
    return cosine(responses, found, generator(experiment.plan.seed, "cosine")), found.design_effect
