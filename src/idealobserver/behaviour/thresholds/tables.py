"""One group's tables of `threshold`."""

from typing import Any

import numpy as np
import pandas as pd

from idealobserver.core.arrays import Floats, sums_by
from idealobserver.core.errors import NotMeasurableError, PoorFitWarning, unmeasured
from idealobserver.core.findings import Findings
from idealobserver.core.status import OK
from idealobserver.core.trials import Trials
from idealobserver.core.wording import p_text
from idealobserver.model.goodness import equal_bins
from idealobserver.model.psychometric import SIGMOIDS, CurveModel
from idealobserver.model.psychometric_fit import CurveFit, Overdispersion
from idealobserver.stats.detection import sensitivity
from idealobserver.stats.intervals import UNKNOWN, Estimate, proportion

EXTRAPOLATED = "extrapolated: it lies {} the tested levels, and rests on the curve's shape. Test there"
_TOO_STEEP = "too steep: the curve rises between neighbouring levels, so the slope has only a lower limit"
_MOST_POINTS = 30


def measure_threshold(
    trials: Trials,
    model: CurveModel,
    criterion: float | None,
    overdispersion: Overdispersion,
    *,
    catch_trials: bool,
) -> Findings:
    """Fit trials whose one feature is the level, and whose response is 1 or 0."""
    levels, codes = np.unique(trials.features[:, 0], return_inverse=True)
    outcomes, ones = np.asarray(trials.response, dtype=float), np.ones(len(trials))
    blocks = trials.group_codes
    cells = codes if blocks is None else codes + len(levels) * blocks
    cells, members = np.unique(cells, return_inverse=True)
    fit, estimates, status = None, (UNKNOWN,) * 4, OK
    try:
        won, tried = sums_by(members, outcomes, ones)
        fit = CurveFit(levels[cells % max(len(levels), 1)], won, tried, model, overdispersion)
        estimates = fit.estimates(criterion)
    except NotMeasurableError as error:
        status = str(error)
    level, slope, lapse, guess = estimates
    warnings = unmeasured("The threshold", status)
    tested = levels[levels > 0] if model.log else levels
    if status == OK and not tested[0] <= level.value <= tested[-1]:
        status = EXTRAPOLATED.format("above" if level.value > levels[-1] else "below")
        warnings.append(PoorFitWarning(f"The threshold is {status}."))
    steep = fit is not None and fit.too_steep
    slope = slope._replace(value=np.nan) if steep else slope
    slope_status = _TOO_STEEP if steep else OK
    chi2, freedom, p = fit.goodness if fit else [np.nan] * 3
    if fit and p <= 0.01:
        cure = "The intervals were widened" if fit.dispersion > 1 else "The intervals do not allow for that"
        text = (
            f"The responses depart from the curve ({p_text(p, named=True)}). {cure}; another `--curve` may "
            "fit better."
        )
        warnings.append(PoorFitWarning(text))
    row: dict[str, Any] = {
        **level.row("threshold"),
        "midpoint": fit.level_at(None) if fit and not np.isnan(level.value) else np.nan,
        **({} if trials.state is not None else _yes_no(fit, model, criterion, level, slope)),
        **slope.columns("slope"),
        **lapse.columns("lapse"),
        **(guess.columns("guess") if model.chance == "fit" else {}),
        "n_trials": len(trials),
        "log_likelihood": fit.log_likelihood if fit else np.nan,
        "goodness_chi2": chi2,
        "goodness_df": freedom,
        "goodness_p": p,
        "dispersion": fit.dispersion if fit else np.nan,
        "extrapolated": status.startswith("extrapolated"),
        "slope_status": status if np.isnan(level.value) else slope_status,
        "status": status,
    }
    successes, sizes = sums_by(codes, outcomes, ones)
    tables = {"thresholds": pd.DataFrame([row]), **_points(levels, successes, sizes, fit, level.value)}
    if catch_trials:
        tables["detection"] = _detection(levels, successes, sizes)
    return Findings(tables, warnings)


def level_table(levels: Floats, successes: Floats, sizes: Floats) -> dict[str, Any]:
    """The columns that give the share of successes at each level."""
    shares = dict(zip(("observed", "low", "high"), proportion(successes, sizes), strict=True))
    return {"level": levels, "n_trials": sizes.astype(int), **shares}


def _yes_no(
    fit: CurveFit | None, model: CurveModel, criterion: float | None, level: Estimate, slope: Estimate
) -> dict[str, float]:
    """The point of subjective equality; on a linear scale also half the distance between the quartiles."""
    pse = level
    if fit and criterion != 0.5:
        try:
            pse = fit.estimates(0.5)[0]
        except NotMeasurableError:
            pse = UNKNOWN
    if model.log:
        return pse.columns("pse")
    half = float(np.ptp(SIGMOIDS[model.curve].inverse(np.array([0.25, 0.75])))) / 2
    jnd = Estimate(half / slope.value, half / slope.high, half / slope.low)
    return pse.columns("pse") | jnd.columns("jnd")


def _points(
    levels: Floats, successes: Floats, sizes: Floats, fit: CurveFit | None, threshold: float
) -> dict[str, pd.DataFrame]:
    """The data, with very many levels in bins, and the curve from end to end."""
    fitted, grid = levels * np.nan, np.zeros(0)
    if fit:
        fitted, log = fit.probability(levels), fit.model.log
        ends = np.append(levels[levels > 0] if log else levels, threshold)
        grid = (np.geomspace if log else np.linspace)(np.nanmin(ends), np.nanmax(ends), 60)
    if len(levels) > _MOST_POINTS:
        bins = np.unique(equal_bins(np.arange(len(levels)) * 1.0, sizes, 12), return_inverse=True)[1]
        levels, fitted, successes, sizes = sums_by(bins, levels * sizes, fitted * sizes, successes, sizes)
        levels, fitted = levels / sizes, fitted / sizes
    return {
        "levels": pd.DataFrame({**level_table(levels, successes, sizes), "fitted": fitted}),
        "curve": pd.DataFrame({"level": grid, "fitted": fit.probability(grid) if fit else grid}),
    }


def _detection(levels: Floats, successes: Floats, sizes: Floats) -> pd.DataFrame:
    """d′ and the criterion at each level, against the trials of level zero."""
    rows = []
    for place in range(1, len(levels)) if 0 < len(levels) <= _MOST_POINTS and levels[0] == 0 else []:
        found = sensitivity(
            hits=int(successes[place]),
            n_signal=int(sizes[place]),
            false_alarms=int(successes[0]),
            n_noise=int(sizes[0]),
        )
        rows.append([levels[place], *found.d_prime, *found.criterion, found.corrected])
    numbers = dict.fromkeys(["level", *UNKNOWN.columns("d_prime"), *UNKNOWN.columns("criterion")], float)
    return pd.DataFrame(rows, columns=[*numbers, "corrected"]).astype({**numbers, "corrected": bool})
