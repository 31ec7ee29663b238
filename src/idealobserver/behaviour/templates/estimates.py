"""One observer's template, and its efficiency."""

from typing import Any

import numpy as np
import pandas as pd

from idealobserver.behaviour.templates import efficiency as template_efficiency
from idealobserver.behaviour.templates.experiment import Experiment
from idealobserver.behaviour.templates.fitting import corrected_difference, smooth_fit
from idealobserver.core.arrays import Floats, sums_by
from idealobserver.core.errors import NotMeasurableError, unmeasured
from idealobserver.core.findings import Findings
from idealobserver.core.seeds import generator
from idealobserver.core.status import OK
from idealobserver.stats.intervals import UNKNOWN, Estimate


def measure_template(experiment: Experiment) -> Findings:
    """The arrays ``template`` and ``uncorrected``, and a row that says how they were found."""
    shape, method = experiment.trials.feature_shape, experiment.plan.method
    row: dict[str, Any] = {"n_trials": len(experiment.trials), "noise": "", "checks": ""}
    row |= dict.fromkeys(["n_constant", "bias", *(f"blur_{axis}" for axis in range(len(shape)))], np.nan)
    maps: dict[str, Any] = dict.fromkeys(("template", "uncorrected"), np.nan)
    try:
        responses = experiment.responses
        noise, sizes = responses.noise, np.bincount(experiment.check_of)
        maps["uncorrected"] = responses.difference
        if method == "smooth":
            fit = smooth_fit(responses)
            maps["template"] = fit.weights / sizes
            row |= {"bias": fit.bias, **{f"blur_{axis}": each for axis, each in enumerate(fit.sigmas)}}
        else:
            maps["template"] = responses.difference if experiment.bubbles else corrected_difference(responses)
        if experiment.bubbles:
            row["noise"] = "masks"
        else:
            row["noise"] = "white" if noise.evened[0].covariance is None else "correlated"
        row |= {
            "checks": "" if noise.shape == shape else " × ".join(map(str, noise.shape)),
            "n_constant": float(sizes[~noise.varies].sum()),
            "status": OK,
        }
    except NotMeasurableError as error:
        row["status"] = str(error)
    arrays = {name: experiment.image(values) for name, values in maps.items()}
    return Findings({"fit": pd.DataFrame([row])}, unmeasured("The template", row["status"]), arrays=arrays)


def measure_efficiency(experiment: Experiment) -> Findings:
    """The table ``efficiency``, if there is an ideal."""
    if (ideal := experiment.plan.ideal) is None:
        return Findings({})
    rows, warnings = [], []
    for measure in ("absolute", "sampling"):
        try:
            signed, status = _signed(experiment, ideal, measure), OK
        except NotMeasurableError as error:
            signed, status = UNKNOWN, str(error)
        rows.append([measure, *np.maximum(signed, 0) ** 2, status])
        warnings += unmeasured(f"The {measure} efficiency", status)
    table = pd.DataFrame(rows, columns=["measure", "efficiency", "low", "high", "status"])
    return Findings({"efficiency": table}, warnings)


def _signed(experiment: Experiment, ideal: Floats, measure: str) -> Estimate:
    responses = experiment.responses
    found = template_efficiency.match(responses, sums_by(experiment.check_of, ideal.ravel())[0])
    if found.correlation.high < 0:
        raise NotMeasurableError(
            "reversed template: the ideal favours the other response. Negate it, or use `--positive`"
        )
    if measure == "absolute":
        return found.correlation
    return template_efficiency.cosine(responses, found, generator(experiment.plan.seed, "cosine"))
