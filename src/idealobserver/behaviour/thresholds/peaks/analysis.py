"""Each group's centre and width, and their means over participants."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from idealobserver.behaviour.population.analysis import add_population
from idealobserver.behaviour.population.quantities import Own
from idealobserver.behaviour.population.reading import Study
from idealobserver.behaviour.population.summary import with_population
from idealobserver.behaviour.thresholds.bands import peak_band
from idealobserver.behaviour.thresholds.fitting import OUT_OF_RANGE
from idealobserver.behaviour.thresholds.intervals import WIDE_FAN, Peak
from idealobserver.behaviour.thresholds.peaks.fitting import SIGMAS, WIDTH, PeakFit
from idealobserver.behaviour.thresholds.peaks.population import QUANTITIES, cell_model
from idealobserver.behaviour.thresholds.peaks.summary import peak_summary
from idealobserver.behaviour.thresholds.tables import fit_columns, misfit_warnings, point_tables
from idealobserver.behaviour.thresholds.tracks import Course
from idealobserver.core.arrays import Floats
from idealobserver.core.errors import NotMeasurableError, PoorFitWarning, unmeasured
from idealobserver.core.findings import Findings
from idealobserver.core.grouping import analyse_groups
from idealobserver.core.parallel import Jobs
from idealobserver.core.result import Result
from idealobserver.core.status import OK, Reason, Status
from idealobserver.core.trials import Trials
from idealobserver.model.lapses import LAPSE
from idealobserver.model.terms import Bias
from idealobserver.stats.intervals import UNKNOWN, Estimate

_NAMES = ("centre", WIDTH, *SIGMAS, LAPSE)
_EXTRAPOLATED = Reason(
    "extrapolated", "a boundary lies outside the tested levels, and rests on the curve's shape. Test there"
)
_TOO_STEEP = Reason("too steep", "a flank lies between neighbouring levels, so its σ has only an upper limit")


def peak_result(trials: Trials, study: Study, settings: dict[str, Any], *, seed: int, jobs: Jobs) -> Result:
    """`threshold`'s result for trials whose one feature is the level and whose response is 1 or 0."""
    found = analyse_groups(trials, study.by, lambda part, _: _measure(part, settings), jobs)
    own = [Own.of(each, found.tables["thresholds"], each.name) for each in QUANTITIES]
    of_cells = partial(cell_model, factors=study.by[1:], lapse=settings["lapse"])
    found = add_population(found, trials, study, own, of_cells)
    settings = settings | {"by": found.by}
    summary = with_population(peak_summary(found.tables, settings), found.tables, settings)
    return Result(
        "peak", summary, found.tables, warnings=found.warn(stacklevel=4), settings=settings, seed=seed
    )


def _measure(trials: Trials, settings: dict[str, Any]) -> Findings:
    course = Course.of(trials)
    row: dict[str, Any] = {column: np.nan for name in _NAMES for column in UNKNOWN.columns(name)}
    row |= {"peaked_response": None, "n_trials": len(trials), **fit_columns(None), "design_effect": np.nan}
    fit = None
    try:
        fit = PeakFit(course, settings["lapse"], settings["overdispersion"])
        positive = settings["positive"]
        peaked = settings.get("negative", f"not {positive}") if fit.trough else positive
        row |= {"peaked_response": str(peaked), **fit_columns(fit)}
        top = Peak.alone(fit, fit.pooled, fit.parameters, fit.model.scores(fit.parameters))
        row |= _estimates(fit, top)
    except NotMeasurableError as error:
        top = None
        row |= {"sigma_status": error.reason, "status": error.reason}

    warnings = misfit_warnings(fit) if fit else []
    if row["status"] == _EXTRAPOLATED:
        warnings.append(PoorFitWarning(f"The peak is {_EXTRAPOLATED}."))
    else:
        warnings += unmeasured("The peak", row["status"])
    tables = {"thresholds": pd.DataFrame([row]), **point_tables(*course.counts(), fit)}
    if fit and top:
        low, high = peak_band(fit, top, tables["curve"]["level"].to_numpy())
        tables["curve"] = tables["curve"].assign(low=low, high=high)
    return Findings(tables, warnings)


def _estimates(fit: PeakFit, top: Peak) -> dict[str, Any]:
    """The parameters in the levels' units, with their limits and their statuses."""
    indices = np.array([fit.model.index(name) for name in (Bias.name, *_NAMES[1:])])
    numbers = np.vstack([fit.parameters[indices], top.limits(indices, fan=WIDE_FAN)]).T
    status = _status(*numbers[:2])
    is_sigma = np.isin(_NAMES, SIGMAS)
    numbers[is_sigma] = np.exp(numbers[is_sigma])
    is_open = np.abs(numbers) >= fit.far
    centre, width, *sigmas, lapse = np.where(is_open, np.copysign(np.inf, numbers), numbers)

    found = [fit.centre + fit.half_range * centre, fit.half_range * width]
    sigma_status: Status = OK
    for sigma in fit.half_range * np.array(sigmas):
        if sigma[0] < 1 / fit.steepest:
            sigma[:2] = np.nan, 0
            sigma_status = _TOO_STEEP
        elif sigma[1] < 0.5 / fit.steepest:
            sigma[1] = 0  # only the cost of steepness held it
        found.append(sigma)
    row: dict[str, Any] = {}
    for name, each in zip(_NAMES, [*found, lapse], strict=True):
        row |= Estimate(*each).columns(name)
    design_effect = top.serial.design_effect[indices[:2]].max()
    return row | {"design_effect": design_effect, "sigma_status": sigma_status, "status": status}


def _status(centre: Floats, width: Floats) -> Status:
    """Refuse boundaries that the levels do not show. Each argument is a position with its two limits."""
    farthest = abs(centre[0]) + width[0] / 2
    if farthest > OUT_OF_RANGE:
        raise NotMeasurableError("out of range", "a boundary lies far outside the tested levels. Test there")
    if np.isclose(width[1], 0):  # unequal σ alone make a low peak, which lies to one side of the centre
        raise NotMeasurableError(
            "no width",
            "the peak is too low to tell its two boundaries apart. Collect more trials near its top",
        )
    return _EXTRAPOLATED if farthest > 1 else OK
