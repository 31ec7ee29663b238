"""One group's tables of `threshold`."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

from idealobserver.behaviour.constraints import Constraints
from idealobserver.behaviour.covariates import covariate_tables, covariate_terms
from idealobserver.behaviour.thresholds.bands import curve_band
from idealobserver.behaviour.thresholds.curves import CurveModel
from idealobserver.behaviour.thresholds.differences import INFLUENCE, Influence
from idealobserver.behaviour.thresholds.drift import measure_curve_drift
from idealobserver.behaviour.thresholds.fitting import CurveFit
from idealobserver.behaviour.thresholds.intervals import CurveEstimates, Peak, estimates
from idealobserver.behaviour.thresholds.level_fit import LevelFit, Overdispersion
from idealobserver.behaviour.thresholds.tracks import Course
from idealobserver.core.arrays import Floats, Ints, sums_by
from idealobserver.core.errors import IdealObserverWarning, NotMeasurableError, PoorFitWarning, unmeasured
from idealobserver.core.findings import Findings
from idealobserver.core.options import option
from idealobserver.core.status import OK, Reason, Status
from idealobserver.core.trials import Trials
from idealobserver.core.wording import p_text
from idealobserver.model.families import normal_density
from idealobserver.model.goodness import Goodness, equal_bins
from idealobserver.model.terms import Bias
from idealobserver.stats.dependence import inflation
from idealobserver.stats.detection import sensitivity
from idealobserver.stats.intervals import UNKNOWN, Z95, Estimate, proportion

_TOO_STEEP = Reason(
    "too steep", "the curve rises between neighbouring levels, so the slope has only a lower limit"
)
# More levels than a figure can show apart are put in bins. The curve is drawn through enough to look smooth.
_MOST_POINTS = 30
_N_BINS = 12
CURVE_POINTS = 60


@dataclass(frozen=True)
class Plan:
    """What is asked of every group. A ``criterion`` of None is the midpoint.

    ``peaked`` holds the time of the first trial of each group that gets no rising curve, with the reason.
    """

    curve: CurveModel
    criterion: float | None
    overdispersion: Overdispersion
    constraints: Constraints
    drift: bool
    catch_trials: bool
    compared: bool
    peaked: dict[int, Reason]


class Fitted(NamedTuple):
    """A curve, the peak among whose parameters are its ``own``, and the times of that peak's trials."""

    fit: CurveFit
    peak: Peak
    own: Ints
    times: Ints

    @property
    def threshold_index(self) -> int:
        """The threshold's index among the peak's parameters."""
        return int(self.own[self.fit.model.index(Bias.name)])


def attempted_fit(trials: Trials, plan: Plan) -> CurveFit | Reason:
    """Fit trials whose one feature is the level and whose response is 1 or 0, without constraints."""
    if len(trials) and trials.context is not None and trials.context.times[0] in plan.peaked:
        return plan.peaked[trials.context.times[0]]
    slope_fixed = "slope" in plan.constraints.fixed
    try:
        return CurveFit(
            Course.of(trials),
            plan.curve,
            plan.overdispersion,
            covariate_terms(trials),
            slope_fixed=slope_fixed,
        )
    except NotMeasurableError as error:
        return error.reason


def measure_threshold(trials: Trials, given: Fitted | CurveFit | Reason, plan: Plan) -> Findings:
    """One group's tables, from its curve on its own or under constraints."""
    fit = given.fit if isinstance(given, Fitted) else given
    found = CurveEstimates()
    fitted: Fitted | Reason
    if isinstance(given, Reason):
        fitted = given
    else:
        try:
            fitted = given if isinstance(given, Fitted) else _alone(trials, given, plan.criterion)
            found = estimates(fitted.fit, plan.criterion, fitted.peak, fitted.own)
        except NotMeasurableError as error:
            fitted = error.reason
    course = Course.of(trials)
    levels, successes, sizes = course.counts()
    curve = fit if isinstance(fit, CurveFit) else None

    row, warnings = _row(trials, curve, fitted, found, plan)
    tables = {
        "thresholds": pd.DataFrame([row]),
        **point_tables(levels, successes, sizes, curve, row["threshold"]),
    }
    if isinstance(fitted, Fitted):
        grid = tables["curve"]["level"].to_numpy()
        low, high = curve_band(fitted.fit, plan.criterion, fitted.peak, fitted.own, grid)
        tables["curve"] = tables["curve"].assign(low=low, high=high)
    if plan.catch_trials:
        tables["detection"] = _detection(course, levels, successes, sizes)
    tables |= _covariate_tables(trials, fitted, plan.criterion)
    if not plan.drift:
        return Findings(tables, warnings)
    drift = measure_curve_drift(fitted.fit if isinstance(fitted, Fitted) else fitted, plan.criterion)
    return Findings.joined(Findings(tables, warnings), drift)


def _alone(trials: Trials, fit: CurveFit, criterion: float | None) -> Fitted:
    assert trials.context is not None
    fit.check_reaches(criterion)
    return Fitted(fit, Peak.of(fit, criterion), np.arange(len(fit.parameters)), trials.context.times)


def _row(
    trials: Trials, fit: CurveFit | None, fitted: Fitted | Reason, found: CurveEstimates, plan: Plan
) -> tuple[dict[str, Any], list[IdealObserverWarning]]:
    """The row of the table ``thresholds``, and the warnings about it."""
    measured = fitted if isinstance(fitted, Fitted) else None
    status: Status = fitted if isinstance(fitted, Reason) else OK
    slope_status = status
    warnings = unmeasured("The threshold", status)
    extrapolated = False
    if measured:
        # A fixed number is reported as it was given, without the rounding of a change of units.
        fixed = plan.constraints.fixed.items()
        found = found._replace(**{name: UNKNOWN._replace(value=v) for name, v in fixed if name != "guess"})
        if measured.fit.too_steep:
            found = found._replace(slope=found.slope._replace(value=np.nan))
            slope_status = _TOO_STEEP
        lowest, highest = measured.fit.ends
        on_axis = measured.peak.parameters[measured.threshold_index]
        extrapolated = not lowest <= on_axis <= highest
        if extrapolated:
            side = "above" if on_axis > highest else "below"
            status = Reason(
                "extrapolated",
                f"it lies {side} the tested levels, and rests on the curve's shape. Test there",
            )
            warnings.append(PoorFitWarning(f"The threshold is {status}."))
    if fit:
        warnings += misfit_warnings(fit)

    row: dict[str, Any] = found.threshold.row("threshold")
    row["midpoint"] = measured.fit.level_at(None) if measured else np.nan
    if trials.state is None:
        row |= _yes_no(trials, fit, measured, found, plan)
    row |= found.slope.columns("slope") | found.lapse.columns("lapse")
    if plan.curve.chance == "fit":
        row |= found.floor.columns("guess")
    if trials.state is None:
        row |= found.floor.columns("floor") | found.ceiling.columns("ceiling")
    row |= {
        "n_trials": len(trials),
        **fit_columns(fit),
        "design_effect": measured.peak.serial.design_effect[measured.threshold_index] if measured else np.nan,
        "adaptive": fit.adaptive if fit else Course.of(trials).is_adaptive(log=plan.curve.log),
        "extrapolated": extrapolated,
        "slope_status": slope_status,
        "status": status,
    }
    if plan.compared:
        row[INFLUENCE] = _influence(measured) if measured else None
    return row, warnings


def fit_columns(fit: LevelFit | None) -> dict[str, float]:
    """How well a curve fits."""
    return {
        "log_likelihood": fit.log_likelihood if fit else np.nan,
        **(fit.goodness if fit else Goodness()).columns(),
        "dispersion": fit.dispersion if fit else np.nan,
    }


def _influence(fitted: Fitted) -> Influence:
    fit, peak, _, times = fitted
    index = fitted.threshold_index
    # Where blocks of single trials vary because the observer drifts, the difference's own rule will say how
    # much of that is left in it.
    explained = peak.serial.serial[index] and fit.course.rows == "trials"
    alone = Z95 if explained else peak.scatter.radius[index]
    return Influence(times, peak.influence[index, peak.rows], peak.inflation.radius[index], alone)


def _covariate_tables(
    trials: Trials, fitted: Fitted | Reason, criterion: float | None
) -> dict[str, pd.DataFrame]:
    if isinstance(fitted, Reason):
        return covariate_tables(trials, fitted)
    fit, peak, own, _ = fitted
    if not fit.covariates:
        return {}
    _, (jacobian,) = fit.from_axis(peak.parameters[None, own], criterion)
    covariance = jacobian @ peak.covariance[np.ix_(own, own)] @ jacobian.T
    return covariate_tables(trials, fit.of_trials(covariance=covariance), peak.inflation.of(own))


def level_table(levels: Floats, successes: Floats, sizes: Floats) -> dict[str, Any]:
    """The columns that give the share of successes at each level."""
    observed, low, high = proportion(successes, sizes)
    return {"level": levels, "n_trials": sizes.astype(int), "observed": observed, "low": low, "high": high}


def misfit_warnings(fit: LevelFit) -> list[IdealObserverWarning]:
    """The warning that the responses depart from the curve, if they plainly do."""
    if not fit.goodness.p <= 0.01:
        return []
    cure = "The intervals were widened" if fit.dispersion > 1 else "The intervals do not allow for that"
    text = (
        f"The responses depart from the curve ({p_text(fit.goodness.p, named=True)}). {cure}; another "
        f"{option('curve')} may fit better."
    )
    return [PoorFitWarning(text)]


def _pse(trials: Trials, fit: CurveFit, fitted: Fitted | None, criterion: float | None) -> Estimate:
    """The level at 0.5, where that is not the threshold."""
    if not fit.held:
        alone = _alone(trials, fit, 0.5)
        return estimates(fit, 0.5, alone.peak, alone.own).threshold
    if fitted is None:
        return UNKNOWN
    # The constraints are on the threshold's parameters, so the interval is by the delta method.
    fit.check_reaches(0.5)
    _, peak, own, _ = fitted
    index = fit.model.index(Bias.name)
    ours, theirs = (fit.from_axis(fit.on_axis(each)[None], each)[1][0] for each in (0.5, criterion))
    gradient = np.zeros(len(peak.free))
    gradient[own] = np.linalg.solve(ours, theirs)[index]
    radius = peak.dependence(gradient[None]).at_least(fit.scatter).radius
    half_width = radius * np.sqrt(gradient @ peak.covariance @ gradient)
    return Estimate(*fit.curve.off_axis(fit.on_axis(0.5)[index] + half_width * [0, -1, 1]))


def _yes_no(
    trials: Trials, fit: CurveFit | None, fitted: Fitted | None, found: CurveEstimates, plan: Plan
) -> dict[str, float]:
    """The point of subjective equality; on a linear scale also half the distance between the quartiles."""
    curve = plan.curve
    pse = found.threshold
    if fit and plan.criterion != 0.5:
        try:
            pse = _pse(trials, fit, fitted, plan.criterion)
        except NotMeasurableError:
            pse = UNKNOWN
    if curve.log:
        return pse.columns("pse")
    half = float(np.ptp(curve.family.quantile(np.array([0.25, 0.75])))) / 2
    slope = found.slope
    jnd = Estimate(half / slope.value, half / slope.high, half / slope.low)
    return pse.columns("pse") | jnd.columns("jnd")


def point_tables(
    levels: Floats, successes: Floats, sizes: Floats, fit: LevelFit | None, threshold: float = np.nan
) -> dict[str, pd.DataFrame]:
    """The data, with very many levels in bins, and the curve from end to end."""
    fitted = levels * np.nan
    curve = {"level": np.zeros(0), "fitted": np.zeros(0)}
    if fit:
        fitted = fit.probability(levels)
        ends = np.append(levels[levels > 0] if fit.curve.log else levels, threshold)
        spaced = np.geomspace if fit.curve.log else np.linspace
        grid = spaced(np.nanmin(ends), np.nanmax(ends), CURVE_POINTS)
        curve = {"level": grid, "fitted": fit.probability(grid)}
    if len(levels) > _MOST_POINTS:
        ranks = np.arange(len(levels), dtype=float)
        bins = np.unique(equal_bins(ranks, sizes, _N_BINS), return_inverse=True)[1]
        levels, fitted, successes, sizes = sums_by(bins, levels * sizes, fitted * sizes, successes, sizes)
        levels /= sizes
        fitted /= sizes
    no_band = np.nan * curve["level"]
    return {
        "levels": pd.DataFrame({**level_table(levels, successes, sizes), "fitted": fitted}),
        "curve": pd.DataFrame({**curve, "low": no_band, "high": no_band}),
    }


def _detection(course: Course, levels: Floats, successes: Floats, sizes: Floats) -> pd.DataFrame:
    """d′ and the criterion at each level, against the trials of level zero."""
    rows = []
    if 0 < len(levels) <= _MOST_POINTS and levels[0] == 0:
        order = course.order()
        for level, hits, size in zip(levels[1:], successes[1:], sizes[1:], strict=True):
            found = sensitivity(
                hits=int(hits), n_signal=int(size), false_alarms=int(successes[0]), n_noise=int(sizes[0])
            )
            factors: Floats = np.ones(2)
            if order.units is not None:
                signal = _influence_on_z(course, level)
                noise = _influence_on_z(course, 0)
                factors = inflation(np.array([signal - noise, signal + noise]), order).radius / Z95
            d_prime = found.d_prime.widened(factors[0])
            criterion = found.criterion.widened(factors[1])
            rows.append([level, *d_prime, *criterion, found.corrected])
    numbers = dict.fromkeys(["level", *UNKNOWN.columns("d_prime"), *UNKNOWN.columns("criterion")], float)
    return pd.DataFrame(rows, columns=[*numbers, "corrected"]).astype({**numbers, "corrected": bool})


def _influence_on_z(course: Course, level: float) -> Floats:
    """Each trial's influence on the z-score of the share of successes at one level."""
    there = course.levels == level
    size = there.sum()
    share = course.success[there].mean()
    z = ndtri(np.clip(share, 0.5 / size, 1 - 0.5 / size))
    influence: Floats = there * (course.success - share) / (size * normal_density(z))
    return influence
