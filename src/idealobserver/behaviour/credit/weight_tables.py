"""One group's weights, model comparison and goodness of fit, as tables with their warnings."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import chdtrc, ndtr, xlogy

from idealobserver.behaviour.coding import is_label
from idealobserver.behaviour.credit import level_check
from idealobserver.behaviour.credit.weight_model import WeightModel
from idealobserver.behaviour.evidence import centred_evidence, neutral_values, wild_values
from idealobserver.core.arrays import Floats
from idealobserver.core.errors import NotMeasurableError, NotMeasurableWarning, PoorFitWarning, unmeasured
from idealobserver.core.findings import Findings
from idealobserver.core.parallel import Jobs, stage
from idealobserver.core.status import OK
from idealobserver.core.trials import Trials
from idealobserver.core.wording import listing
from idealobserver.model.goodness import calibration, goodness_of_fit
from idealobserver.model.probit import BIAS, DELTA, LAPSE, MOST_LAPSE, TIED, WEIGHTS, ProbitData
from idealobserver.model.probit_fit import Candidate, ProbitFit, check_enough_trials, choose, fit_candidates
from idealobserver.model.probit_intervals import bootstrap, likelihood_limits, selection_widening
from idealobserver.stats.design import varies
from idealobserver.stats.intervals import bootstrap_limits, unit_length
from idealobserver.stats.resampling import holm

_NOT_VARYING = "constant feature: it does not vary, or is not shown, on these trials, so it has no weight"
_OTHERS = {"bias": BIAS, "delta": DELTA, "lapse": LAPSE}
_BOOTSTRAP = ["bootstrap_se", "bootstrap_low", "bootstrap_high"]
_WEIGHT_NUMBERS = ["weight", "se", "low", "high", "p_corrected", *_BOOTSTRAP]
_RELATIVE = ["relative", "relative_low", "relative_high"]
_FIT_NUMBERS = [
    *("log_likelihood", "n_parameters", "bic", "bic_over_chosen", "pseudo_r2"),
    *(f"{name}{part}" for name in _OTHERS for part in ("", "_se", "_low", "_high")),
    *("weights_p", "goodness_chi2", "goodness_df", "goodness_p", "n_resamples"),
]
_CALIBRATION = ["n_trials", "decision_variable", "observed", "predicted"]


class UsedWeights(NamedTuple):
    """The weights up to a positive factor, and their covariance."""

    direction: Floats
    covariance: Floats


def measure_weights(
    trials: Trials, model: WeightModel, positive: object, *, seed: int, jobs: Jobs, check_levels: bool = False
) -> tuple[Findings, UsedWeights | str]:
    """Fit the models to complete trials. What cannot be measured is left empty, with its status.

    Where the weights have no measured direction, the reason is returned in their place.
    """
    tables = _Tables(trials, model)
    try:
        with stage("Fitting"):
            used = tables.fill(positive)
        tables.add_bootstrap(seed, jobs)
    except NotMeasurableError as error:
        used = level_check.NO_WEIGHTS
        tables.fail(str(error))
    if not (check_levels and level_check.applies(trials)):
        return tables.findings(), used
    fitted = tables.chosen["status"] == OK
    check, direction = level_check.level_check(trials, positive, tables.fit if fitted else None)
    status = tables.weights.pop("status")
    given = (
        np.nan
        if direction is None
        else tables.by_feature(direction / np.linalg.norm(tables.spread @ direction))
    )
    tables.weights |= {"relative_given_level": given, "status": status}
    return Findings.joined(tables.findings(), check), used


class _Tables:
    """Tables that start empty, and are filled as far as the trials allow."""

    def __init__(self, trials: Trials, model: WeightModel) -> None:
        self.trials, self.model, self.variances = trials, model, model.variances(trials)
        self.warnings = wild_values(trials)
        self.weights: dict[str, Any] = {"feature": list(trials.names)}
        self.weights |= dict.fromkeys([*_WEIGHT_NUMBERS, *_RELATIVE], np.nan)
        if trials.versus is not None:
            mean = (trials.features.sum(axis=0) + trials.versus.sum(axis=0)) / max(len(trials), 1)
            self.weights["mean_total"] = mean
        if trials.shown is not None:
            self.weights["neutral"] = 0.0
        sizes = {"n_trials": len(trials), "n_dropped": len(trials.dropped)}
        self.rows: list[dict[str, Any]] = [
            {"variance": name, "chosen": False, **sizes, **dict.fromkeys(_FIT_NUMBERS, np.nan), "status": ""}
            for name in self.variances
        ]
        self.chosen = self.rows[0]
        self.calibration: dict[str, Any] = {name: np.array([]) for name in _CALIBRATION}

    def fill(self, positive: object) -> UsedWeights | str:
        candidates = self._fit_about_neutral(positive)
        winner = choose(candidates)
        self.chosen, self.fit = self.rows[winner], candidates[winner].best
        for row, candidate in zip(self.rows, candidates, strict=True):
            row |= self._row(candidate.best, self.fit.bic)
        if self.fit.status != OK:
            raise NotMeasurableError(self.fit.status)
        self._add_intervals(candidates[winner], candidates)
        self.calibration = calibration(self.fit)
        self._add_warnings()

        direction, covariance = self.fit.direction
        p = 2 * ndtr(-np.abs(direction) / np.sqrt(np.diag(covariance)))
        self.weights["p_corrected"] = np.nan if self.model.shared else self.by_feature(holm(p))
        used = UsedWeights(self.spread @ direction, self.spread @ covariance @ self.spread.T)
        if used.direction.any():
            relative = np.where(self.measured, unit_length(used.direction, used.covariance), np.nan)
            self.weights |= zip(_RELATIVE, relative, strict=True)
        if self.model.shared:
            return "one shared weight: the weights' direction was imposed, not measured"
        if self.chosen["weights_p"] > 0.05:
            return "no feature was reliably used, so the weights have no direction"
        return used

    def fail(self, status: str) -> None:
        self.weights["status"] = status
        for row in self.rows:
            row["status"] = row["status"] or status
        self.warnings += unmeasured("The weights", status)

    def add_bootstrap(self, seed: int, jobs: Jobs) -> None:
        n_resamples, groups = self.model.resamples_for(self.trials), self.trials.group_codes
        self.chosen["n_resamples"] = 0.0
        if not n_resamples:
            return
        try:
            resamples = bootstrap(self.fit, n_resamples, groups=groups, seed=seed, jobs=jobs)[:, WEIGHTS]
        except NotMeasurableError as error:
            self.warnings.append(NotMeasurableWarning(f"No bootstrap intervals: {error}."))
            return
        self.chosen["n_resamples"] = float(len(resamples))
        limits = bootstrap_limits(self.fit.estimates[WEIGHTS], resamples)
        limits += selection_widening(self.fit, self.limits)[:, WEIGHTS]
        summaries = [resamples.std(axis=0, ddof=1), *limits]
        self.weights |= zip(_BOOTSTRAP, map(self.by_feature, summaries), strict=True)
        widths = [self.weights[f"{kind}high"] - self.weights[f"{kind}low"] for kind in ("bootstrap_", "")]
        if (ratio := np.nanmean(widths[0] / widths[1])) > 1.2:
            self.warnings.append(
                PoorFitWarning(
                    f"The bootstrap's intervals are {ratio:.2f} times as wide as the analytic ones, which "
                    "assume that the model is right. Report the bootstrap's."
                )
            )

    def findings(self) -> Findings:
        self.chosen["chosen"] = True
        tables = {
            "weights": pd.DataFrame(self.weights),
            "fit": pd.DataFrame(self.rows),
            "calibration": pd.DataFrame(self.calibration),
        }
        return Findings(tables, self.warnings)

    def _fit_about_neutral(self, positive: object) -> list[Candidate]:
        """Where samples are off-centre, measure them from their midpoint if that fits better than zero."""
        candidates, neutral = self._fit(positive, None), neutral_values(self.trials)
        if not self.measured.all():
            names = listing(np.array(self.trials.names)[~self.measured])
            self.warnings.append(NotMeasurableWarning(f"No weight for {names}, which did not vary."))
        if neutral.any():
            outcome = "Zero is taken to favour neither response. If that is wrong, centre them."
            if self.model.variance != "constant":
                centred = self._fit(positive, neutral)
                if min(each.best.bic for each in centred) < min(each.best.bic for each in candidates):
                    candidates, self.weights["neutral"] = centred, neutral
                    outcome = (
                        "They are measured from their midpoint (`neutral` in the weights), which fits better."
                    )
            self.warnings.append(PoorFitWarning(f"The samples are not centred on zero. {outcome}"))
        return candidates

    def _fit(self, positive: object, neutral: Floats | None) -> list[Candidate]:
        """Fit the features that vary. ``spread`` then maps the fitted weights to all the features."""
        trials, model, evidence = self.trials, self.model, centred_evidence(self.trials, neutral)
        assert trials.response is not None
        chose_positive, names = is_label(trials.response, positive), np.array(trials.names)
        if model.shared:
            evidence, names = evidence.sum(axis=1, keepdims=True), np.array(["the sum of the features"])
        kept = varies(evidence) if model.bias else np.asarray(evidence.any(axis=0))
        check_enough_trials(chose_positive, int(kept.sum()) + model.bias)
        if not kept.any():
            raise NotMeasurableError("constant features: none of them varies over these trials")
        self.spread = np.ones((len(trials.names), 1)) if model.shared else np.eye(len(kept))[:, kept]
        self.measured = self.spread.sum(axis=1) > 0
        self.weights["status"] = [OK if measured else _NOT_VARYING for measured in self.measured]
        if not kept.all():
            evidence = evidence[:, kept]

        variances, total = list(self.variances), None
        if variances == ["count"] and model.delta is None and not varies(np.asarray(trials.count)):
            raise NotMeasurableError("one count only: every trial has as many samples, so δ is undefined")
        if set(TIED) & set(variances) and trials.versus is not None:
            total = (trials.features + trials.versus) @ self.spread
        data = ProbitData(evidence, chose_positive, bias=model.bias, count=trials.count, total=total)
        return fit_candidates(data, names[kept].tolist(), variances, lapse=model.lapse, delta=model.delta)

    def _row(self, fit: ProbitFit, chosen_bic: float) -> dict[str, Any]:
        if fit.status != OK:
            return {"status": fit.status}
        data = fit.likelihood.data
        counts = np.bincount(data.positive)
        null = xlogy(counts, counts / counts.sum() if data.bias else 0.5).sum()
        estimates, errors = fit.estimates, np.sqrt(np.diag(fit.covariance))
        row = {
            "log_likelihood": fit.log_likelihood,
            "n_parameters": float(fit.free.sum()),
            "bic": fit.bic,
            "bic_over_chosen": fit.bic - chosen_bic if np.isfinite(chosen_bic) else np.nan,
            "pseudo_r2": 1 - fit.log_likelihood / null,
            "weights_p": chdtrc(fit.free.sum() - data.bias, max(2 * (fit.log_likelihood - null), 0)),
            **dict(zip(["goodness_chi2", "goodness_df", "goodness_p"], goodness_of_fit(fit), strict=True)),
            **{name: estimates[index] for name, index in _OTHERS.items()},
            **{f"{name}_se": errors[index] for name, index in _OTHERS.items() if fit.interior[index]},
            "status": OK,
        }
        return row | ({"delta": np.nan} if fit.likelihood.variance == "constant" else {})

    def _add_intervals(self, candidate: Candidate, rivals: list[Candidate]) -> None:
        self.limits = limits = likelihood_limits(candidate, rivals)
        errors = np.sqrt(np.diag(self.fit.covariance))
        columns = {"weight": self.fit.estimates, "se": errors, "low": limits.low, "high": limits.high}
        self.weights |= {name: self.by_feature(values[WEIGHTS]) for name, values in columns.items()}
        free = (candidate.with_lapse or self.fit).free
        for name, index in _OTHERS.items():
            if free[index]:
                self.chosen |= {f"{name}_low": limits.low[index], f"{name}_high": limits.high[index]}
        if limits.open_ended:
            self.warnings.append(
                PoorFitWarning(
                    "Lapses alone could explain this observer's errors, and the weights would then have no "
                    "upper limit. The intervals assume that they do not. Collect harder trials."
                )
            )

    def _add_warnings(self) -> None:
        rarer = int(np.bincount(self.fit.likelihood.data.positive).min())
        n_parameters, texts = self.fit.free.sum(), []
        if self.chosen["goodness_p"] < 0.01:
            texts.append(
                "The responses depart from the fitted curve (p < 0.01). "
                "The observer may use other features, or combine these in another way."
            )
        if self.fit.free[LAPSE] and not self.fit.interior[LAPSE] and self.chosen["lapse"] > 0:
            texts.append(
                f"The lapse rate is at its limit of {MOST_LAPSE}. The observer may have guessed still more "
                "often."
            )
        if rarer < 5 * n_parameters:
            texts.append(
                f"Only {rarer:,} trials got the rarer response, for {n_parameters} parameters. With fewer "
                "than 5 a parameter, weights come out too large."
            )
        for row in self.rows if self.chosen["weights_p"] < 0.05 else []:  # else there is nothing to compare
            if row["status"] != OK:
                texts.append(f"`{row['variance']}` variance was left out of the comparison: {row['status']}.")
            if row["bic_over_chosen"] < 0:
                texts.append(
                    f"`{row['variance']}` variance has the lowest BIC but was not chosen: its gain vanishes "
                    "when the variance is tied to the simpler model's weights, as it does for a fit to noise."
                )
        self.warnings += map(PoorFitWarning, texts)

    def by_feature(self, values: Floats) -> Floats:
        return np.where(self.measured, self.spread @ values, np.nan)
