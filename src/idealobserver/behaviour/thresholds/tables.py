"""One group's tables of `threshold`."""

from typing import Any

import numpy as np
import pandas as pd

from idealobserver.behaviour.thresholds.curves import CurveModel
from idealobserver.behaviour.thresholds.fitting import CurveEstimates, CurveFit, Overdispersion
from idealobserver.core.arrays import Floats, sums_by
from idealobserver.core.errors import IdealObserverWarning, NotMeasurableError, PoorFitWarning, unmeasured
from idealobserver.core.findings import Findings
from idealobserver.core.options import option
from idealobserver.core.status import OK, Reason, Status
from idealobserver.core.trials import Trials
from idealobserver.core.wording import p_text
from idealobserver.model.goodness import Goodness, equal_bins
from idealobserver.stats.detection import sensitivity
from idealobserver.stats.intervals import UNKNOWN, Estimate, proportion

_TOO_STEEP = Reason(
    "too steep", "the curve rises between neighbouring levels, so the slope has only a lower limit"
)
# More levels than a figure can show apart are put in bins. The curve is drawn through enough to look smooth.
_MOST_POINTS = 30
_N_BINS = 12
_CURVE_POINTS = 60


def measure_threshold(
    trials: Trials,
    curve: CurveModel,
    criterion: float | None,
    overdispersion: Overdispersion,
    *,
    catch_trials: bool,
) -> Findings:
    """Fit trials whose one feature is the level, and whose response is 1 or 0."""
    levels, codes = np.unique(trials.features[:, 0], return_inverse=True)
    outcomes = np.asarray(trials.response, dtype=float)
    ones = np.ones(len(trials))
    blocks = trials.group_codes
    cells = codes if blocks is None else codes + len(levels) * blocks
    _, first, cell_of = np.unique(cells, return_index=True, return_inverse=True)

    fit = None
    estimates = CurveEstimates()
    status: Status = OK
    try:
        cell_successes, cell_sizes = sums_by(cell_of, outcomes, ones)
        fit = CurveFit(levels[codes[first]], cell_successes, cell_sizes, curve, overdispersion)
        estimates = fit.estimates(criterion)
    except NotMeasurableError as error:
        status = error.reason
    warnings = unmeasured("The threshold", status)
    measured = status == OK

    slope_status = status
    if fit and fit.too_steep:
        estimates = estimates._replace(slope=estimates.slope._replace(value=np.nan))
        slope_status = _TOO_STEEP if measured else status
    threshold = estimates.threshold.value
    tested = levels[levels > 0] if curve.log else levels
    extrapolated = measured and not tested[0] <= threshold <= tested[-1]
    if extrapolated:
        side = "above" if threshold > tested[-1] else "below"
        status = Reason(
            "extrapolated", f"it lies {side} the tested levels, and rests on the curve's shape. Test there"
        )
        warnings.append(PoorFitWarning(f"The threshold is {status}."))
    if fit:
        warnings += _misfit(fit)

    row: dict[str, Any] = estimates.threshold.row("threshold")
    row["midpoint"] = fit.level_at(None) if fit and measured else np.nan
    if trials.state is None:
        row |= _yes_no(fit, curve, criterion, estimates)
    row |= estimates.slope.columns("slope") | estimates.lapse.columns("lapse")
    if curve.chance == "fit":
        row |= estimates.guess.columns("guess")
    row |= {
        "n_trials": len(trials),
        "log_likelihood": fit.log_likelihood if fit else np.nan,
        **(fit.goodness if fit else Goodness()).columns(),
        "dispersion": fit.dispersion if fit else np.nan,
        "extrapolated": extrapolated,
        "slope_status": slope_status,
        "status": status,
    }
    successes, sizes = sums_by(codes, outcomes, ones)
    tables = {"thresholds": pd.DataFrame([row]), **_points(levels, successes, sizes, fit, threshold)}
    if catch_trials:
        tables["detection"] = _detection(levels, successes, sizes)
    return Findings(tables, warnings)


def level_table(levels: Floats, successes: Floats, sizes: Floats) -> dict[str, Any]:
    """The columns that give the share of successes at each level."""
    observed, low, high = proportion(successes, sizes)
    return {"level": levels, "n_trials": sizes.astype(int), "observed": observed, "low": low, "high": high}


def _misfit(fit: CurveFit) -> list[IdealObserverWarning]:
    if not fit.goodness.p <= 0.01:
        return []
    cure = "The intervals were widened" if fit.dispersion > 1 else "The intervals do not allow for that"
    text = (
        f"The responses depart from the curve ({p_text(fit.goodness.p, named=True)}). {cure}; another "
        f"{option('curve')} may fit better."
    )
    return [PoorFitWarning(text)]


def _yes_no(
    fit: CurveFit | None, curve: CurveModel, criterion: float | None, estimates: CurveEstimates
) -> dict[str, float]:
    """The point of subjective equality; on a linear scale also half the distance between the quartiles."""
    pse = estimates.threshold
    if fit and criterion != 0.5:
        try:
            pse = fit.estimates(0.5).threshold
        except NotMeasurableError:
            pse = UNKNOWN
    if curve.log:
        return pse.columns("pse")
    half = float(np.ptp(curve.family.quantile(np.array([0.25, 0.75])))) / 2
    slope = estimates.slope
    jnd = Estimate(half / slope.value, half / slope.high, half / slope.low)
    return pse.columns("pse") | jnd.columns("jnd")


def _points(
    levels: Floats, successes: Floats, sizes: Floats, fit: CurveFit | None, threshold: float
) -> dict[str, pd.DataFrame]:
    """The data, with very many levels in bins, and the curve from end to end."""
    fitted = levels * np.nan
    curve = {"level": np.zeros(0), "fitted": np.zeros(0)}
    if fit:
        fitted = fit.probability(levels)
        ends = np.append(levels[levels > 0] if fit.curve.log else levels, threshold)
        spaced = np.geomspace if fit.curve.log else np.linspace
        grid = spaced(np.nanmin(ends), np.nanmax(ends), _CURVE_POINTS)
        curve = {"level": grid, "fitted": fit.probability(grid)}
    if len(levels) > _MOST_POINTS:
        ranks = np.arange(len(levels), dtype=float)
        bins = np.unique(equal_bins(ranks, sizes, _N_BINS), return_inverse=True)[1]
        levels, fitted, successes, sizes = sums_by(bins, levels * sizes, fitted * sizes, successes, sizes)
        levels /= sizes
        fitted /= sizes
    return {
        "levels": pd.DataFrame({**level_table(levels, successes, sizes), "fitted": fitted}),
        "curve": pd.DataFrame(curve),
    }


def _detection(levels: Floats, successes: Floats, sizes: Floats) -> pd.DataFrame:
    """d′ and the criterion at each level, against the trials of level zero."""
    rows = []
    if 0 < len(levels) <= _MOST_POINTS and levels[0] == 0:
        for level, hits, size in zip(levels[1:], successes[1:], sizes[1:], strict=True):
            found = sensitivity(
                hits=int(hits), n_signal=int(size), false_alarms=int(successes[0]), n_noise=int(sizes[0])
            )
            rows.append([level, *found.d_prime, *found.criterion, found.corrected])
    numbers = dict.fromkeys(["level", *UNKNOWN.columns("d_prime"), *UNKNOWN.columns("criterion")], float)
    return pd.DataFrame(rows, columns=[*numbers, "corrected"]).astype({**numbers, "corrected": bool})
