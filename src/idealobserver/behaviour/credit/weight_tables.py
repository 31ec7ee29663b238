"""One group's weights, model comparison and goodness of fit, as tables with their warnings."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from idealobserver.behaviour.covariates import covariate_tables
from idealobserver.behaviour.credit import level_check
from idealobserver.behaviour.credit.fitting import NO_WEIGHTS, Estimates, FittedObserver
from idealobserver.behaviour.credit.weight_model import WeightModel
from idealobserver.behaviour.credit.weight_tests import UsedWeights, feature_p, used_weights
from idealobserver.behaviour.drift import attempted, measure_drift
from idealobserver.behaviour.evidence import wild_values
from idealobserver.behaviour.responses.types import ResponseType
from idealobserver.behaviour.terms import Covariates
from idealobserver.core.errors import NotMeasurableError, NotMeasurableWarning, PoorFitWarning, unmeasured
from idealobserver.core.findings import Findings
from idealobserver.core.parallel import Jobs, stage
from idealobserver.core.status import OK, Reason
from idealobserver.core.trials import Trials
from idealobserver.model.drift import Walk, random_walk, walk_with_earned_lapses
from idealobserver.model.families import Probit
from idealobserver.model.fitting import Fit, n_rarer
from idealobserver.model.goodness import Goodness, calibration, goodness_of_fit
from idealobserver.model.intervals import Intervals, bootstrap, selection_widening
from idealobserver.model.lapses import LAPSE
from idealobserver.model.selection import Candidate
from idealobserver.model.terms import Bias, Features, Term
from idealobserver.model.variances import DELTA
from idealobserver.stats.dependence import Inflation
from idealobserver.stats.intervals import Z95, bootstrap_limits, unit_length
from idealobserver.stats.resampling import count_groups, holm

_NOT_VARYING = Reason(
    "constant feature", "it does not vary, or is not shown, on these trials, or its class was never chosen"
)
_BOOTSTRAP = ["bootstrap_se", "bootstrap_low", "bootstrap_high"]
_RELATIVE = ["relative", "relative_low", "relative_high"]
_WEIGHT_NUMBERS = ["weight", "se", "low", "high", "p_corrected", "design_effect", *_BOOTSTRAP, *_RELATIVE]
_COMPARISON = ["log_likelihood", "n_parameters", "bic", "bic_over_chosen", "pseudo_r2"]
_CALIBRATION = ["n_trials", "decision_variable", "observed", "predicted"]
# With fewer of the rarer response than this per parameter, maximum likelihood overstates the weights.
_FEWEST_PER_PARAMETER = 5


def measure_weights(
    trials: Trials,
    model: WeightModel,
    *,
    fitted: FittedObserver | Reason | None = None,
    seed: int,
    jobs: Jobs,
    check_levels: bool = False,
) -> tuple[Findings, UsedWeights | Reason]:
    """Fit the models to complete trials, unless they were ``fitted`` together with other conditions.

    What cannot be measured is left empty, with its status. Where the weights have no measured direction, the
    reason is returned in their place.
    """
    tables = _Tables(trials, model)
    observer: FittedObserver | None
    try:
        if isinstance(fitted, Reason):
            raise NotMeasurableError(fitted.cause, fitted.detail)
        with stage("Fitting"):
            observer = fitted or FittedObserver(trials, model)
            estimates = tables.add_comparison(observer)
            tables.add_estimates(observer, estimates)
            used = tables.add_direction(observer, estimates)
            # A refit with or without lapses would set constrained parameters free.
            open_lapses = (
                model.lapse == "auto"
                and not model.responses.family.has_outliers
                and observer.constrained is None
            )
            walk = tables.add_drift(estimates.fit, observer.chosen.with_lapse if open_lapses else None)
        if not isinstance(walk, Reason) and estimates.fit.estimate(LAPSE) > walk.fit.estimate(LAPSE):
            # The trials before the observer had learned passed for lapses, which would inflate the weights.
            attentive = replace(model, lapse=0.0)
            return measure_weights(trials, attentive, seed=seed, jobs=jobs, check_levels=check_levels)
        tables.add_bootstrap(observer, estimates, seed, jobs)
    except NotMeasurableError as error:
        observer = None
        used = NO_WEIGHTS
        tables.fail(error.reason)
    if check_levels and level_check.applies(trials):
        table, relative = level_check.level_check(observer)
        tables.others["level_check"] = table
        tables.weights["relative_given_level"] = relative
    return tables.findings(), used


class _Tables:
    """Tables that start empty, and are filled as far as the trials allow."""

    def __init__(self, trials: Trials, model: WeightModel) -> None:
        self.trials = trials
        self.model = model
        self.warnings = wild_values(trials)
        self.calibration: dict[str, Any] = {name: np.array([]) for name in _CALIBRATION}

        self.statuses: Any = OK  # of the weights: one for all, or one each
        self.weights: dict[str, Any] = {
            **model.responses.rows(trials),
            **dict.fromkeys(_WEIGHT_NUMBERS, np.nan),
        }
        if trials.versus is not None:
            total = trials.features.sum(axis=0) + trials.versus.sum(axis=0)
            self.weights["mean_total"] = total / max(len(trials), 1)
        if trials.shown is not None and model.responses.has_free_weights:
            self.weights["neutral"] = 0.0

        parameters = (Bias.name, DELTA, LAPSE)
        estimates = [name + part for name in parameters for part in ("", "_se", "_low", "_high")]
        numbers = [
            *_COMPARISON,
            *estimates,
            *model.responses.own_columns,
            "weights_p",
            *Goodness().columns(),
            "n_resamples",
        ]
        self.rows: list[dict[str, Any]] = [
            {
                "variance": variance,
                "response_type": model.responses.name,
                "chosen": False,
                "n_trials": len(trials),
                "n_dropped": len(trials.dropped),
                **dict.fromkeys(numbers, np.nan),
            }
            for variance in model.variances(trials)
        ]
        self.chosen = self.rows[0]
        self.others: dict[str, pd.DataFrame] = {}

    def add_comparison(self, observer: FittedObserver) -> Estimates:
        """Each variance model's row. Raises `NotMeasurableError` if the chosen one has no finite fit."""
        self.warnings += observer.warnings
        if "neutral" in self.weights:
            self.weights["neutral"] = observer.neutral
        best = observer.chosen.best
        estimates = observer.estimates() if best.status == OK else None
        for row, candidate in zip(self.rows, observer.candidates.values(), strict=True):
            row["status"] = candidate.best.status
            if candidate.best.status == OK:
                row |= _comparison_numbers(candidate, best.bic, estimates, self.model.responses)
                row |= _parameter_numbers(candidate.best, estimates)
            if candidate is observer.chosen:
                self.chosen = row
        if best.status != OK:
            raise NotMeasurableError(best.status.cause, best.status.detail)
        assert estimates is not None
        return estimates

    def add_estimates(self, observer: FittedObserver, estimates: Estimates) -> None:
        fit = estimates.fit
        limits = estimates.intervals.limits
        weights = fit.model.block(Features.name)
        low, high = limits[Features.name]
        design_effect = np.where(np.isnan(low), np.nan, estimates.inflation_of(Features.name).design_effect)
        columns = {
            "weight": fit.estimates[weights],
            "se": fit.errors[weights] * np.sqrt(design_effect),
            "low": low,
            "high": high,
            "design_effect": design_effect,
        }
        self.weights |= {name: observer.by_feature(values) for name, values in columns.items()}
        self.statuses = [OK if measured else _NOT_VARYING for measured in observer.measured]

        # A term has an interval even where it was not kept.
        widest = estimates.tested if observer.constrained else observer.chosen.fullest.with_lapse
        for term in _in_fit_table(widest or estimates.tested):
            if term.optional:
                self.chosen |= dict.fromkeys(term.parameters, 0.0)
                self.chosen |= {f"{name}_se": np.nan for name in term.parameters} | dict(term.details)
            if np.any(term.fitted):
                for name, (low, high) in zip(term.parameters, limits[term.name].T, strict=True):
                    self.chosen |= {f"{name}_low": low, f"{name}_high": high}
        self.chosen |= _parameter_numbers(fit, estimates)
        self.chosen |= self.model.responses.numbers(self.trials, fit, limits)
        if observer.constrained:
            self.chosen |= _fit_numbers(fit, estimates.tested, self.model.responses)
        walking = [Features.name] if self.model.drift else []
        self.others |= covariate_tables(self.trials, estimates.tested, estimates.inflation, limits, walking)
        if isinstance(fit.model.family, Probit):
            self.calibration = calibration(fit)
        self.warnings += map(PoorFitWarning, self._poor_fits(fit, estimates.intervals))
        if observer.constrained is None:
            self.warnings += map(PoorFitWarning, self._odd_comparisons())

    def add_direction(self, observer: FittedObserver, estimates: Estimates) -> UsedWeights | Reason:
        """The tests of the weights, and the weights at unit length."""
        used = used_weights(observer, estimates)
        if used.direction.any():
            relative = np.where(observer.measured, unit_length(used.direction, used.covariance), np.nan)
            self.weights |= zip(_RELATIVE, relative, strict=True)
        if self.model.shared:
            return Reason("one shared weight", "the weights' direction was imposed, not measured")

        p = feature_p(observer, estimates)
        fitted = ~np.isnan(estimates.intervals.limits[Features.name][0]) & np.isfinite(p)
        fitted &= estimates.tested.errors[estimates.tested.model.block(Features.name)] > 0
        p[~fitted] = np.nan
        p[fitted] = holm(p[fitted])
        self.weights["p_corrected"] = observer.by_feature(p)
        if self.chosen["weights_p"] > 0.05:
            return Reason("no feature was reliably used, so the weights have no direction")
        return used

    def add_bootstrap(self, observer: FittedObserver, estimates: Estimates, seed: int, jobs: Jobs) -> None:
        self.chosen["n_resamples"] = 0.0
        n_resamples = self.model.resamples_for(self.trials)
        fit = estimates.fit
        if not n_resamples or observer.constrained or not np.any(fit.model.terms[Features.name].fitted):
            return
        inflation = estimates.inflation_of(Features.name)
        groups = self.trials.group_codes
        try:
            if groups is not None:
                count_groups(groups)
            clusters = observer.order.clusters(inflation) if groups is None else groups
            resamples = bootstrap(fit, n_resamples, groups=clusters, seed=seed, jobs=jobs)
        except NotMeasurableError as error:
            self.warnings.append(NotMeasurableWarning(f"No bootstrap intervals: {error}."))
            return
        self.chosen["n_resamples"] = float(len(resamples))

        block = fit.model.block(Features.name)
        weights = fit.estimates[block]
        resamples = resamples[:, block]
        se = resamples.std(axis=0, ddof=1)
        limits = bootstrap_limits(weights, resamples)
        if clusters is not None:
            # Resamples of few clusters vary too little, and their spread is itself uncertain.
            df = int(clusters.max())
            factor = np.sqrt((df + 1) / df)
            if clusters is observer.order.batches:
                # By chance, or by cutting through repeats, batches can show less than the trials do.
                least = fit.errors[block] * np.sqrt(inflation.design_effect)
                factor = np.maximum(factor, least / se)
            se *= factor
            limits = weights + (limits - weights) * factor * stdtrit(df, 0.975) / Z95
        limits += selection_widening(observer.chosen, estimates.intervals, Features.name, inflation.radius)
        self.weights |= zip(_BOOTSTRAP, map(observer.by_feature, [se, *limits]), strict=True)

    def add_drift(self, fit: Fit | Reason, lapsing: Fit | None = None) -> Walk | Reason:
        """Fit the drift. ``lapsing`` is the fit with lapses, if it is open whether the observer had any."""
        if not self.model.drift:
            return Reason("not asked for")
        if isinstance(fit, Reason):
            self.others |= measure_drift(fit).tables  # the weights' own warning says why
            return fit
        blocks = None if self.trials.context is None else self.trials.context.blocks
        walking = [Bias.name, Features.name]
        if lapsing is not None and lapsing.status == OK:
            walk = attempted(partial(walk_with_earned_lapses, lapsing, walking, blocks=blocks))
        else:
            walk = attempted(partial(random_walk, fit, walking, blocks=blocks))
        found = measure_drift(walk)
        self.others |= found.tables
        self.warnings += found.warnings
        return walk

    def fail(self, reason: Reason) -> None:
        self.statuses = reason
        for row in self.rows:
            row.setdefault("status", reason)
        self.others |= covariate_tables(self.trials, reason)
        self.add_drift(reason)
        self.warnings += unmeasured("The weights", reason)

    def findings(self) -> Findings:
        self.chosen["chosen"] = True
        tables = {
            "weights": pd.DataFrame({**self.weights, "status": self.statuses}),
            "fit": pd.DataFrame(self.rows),
            "calibration": pd.DataFrame(self.calibration),
            **self.others,
        }
        return Findings(tables, self.warnings)

    def _poor_fits(self, fit: Fit, intervals: Intervals) -> list[str]:
        texts = []
        if intervals.open_ended:
            texts.append(
                "Lapses alone could explain this observer's errors, and the weights would then have no "
                "upper limit. The intervals assume that they do not. Collect harder trials."
            )
        if self.chosen["goodness_p"] < 0.01:
            texts.append(
                "The responses depart from the fitted curve (p < 0.01). "
                "The observer may use other features, or combine these in another way."
            )
        most = fit.model.family.most_lapse
        if fit.estimate(LAPSE) >= most and fit.model.terms[LAPSE].fitted:
            texts.append(
                f"The lapse rate is at its limit of {most}. The observer may have guessed still more often."
            )
        if (rarer := n_rarer(fit.model.family.responses)) < _FEWEST_PER_PARAMETER * fit.n_parameters:
            texts.append(
                f"Only {rarer:,} trials got a rarer response, for {fit.n_parameters} parameters. With "
                f"fewer than {_FEWEST_PER_PARAMETER} per parameter, weights come out too large."
            )
        return texts

    def _odd_comparisons(self) -> list[str]:
        texts: list[str] = []
        if not self.chosen["weights_p"] < 0.05:  # then there is nothing to compare
            return texts
        for row in self.rows:
            if row["status"] != OK:
                texts.append(f"`{row['variance']}` variance was left out of the comparison: {row['status']}.")
            if row["bic_over_chosen"] < 0:
                texts.append(
                    f"`{row['variance']}` variance has the lowest BIC but was not chosen: its gain vanishes "
                    "when the variance is tied to the simpler model's weights, as it does for a fit to noise."
                )
        return texts


def _comparison_numbers(
    candidate: Candidate, chosen_bic: float, estimates: Estimates | None, responses: ResponseType
) -> dict[str, Any]:
    """How a variance model compares with the chosen one, and with an observer who ignores the features."""
    fit = candidate.best
    tested = candidate.fullest.best
    null, n_null = responses.without_weights(tested)
    inflation = Inflation.none(1) if estimates is None else estimates.inflation_of(Features.name)
    _, p = inflation.ratio_test(2 * (tested.log_likelihood - null), tested.n_parameters - n_null)
    over_chosen = fit.bic - chosen_bic if np.isfinite(chosen_bic) else np.nan
    numbers = _fit_numbers(fit, tested, responses, null if fit is tested else None)
    return {**numbers, "bic_over_chosen": over_chosen, "weights_p": p}


def _fit_numbers(fit: Fit, tested: Fit, responses: ResponseType, null: float | None = None) -> dict[str, Any]:
    if null is None:
        null, _ = responses.without_weights(fit)
    # Measurements and angles have densities, for which this ratio would depend on their units.
    pseudo_r2 = np.nan if fit.model.family.has_outliers else 1 - fit.log_likelihood / null
    return {
        "log_likelihood": fit.log_likelihood,
        "n_parameters": float(fit.n_parameters),
        "bic": fit.bic,
        "pseudo_r2": pseudo_r2,
        **goodness_of_fit(tested).columns(),
    }


def _parameter_numbers(fit: Fit, estimates: Estimates | None) -> dict[str, float]:
    """The estimates and standard errors of the parameters that are no weights."""
    numbers = {Bias.name: 0.0, LAPSE: 0.0}
    for term in _in_fit_table(fit):
        block = fit.model.block(term.name)
        errors = np.where(fit.interior[block] | bool(term.branches), fit.errors[block], np.nan)
        design_effect = 1 if estimates is None else estimates.inflation_of(term.name).design_effect
        numbers |= zip(term.parameters, fit.estimates[block], strict=True)
        names = [f"{name}_se" for name in term.parameters]
        numbers |= zip(names, errors * np.sqrt(design_effect), strict=True)
    return numbers


def _in_fit_table(fit: Fit) -> list[Term]:
    return [
        term
        for term in fit.model.terms.values()
        if term.tabled and not isinstance(term, Features | Covariates)
    ]
