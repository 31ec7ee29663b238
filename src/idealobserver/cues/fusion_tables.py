"""One group's tables of `fuse`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from idealobserver.core.arrays import Bools, Floats
from idealobserver.core.errors import (
    OK,
    IdealObserverWarning,
    NotMeasurableError,
    NotMeasurableWarning,
    PoorFitWarning,
    counted,
)
from idealobserver.core.grouping import Findings
from idealobserver.core.seeds import generator
from idealobserver.core.trials import Trials
from idealobserver.cues.comparison import Cues, compare_models, no_comparison
from idealobserver.cues.conditions import Condition, JointFit, ResponseModel
from idealobserver.cues.fusion import weak_fusion
from idealobserver.stats.intervals import UNKNOWN, Estimate, draws_within, from_draws
from idealobserver.stats.profile import profile_limits

NO_CONFLICT = "no conflict: a weight shows only if its cue's conflict with the others varies between trials"
_SHALLOW = "weak sensitivity: the responses follow these cues too weakly for their weights to be bounded"
_MOST_CONFLICTS = 8
_CONFLICT_COLUMNS = {
    **dict.fromkeys(("combination", "cue"), str),
    "conflict": float,
    "n_trials": int,
    **dict.fromkeys(("weight", "se", "low", "high"), float),
    "status": str,
}


def conflict_sizes(trials: Trials) -> Floats:
    """The greatest difference between the cues of each trial, without the error of subtracting them."""
    assert trials.shown is not None
    values = trials.features
    sizes = values.max(axis=1, where=trials.shown, initial=-np.inf) - values.min(
        axis=1, where=trials.shown, initial=np.inf
    )
    rounded: Floats = sizes.round(9 - int(np.log10(np.abs(values).max(initial=0) or 1)))
    return rounded


class GroupFusion:
    """The fits of one group's single-cue and combined trials.

    ``trials`` have numeric responses, ±1 if binary, and mark the cues that were ``shown``.
    """

    def __init__(
        self, trials: Trials, combinations: Sequence[Cues], model: ResponseModel, max_conflict: float
    ) -> None:
        assert trials.shown is not None and trials.response is not None
        self.trials, self.combinations, self.model = trials, combinations, model
        self.sizes, places = conflict_sizes(trials), np.arange(len(trials.names))
        self.near = self.sizes <= max_conflict
        self.rows: dict[Cues, Bools] = {
            cues: (trials.shown == np.isin(places, cues)).all(axis=1)
            for cues in [*((int(cue),) for cue in places), *combinations]
        }
        self.responses = trials.response * self._direction()
        self.conditions: dict[Cues, Condition] = {}
        self.centres: dict[Cues, float] = {}
        self.faults: dict[Cues, str] = {}
        for cues, rows in self.rows.items():
            try:
                self.conditions[cues] = self._condition(cues, rows & self.near, model)
            except NotMeasurableError as error:
                self.faults[cues] = f"{error} ({self._name(cues, '`')})"
        self.fit, self.slopes, self.lapse = self._fit_jointly()

    def findings(self, seed: int) -> Findings:
        """The tables ``fusion``, ``models``, ``conditions`` and ``conflict``."""
        fusion = pd.DataFrame([row for cues in self.combinations for row in self._fusion_rows(cues, seed)])
        tested = [cues for cues in self.combinations if not self._faults(cues)]
        if self.fit is not None and tested:
            models = compare_models(self.fit, self.conditions, tested)
        else:
            models = no_comparison(self._faults(self.combinations[0])[0])
        conflict = pd.DataFrame(
            [row for cues in self.combinations for row in self._conflict_rows(cues)],
            columns=list(_CONFLICT_COLUMNS),
        )
        conditions = pd.DataFrame([self._condition_row(cues) for cues in self.rows])
        tables = {"fusion": fusion, "models": models, "conditions": conditions}
        return Findings({**tables, "conflict": conflict.astype(_CONFLICT_COLUMNS)}, self._doubts())

    def _direction(self) -> int:
        """−1 if the positive response goes with lower values, as it does for half of counterbalanced keys."""
        level, total = self.trials.features.sum(axis=1), 0.0
        for cues, rows in self.rows.items():
            if rows.any() and np.ptp(level[rows]) > 1e-7 * np.abs(self.trials.features).max():
                total += (
                    (level[rows] - level[rows].mean()) @ np.asarray(self.trials.response)[rows] / len(cues)
                )
        self.reversed = total < 0 and not self.model.unit_gain
        return -1 if self.reversed else 1

    def _condition(self, cues: Cues, rows: Bools, model: ResponseModel) -> Condition:
        if rows.any():
            return Condition(self.trials.features[rows][:, cues], self.responses[rows], model)
        if len(cues) > 1:
            raise NotMeasurableError(
                "no combined trials" + ": all are beyond `--max-conflict`" * bool(self.rows[cues].any())
            )
        raise NotMeasurableError(
            "no single-cue trials: they need the other cues' cells empty, and must pass `--where`. With "
            "`--by`, empty their cell in a column that does not apply to them"
        )

    def _fit_jointly(self) -> tuple[JointFit | None, dict[Cues, Estimate], Estimate]:
        try:
            fit = JointFit(list(self.conditions.values()), self.model) if self.conditions else None
        except NotMeasurableError as error:
            self.faults |= dict.fromkeys(self.conditions, str(error))
            fit, self.conditions = None, {}
        if fit is None:
            return None, {}, UNKNOWN
        places = [place.start for place in fit.places] + [len(fit.free) - 1] * bool(fit.free[-1])
        limits = profile_limits(fit.objective, fit.parameters, fit.free, places)
        expansion = fit.expansion(fit.parameters)
        for index, (cues, place) in enumerate(zip(self.conditions, places, strict=False)):
            # Few trials make slopes too steep. Each limit moves in proportion, so none changes sign.
            slope = fit.parameters[place]
            factor = 1 + np.clip(expansion.median_bias(place) / slope, 0, 0.25) if expansion else 1
            limits[:, index] = limits[0, index] / factor, max(limits[1, index] / factor, slope)
            self.centres[cues] = slope / factor
        found = [Estimate(fit.parameters[place], *pair) for place, pair in zip(places, limits.T, strict=True)]
        lapse = found[-1] if fit.free[-1] else Estimate(fit.parameters[-1], np.nan, np.nan)
        return fit, dict(zip(self.conditions, found, strict=False)), lapse

    def _faults(self, cues: Cues) -> list[str]:
        return [self.faults[part] for part in [*((cue,) for cue in cues), cues] if part in self.faults]

    def _sigma(self, cues: Cues) -> Estimate:
        slope = self.slopes.get(cues, UNKNOWN)
        return Estimate(1 / slope.value, 1 / slope.high, np.inf if slope.low <= 0 else 1 / slope.low)

    def _fusion_rows(self, cues: Cues, seed: int) -> list[dict[str, Any]]:
        """Single-cue and combined trials are independent, so their estimates' draws combine freely."""
        rng = generator(seed, "fusion")
        with np.errstate(divide="ignore"):
            *single, combined = (
                1
                / np.maximum(
                    draws_within(self.slopes.get(part, UNKNOWN), rng, centre=self.centres.get(part)), 0
                )
                for part in [*((cue,) for cue in cues), cues]
            )
        sigmas = np.column_stack(single)
        observed: Floats = np.full((4, len(cues)), np.nan)
        predicted: Floats = sigmas * np.nan
        spread: Floats = combined * np.nan
        if not np.isnan(sigmas).any():
            fused = weak_fusion(np.zeros(len(cues)), np.minimum(sigmas, 1e9 * sigmas[0]))
            predicted, spread = fused.weights, fused.sigma
        if self.fit is not None and cues in self.conditions:
            observed = self.fit.weights(list(self.conditions.values()), list(self.conditions).index(cues))
        shared = {
            **from_draws(spread).columns("predicted_sigma"),
            **self._sigma(cues).columns("combined_sigma"),
            **from_draws(combined - spread).columns("sigma_difference"),
            **from_draws(combined / spread).columns("sigma_ratio"),
        }
        rows = []
        for place, cue in enumerate(cues):
            weight = Estimate(*observed[[0, 2, 3], place])
            faults = self._faults(cues) or [self._weight_status(self.conditions[cues], place, weight.value)]
            rows.append(
                {
                    "combination": self._name(cues),
                    "cue": self.trials.names[cue],
                    **self._sigma((cue,)).columns("sigma"),
                    **from_draws(predicted[:, place]).columns("predicted_weight"),
                    **weight.columns("observed_weight"),
                    "observed_weight_se": observed[1, place],
                    **from_draws(draws_within(weight, rng) - predicted[:, place]).columns(
                        "weight_difference"
                    ),
                    **shared,
                    "status": "; ".join(dict.fromkeys(faults)),
                }
            )
        return rows

    @staticmethod
    def _weight_status(condition: Condition, place: int, weight: float) -> str:
        return NO_CONFLICT if not condition.in_conflict[place] else _SHALLOW if np.isnan(weight) else OK

    def _condition_row(self, cues: Cues) -> dict[str, Any]:
        names = (
            ("gain", "residual_sigma") if self.model.continuous else ("pse", "log_likelihood", "goodness_p")
        )
        details = self.conditions[cues].details if cues in self.conditions else {}
        return {
            "cues": self._name(cues),
            "n_trials": int((self.rows[cues] & self.near).sum()),
            "n_beyond": int((self.rows[cues] & ~self.near).sum()),
            **self._sigma(cues).columns("sigma"),
            **{name: float(details.get(name, np.nan)) for name in names},
            **({} if self.model.continuous else self.lapse.columns("lapse")),
            "reversed": bool(self.reversed),
            "status": self.faults.get(cues, OK),
        }

    def _conflict_rows(self, cues: Cues) -> list[list[Any]]:
        """Weights at each size of conflict, or in bins of equally many trials where the sizes are many."""
        conflicting, agreeing = self.rows[cues] & (self.sizes > 0), self.rows[cues] & (self.sizes == 0)
        edges = np.unique(self.sizes[conflicting])
        if len(edges) > _MOST_CONFLICTS:
            n_bins = int(np.clip(conflicting.sum() // 100, 1, 5))
            edges = np.unique(
                np.quantile(self.sizes[conflicting], np.arange(1, n_bins + 1) / n_bins, method="higher")
            )
        bins, found = np.searchsorted(edges, self.sizes), []
        model = replace(self.model, lapse=float(np.nan_to_num(self.lapse.value)))
        for rows in (conflicting & (bins == place) for place in range(len(edges))):
            # A conflict of one sign looks like a bias, unless the trials without conflict show the bias.
            signs = np.sign(np.diff(self.trials.features[rows][:, cues]))
            try:
                alone = [self._condition(cues, rows | (agreeing & (signs == signs[0]).all()), model)]
                weights = JointFit(alone, model).weights(alone, 0)
                statuses = [self._weight_status(alone[0], *each) for each in enumerate(weights[0])]
            except NotMeasurableError as error:
                weights, statuses = np.full((4, len(cues)), np.nan), [str(error)] * len(cues)
            size = self.sizes[rows].mean() if np.ptp(self.sizes[rows]) else self.sizes[rows][0]
            found += [
                [self._name(cues), self.trials.names[cue], size, rows.sum(), *weight, status]
                for cue, weight, status in zip(cues, weights.T, statuses, strict=True)
            ]
        return found

    def _doubts(self) -> list[IdealObserverWarning]:
        doubts: list[IdealObserverWarning] = [
            NotMeasurableWarning(f"Not measurable: {fault}.") for fault in dict.fromkeys(self.faults.values())
        ]
        for cues, condition in self.conditions.items():
            name = self._name(cues, "`")
            if self.slopes[cues].low <= 0:
                doubts.append(
                    PoorFitWarning(f"σ has no upper limit for {name}: the responses may be guesses.")
                )
            if self.model.continuous and condition.stray:
                text = (
                    f"With {name}, {counted(condition.stray, 'response')} lay over six σ from the fit, which "
                    "inflates σ. Leave out slips and codes for no response, and unwrap angles."
                )
                doubts.append(PoorFitWarning(text))
        return doubts

    def _name(self, cues: Cues, quote: str = "") -> str:
        return " + ".join(f"{quote}{self.trials.names[cue]}{quote}" for cue in cues)
