"""Optimal fusion and the best single cue, as constraints on the model of free weights."""

from collections.abc import Callable, Mapping, Sequence
from typing import TypeAlias

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from idealobserver.core.arrays import Floats
from idealobserver.core.status import OK
from idealobserver.cues.fusing.conditions import Condition, JointFit
from idealobserver.model.likelihood import Mapped, maximise

Cues: TypeAlias = tuple[int, ...]
# From some cues' own slopes (batch, k): their β in combination, and its derivatives (batch, k, k).
Rule: TypeAlias = Callable[[Cues, Floats], tuple[Floats, Floats]]
MODELS = ("optimal", "best_cue", "free")
_NUMBERS = ("n_parameters", "log_likelihood", "bic_over_chosen", "chi2", "n_constraints", "p")


def compare_models(
    fit: JointFit, conditions: Mapping[Cues, Condition], tested: Sequence[Cues]
) -> pd.DataFrame:
    """Test both constraints on the ``tested`` combinations, by likelihood ratio, and rank all by BIC."""
    models = _Constrained(fit, conditions, tested)
    peaks, excess = np.array([models.optimal(), models.best_cue(), (fit.log_likelihood, 0)]).T
    n_parameters = np.array([models.free.sum(), models.free.sum(), fit.free.sum()])
    freedom = (fit.free.sum() - n_parameters).astype(float)
    chi2 = np.maximum(2 * (fit.log_likelihood - peaks), 0)
    freedom[-1] = np.nan
    chi2 /= 1 + excess / freedom
    bic = n_parameters * np.log(fit.n_trials) - 2 * peaks
    chosen = np.arange(len(MODELS)) == bic.argmin()
    numbers = [n_parameters * 1.0, peaks, bic - bic.min(), chi2, freedom, chdtrc(freedom, chi2)]
    columns = dict(zip(_NUMBERS, numbers, strict=True))
    return pd.DataFrame({"model": MODELS, "chosen": chosen, **columns, "status": OK})


def no_comparison(status: str) -> pd.DataFrame:
    """The table of a group whose models cannot be compared."""
    return pd.DataFrame(
        {"model": MODELS, "chosen": False, **dict.fromkeys(_NUMBERS, np.nan), "status": status}
    )


class _Constrained:
    """The free model's parameters, with the combinations' slopes and weights set by the single cues'."""

    def __init__(self, fit: JointFit, conditions: Mapping[Cues, Condition], tested: Sequence[Cues]) -> None:
        self.fit, self.free = fit, fit.free.copy()
        firsts = {cues: place.start for cues, place in zip(conditions, fit.places, strict=True)}
        self.slope_at = {cue: firsts[cue,] for cue in sorted({cue for cues in tested for cue in cues})}
        self.parts = []
        for cues in tested:
            summing = np.vstack([np.ones(len(cues)), conditions[cues].contrasts.T])
            place = slice(firsts[cues], firsts[cues] + len(summing))
            self.parts.append((cues, place, summing))
            self.free[place] = False

    def optimal(self) -> tuple[float, float]:
        """βᵢ = aᵢ² / ‖a‖, for single-cue slopes a."""

        def rule(_: Cues, slopes: Floats) -> tuple[Floats, Floats]:
            length = np.linalg.norm(slopes, axis=1, keepdims=True) + 1e-300
            unit = slopes / length
            derivatives = 2 * unit[:, None] * np.eye(unit.shape[1]) - unit[..., None] ** 2 * unit[:, None]
            return slopes * unit, derivatives

        places = list(self.slope_at.values())
        starts = np.tile(self.fit.parameters, (1 + len(places), 1))
        starts[np.arange(1, len(starts)), places] *= 0.3  # a poor model can have a peak for each cue
        return self._peak(rule, np.eye(len(self.free)), starts, places)

    def best_cue(self) -> tuple[float, float]:
        """The most reliable cue of a combination has all the weight. Each cue is tried as the best of all.

        The others' slopes are written as shortfalls from its slope, so that a bound keeps it the best.
        """
        peaks = []
        for best, at in self.slope_at.items():
            rank = {
                cue: np.inf if cue == best else self.fit.parameters[own] for cue, own in self.slope_at.items()
            }

            def rule(cues: Cues, slopes: Floats, rank: dict[int, float] = rank) -> tuple[Floats, Floats]:
                used = np.eye(len(cues))[np.argmax([rank[cue] for cue in cues])]
                return slopes * used, np.diag(used)

            others = [own for own in self.slope_at.values() if own != at]
            matrix = np.eye(len(self.free))
            matrix[others, at], matrix[others, others] = 1, -1
            start = matrix @ self.fit.parameters
            start[others] = np.maximum(start[others], 0)
            peaks.append(self._peak(rule, matrix, start[None], others))
        return max(peaks)

    def _peak(
        self, rule: Rule, matrix: Floats, starts: Floats, not_negative: list[int]
    ) -> tuple[float, float]:
        """The highest log-likelihood, and Bartlett's term for its test, from the model's tangent there."""

        def mapping(ours: Floats) -> tuple[Floats, Floats]:
            theirs, jacobian = ours @ matrix.T, np.tile(matrix, (len(ours), 1, 1))
            for cues, place, summing in self.parts:
                sources = [self.slope_at[cue] for cue in cues]
                betas, derivatives = rule(cues, theirs[:, sources])
                theirs[:, place] = betas @ summing.T
                jacobian[:, place] = summing @ derivatives @ matrix[sources]
            return theirs, jacobian

        objective = Mapped(self.fit.objective, mapping, starts[0])
        objective.lower, objective.upper = self.fit.objective.lower.copy(), self.fit.objective.upper
        objective.lower[not_negative] = 0
        found = maximise(objective, starts, self.free, tolerance=1e-7)
        peak, jacobian = (part[0] for part in mapping(found.parameters[[found.value.argmax()]]))
        whole = self.fit.expansion(peak)
        tangent = self.fit.expansion(peak, jacobian[:, :-1][:, self.free[:-1]])
        return float(found.value.max()), max(whole.excess() - tangent.excess(), 0) if whole and tangent else 0
