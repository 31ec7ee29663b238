"""One group's weights, model comparison and goodness of fit, as tables with their warnings."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import chdtrc, ndtr, xlogy

from idealobserver.behaviour.credit import level_check
from idealobserver.behaviour.credit.weight_model import FittedObserver, WeightModel
from idealobserver.behaviour.evidence import wild_values
from idealobserver.core.arrays import Floats
from idealobserver.core.errors import NotMeasurableError, NotMeasurableWarning, PoorFitWarning, unmeasured
from idealobserver.core.findings import Findings
from idealobserver.core.parallel import Jobs, stage
from idealobserver.core.status import OK, Reason
from idealobserver.core.trials import Trials
from idealobserver.model.fitting import Fit, fit_model
from idealobserver.model.goodness import Goodness, calibration, goodness_of_fit
from idealobserver.model.intervals import Intervals, bootstrap, likelihood_intervals, selection_widening
from idealobserver.model.lapses import LAPSE, MOST_LAPSE
from idealobserver.model.terms import Bias, Features
from idealobserver.model.variances import DELTA
from idealobserver.stats.intervals import bootstrap_limits, unit_length
from idealobserver.stats.resampling import holm

_NOT_VARYING = Reason(
    "constant feature", "it does not vary, or is not shown, on these trials, so it has no weight"
)
_BOOTSTRAP = ["bootstrap_se", "bootstrap_low", "bootstrap_high"]
_RELATIVE = ["relative", "relative_low", "relative_high"]
_WEIGHT_NUMBERS = ["weight", "se", "low", "high", "p_corrected", *_BOOTSTRAP, *_RELATIVE]
_COMPARISON = ["log_likelihood", "n_parameters", "bic", "bic_over_chosen", "pseudo_r2"]
_CALIBRATION = ["n_trials", "decision_variable", "observed", "predicted"]
# Chance hardly makes the bootstrap's intervals this much wider than the likelihood's.
_MUCH_WIDER = 1.2
# With fewer of the rarer response than this per parameter, maximum likelihood overstates the weights.
_FEWEST_PER_PARAMETER = 5


class UsedWeights(NamedTuple):
    """The weights up to a positive factor, and their covariance."""

    direction: Floats
    covariance: Floats


def measure_weights(
    trials: Trials, model: WeightModel, positive: object, *, seed: int, jobs: Jobs, check_levels: bool = False
) -> tuple[Findings, UsedWeights | Reason]:
    """Fit the models to complete trials. What cannot be measured is left empty, with its status.

    Where the weights have no measured direction, the reason is returned in their place.
    """
    tables = _Tables(trials, model)
    observer: FittedObserver | None
    try:
        with stage("Fitting"):
            observer = FittedObserver(trials, model, trials.coded("response").means(positive))
            tables.add_comparison(observer)
            intervals = likelihood_intervals(observer.chosen, observer.candidates)
            tables.add_estimates(observer, intervals)
        used = tables.add_direction(observer)
        tables.add_bootstrap(observer, intervals, seed, jobs)
    except NotMeasurableError as error:
        observer = None
        used = level_check.NO_WEIGHTS
        tables.fail(error.reason)
    if not (check_levels and level_check.applies(trials)):
        return tables.findings(), used
    check, tables.weights["relative_given_level"] = level_check.level_check(trials, positive, observer)
    return Findings.joined(tables.findings(), check), used


class _Tables:
    """Tables that start empty, and are filled as far as the trials allow."""

    def __init__(self, trials: Trials, model: WeightModel) -> None:
        self.trials = trials
        self.model = model
        self.warnings = wild_values(trials)
        self.calibration: dict[str, Any] = {name: np.array([]) for name in _CALIBRATION}

        self.statuses: Any = OK  # of the weights: one for all, or one each
        self.weights: dict[str, Any] = {
            "feature": list(trials.names),
            **dict.fromkeys(_WEIGHT_NUMBERS, np.nan),
        }
        if trials.versus is not None:
            total = trials.features.sum(axis=0) + trials.versus.sum(axis=0)
            self.weights["mean_total"] = total / max(len(trials), 1)
        if trials.shown is not None:
            self.weights["neutral"] = 0.0

        further = [name for term in model.terms(trials) for name in term.parameters]
        parameters = dict.fromkeys([Bias.name, DELTA, LAPSE, *further])
        estimates = [name + part for name in parameters for part in ("", "_se", "_low", "_high")]
        numbers = [*_COMPARISON, *estimates, "weights_p", *Goodness().columns(), "n_resamples"]
        self.rows: list[dict[str, Any]] = [
            {
                "variance": variance,
                "chosen": False,
                "n_trials": len(trials),
                "n_dropped": len(trials.dropped),
                **dict.fromkeys(numbers, np.nan),
            }
            for variance in model.variances(trials)
        ]
        self.chosen = self.rows[0]

    def add_comparison(self, observer: FittedObserver) -> None:
        """Each variance model's row. Raises `NotMeasurableError` if the chosen one has no finite fit."""
        self.warnings += observer.warnings
        if self.trials.shown is not None:
            self.weights["neutral"] = observer.neutral
        best = observer.chosen.best
        for row, candidate in zip(self.rows, observer.candidates, strict=True):
            row["status"] = candidate.best.status
            if candidate.best.status == OK:
                row |= _fit_numbers(candidate.best, best.bic)
            if candidate is observer.chosen:
                self.chosen = row
        if best.status != OK:
            raise NotMeasurableError(best.status.cause, best.status.detail)

    def add_estimates(self, observer: FittedObserver, intervals: Intervals) -> None:
        fit = observer.chosen.best
        weights = fit.model.block(Features.name)
        low, high = intervals.limits[Features.name]
        errors = np.sqrt(np.diag(fit.covariance))
        columns = {"weight": fit.estimates[weights], "se": errors[weights], "low": low, "high": high}
        self.weights |= {name: observer.by_feature(values) for name, values in columns.items()}
        self.statuses = [OK if measured else _NOT_VARYING for measured in observer.measured]

        widest = observer.chosen.with_lapse or fit  # λ has an interval even where it was not kept
        for term in widest.model.terms.values():
            if term.fitted and not isinstance(term, Features):
                for name, (low, high) in zip(term.parameters, intervals.limits[term.name].T, strict=True):
                    self.chosen |= {f"{name}_low": low, f"{name}_high": high}
        self.calibration = calibration(fit)
        self.warnings += map(PoorFitWarning, self._poor_fits(fit, intervals))

    def add_direction(self, observer: FittedObserver) -> UsedWeights | Reason:
        """The tests of the weights, and the weights at unit length."""
        direction, covariance = observer.chosen.best.direction(Features.name)
        to_features = observer.to_features
        used = UsedWeights(to_features @ direction, to_features @ covariance @ to_features.T)
        if used.direction.any():
            relative = np.where(observer.measured, unit_length(*used), np.nan)
            self.weights |= zip(_RELATIVE, relative, strict=True)
        if self.model.shared:
            return Reason("one shared weight", "the weights' direction was imposed, not measured")

        p = 2 * ndtr(-np.abs(direction) / np.sqrt(np.diag(covariance)))
        self.weights["p_corrected"] = observer.by_feature(holm(p))
        if self.chosen["weights_p"] > 0.05:
            return Reason("no feature was reliably used, so the weights have no direction")
        return used

    def add_bootstrap(self, observer: FittedObserver, intervals: Intervals, seed: int, jobs: Jobs) -> None:
        self.chosen["n_resamples"] = 0.0
        n_resamples = self.model.resamples_for(self.trials)
        if not n_resamples:
            return
        fit = observer.chosen.best
        try:
            resamples = bootstrap(fit, n_resamples, groups=self.trials.group_codes, seed=seed, jobs=jobs)
        except NotMeasurableError as error:
            self.warnings.append(NotMeasurableWarning(f"No bootstrap intervals: {error}."))
            return
        self.chosen["n_resamples"] = float(len(resamples))

        weights = fit.model.block(Features.name)
        limits = bootstrap_limits(fit.estimates[weights], resamples[:, weights])
        limits += selection_widening(fit, intervals, Features.name)
        summaries = [resamples[:, weights].std(axis=0, ddof=1), *limits]
        self.weights |= zip(_BOOTSTRAP, map(observer.by_feature, summaries), strict=True)

        widths = self.weights["bootstrap_high"] - self.weights["bootstrap_low"]
        ratio = np.nanmean(widths / (self.weights["high"] - self.weights["low"]))
        if ratio > _MUCH_WIDER:
            self.warnings.append(
                PoorFitWarning(
                    f"The bootstrap's intervals are {ratio:.2f} times as wide as the analytic ones, which "
                    "assume that the model is right. Report the bootstrap's."
                )
            )

    def fail(self, reason: Reason) -> None:
        self.statuses = reason
        for row in self.rows:
            row.setdefault("status", reason)
        self.warnings += unmeasured("The weights", reason)

    def findings(self) -> Findings:
        self.chosen["chosen"] = True
        tables = {
            "weights": pd.DataFrame({**self.weights, "status": self.statuses}),
            "fit": pd.DataFrame(self.rows),
            "calibration": pd.DataFrame(self.calibration),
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
        if fit.estimate(LAPSE) >= MOST_LAPSE and fit.model.terms[LAPSE].fitted:
            texts.append(
                f"The lapse rate is at its limit of {MOST_LAPSE}. The observer may have guessed still more "
                "often."
            )
        n_rarer = int(np.bincount(fit.model.family.responses.astype(int)).min())
        if n_rarer < _FEWEST_PER_PARAMETER * fit.n_parameters:
            texts.append(
                f"Only {n_rarer:,} trials got the rarer response, for {fit.n_parameters} parameters. With "
                f"fewer than {_FEWEST_PER_PARAMETER} per parameter, weights come out too large."
            )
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


def _fit_numbers(fit: Fit, chosen_bic: float) -> dict[str, float]:
    """A row of the table ``fit``."""
    null, n_null = _without_weights(fit)
    numbers: dict[str, Any] = {
        "log_likelihood": fit.log_likelihood,
        "n_parameters": float(fit.n_parameters),
        "bic": fit.bic,
        "bic_over_chosen": fit.bic - chosen_bic if np.isfinite(chosen_bic) else np.nan,
        "pseudo_r2": 1 - fit.log_likelihood / null,
        "weights_p": chdtrc(fit.n_parameters - n_null, max(2 * (fit.log_likelihood - null), 0)),
        Bias.name: 0.0,
        LAPSE: 0.0,
        **goodness_of_fit(fit).columns(),
    }
    errors = np.where(fit.interior, np.sqrt(np.diag(fit.covariance)), np.nan)
    for term in fit.model.terms.values():
        if not isinstance(term, Features):
            block = fit.model.block(term.name)
            numbers |= zip(term.parameters, fit.estimates[block], strict=True)
            numbers |= zip((f"{name}_se" for name in term.parameters), errors[block], strict=True)
    return numbers


def _without_weights(fit: Fit) -> tuple[float, int]:
    """The log-likelihood and the number of parameters of an observer who ignores the features."""
    gone = (Features.name, DELTA, LAPSE)
    left = set(fit.model.terms) - set(gone)
    if left - {Bias.name}:
        null = fit_model(fit.model.with_terms(without=gone))
        return null.log_likelihood, null.n_parameters
    counts = np.bincount(fit.model.family.responses.astype(int))
    rates = counts / counts.sum() if left else 0.5
    return float(xlogy(counts, rates).sum()), len(left)
