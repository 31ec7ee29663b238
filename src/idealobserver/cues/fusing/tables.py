"""One group's tables of `fuse`."""

from typing import Any

import numpy as np
import pandas as pd

from idealobserver.behaviour.evidence import wild_values
from idealobserver.core.arrays import Floats
from idealobserver.core.errors import (
    IdealObserverWarning,
    NotMeasurableError,
    NotMeasurableWarning,
    PoorFitWarning,
)
from idealobserver.core.findings import Findings
from idealobserver.core.seeds import generator
from idealobserver.core.status import OK
from idealobserver.core.wording import counted
from idealobserver.cues.fusing.comparison import Cues, compare_models, no_comparison
from idealobserver.cues.fusing.conditions import Condition, JointFit
from idealobserver.cues.fusing.group_fit import OTHER_GAIN, GroupFit, with_singles
from idealobserver.cues.fusion import weak_fusion
from idealobserver.stats.intervals import UNKNOWN, Estimate, draws_within, from_draws

NO_CONFLICT = "no conflict: a weight shows only if its cue's conflict with the others varies between trials"
_SHALLOW = "unbounded weight: the conflicts are too small, or the responses follow these cues too weakly"
_MOST_CONFLICTS = 8
_CONFLICT_COLUMNS = {
    **dict.fromkeys(("combination", "cue"), str),
    "conflict": float,
    "n_trials": int,
    **dict.fromkeys(("weight", "se", "low", "high"), float),
    "status": str,
}


class GroupFusion(GroupFit):
    """A group's fits, as tables."""

    def findings(self, seed: int) -> Findings:
        """The tables ``fusion``, ``models``, ``conditions`` and ``conflict``."""
        conflict = [row for cues in self.combinations for row in self._conflict_rows(cues)]
        tables = {
            "fusion": pd.DataFrame(
                [row for cues in self.combinations for row in self._fusion_rows(cues, seed)]
            ),
            "models": self._models(),
            "conditions": pd.DataFrame([self._condition_row(cues) for cues in self.rows]),
            "conflict": pd.DataFrame(conflict, columns=list(_CONFLICT_COLUMNS)).astype(_CONFLICT_COLUMNS),
        }
        return Findings(tables, self._warnings())

    def _models(self) -> pd.DataFrame:
        tested = [cues for cues in self.combinations if not self._faults(cues)]
        if self.fit is None or not tested:
            table = no_comparison(self._faults(self.combinations[0])[0])
        else:
            table = compare_models(self.lapsing or self.fit, self.conditions, tested)
        table.insert(1, "tested_on", ", ".join(map(self._name, tested)))
        table.insert(2, "lapses_allowed", self.lapsing is not None or self.model.lapse != 0)
        return table

    def _sigma(self, cues: Cues) -> Estimate:
        slope = self.slopes.get(cues, UNKNOWN)
        return Estimate(1 / slope.value, 1 / slope.high, np.inf if slope.low <= 0 else 1 / slope.low)

    def _fusion_rows(self, cues: Cues, seed: int) -> list[dict[str, Any]]:
        """Single-cue and combined trials are independent, so their estimates' draws combine freely."""
        rng = generator(seed, "fusion")
        slopes = [
            draws_within(self.slopes.get(part, UNKNOWN), rng, centre=self.centres.get(part))
            for part in with_singles(cues)
        ]
        with np.errstate(divide="ignore"):
            *single, combined = 1 / np.maximum(slopes, 0)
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
            difference = from_draws(draws_within(weight, rng) - predicted[:, place])
            rows.append(
                {
                    "combination": self._name(cues),
                    "cue": self.trials.names[cue],
                    **self._sigma((cue,)).columns("sigma"),
                    **from_draws(predicted[:, place]).columns("predicted_weight"),
                    **weight.columns("observed_weight"),
                    "observed_weight_se": observed[1, place],
                    **difference.columns("weight_difference"),
                    **shared,
                    "status": "; ".join(dict.fromkeys(faults)),
                }
            )
        return rows

    @staticmethod
    def _weight_status(condition: Condition, place: int, weight: float) -> str:
        if not condition.in_conflict[place]:
            return NO_CONFLICT
        return _SHALLOW if np.isnan(weight) else OK

    def _condition_row(self, cues: Cues) -> dict[str, Any]:
        names = (
            ("gain", "residual_sigma") if self.model.continuous else ("pse", "log_likelihood", "goodness_p")
        )
        details = self.details.get(cues, {})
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
        for rows in (conflicting & (bins == place) for place in range(len(edges))):
            # A conflict of one sign looks like a bias, unless the trials without conflict show the bias.
            signs = np.sign(np.diff(self.trials.features[rows][:, cues]))
            try:
                alone = [self._condition(cues, rows | (agreeing & (signs == signs[0]).all()), self.settled)]
                weights = JointFit(alone, self.settled).weights(alone, 0)
                statuses = [self._weight_status(alone[0], *each) for each in enumerate(weights[0])]
            except NotMeasurableError as error:
                weights, statuses = np.full((4, len(cues)), np.nan), [str(error)] * len(cues)
            size = self.sizes[rows].mean() if np.ptp(self.sizes[rows]) else self.sizes[rows][0]
            found += [
                [self._name(cues), self.trials.names[cue], size, rows.sum(), *weight, status]
                for cue, weight, status in zip(cues, weights.T, statuses, strict=True)
            ]
        return found

    def _warnings(self) -> list[IdealObserverWarning]:
        warnings: list[IdealObserverWarning] = [
            NotMeasurableWarning(f"Not measurable: {fault}.") for fault in dict.fromkeys(self.faults.values())
        ]
        if self.lapsing is not None:
            text = (
                f"About {self.lapsing.parameters[-1]:.1%} of responses are lapses. The tests of the "
                "models allow for them, but each σ is too large without `--lapse fit`."
            )
            warnings.append(PoorFitWarning(text))
        if self.assumed_gain:
            text = (
                "Some set of cues had one level only, so responses are taken to move one for one with the "
                "cues."
            )
            warnings.append(IdealObserverWarning(text))
        for cues, condition in self.conditions.items():
            name = self._name(cues, "`")
            if self.lapsing is None and self.details.get(cues, {}).get("goodness_p", 1) < 0.002:
                warnings.append(PoorFitWarning(f"With {name}, the responses depart from the fitted curve."))
            if self.model.unit_gain and abs(condition.gain_z) > OTHER_GAIN + 0.5:
                warnings.append(PoorFitWarning(f"With {name}, the gain is not 1. Leave out `--unit-gain`."))
            if self.slopes[cues].low <= 0:
                warnings.append(
                    PoorFitWarning(f"σ has no upper limit for {name}: the responses may be guesses.")
                )
            if self.model.continuous and condition.stray:
                text = (
                    f"With {name}, {counted(condition.stray, 'response')} lay over six σ from the fit, which "
                    "inflates σ. Leave out slips and codes for no response, and unwrap angles."
                )
                warnings.append(PoorFitWarning(text))
        return warnings + wild_values(self.trials)
