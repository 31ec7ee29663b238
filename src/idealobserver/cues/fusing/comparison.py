"""Optimal fusion and the best single cue, as constraints on the model of free weights."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from idealobserver.core.arrays import Floats
from idealobserver.core.status import OK, Reason
from idealobserver.cues.fusing.cue_sets import Cues
from idealobserver.cues.fusing.joint_fit import JointFit
from idealobserver.model.families import MEAN
from idealobserver.model.newton import maximise
from idealobserver.model.objective import Mapped
from idealobserver.stats.dependence import Inflation

# From some cues' own slopes (batch, k): their β in combination, and its derivatives (batch, k, k).
Rule: TypeAlias = Callable[[Cues, Floats], tuple[Floats, Floats]]
MODELS = ("optimal", "best_cue", "free")
_NUMBERS = (
    "n_parameters",
    "log_likelihood",
    "bic_over_chosen",
    "chi2",
    "n_constraints",
    "p",
    "design_effect",
)
# A model that fits poorly can have a peak for each cue. A start with that cue's slope cut by this finds it.
_WEAKENED = 0.3


class _Peak(NamedTuple):
    """A model's highest log-likelihood, in the free model's parameters, and the contrasts that it makes zero.

    The Jacobian is that of those parameters in its own. The contrasts are (n_constraints, n_parameters).
    """

    log_likelihood: float
    parameters: Floats
    jacobian: Floats
    contrasts: Floats


def compare_models(free: JointFit, tested: Sequence[Cues]) -> pd.DataFrame:
    """Test both constraints on the ``tested`` combinations, by likelihood ratio, and rank all by BIC."""
    constrained = _Constrained(free, tested)
    rows = [constrained.test(constrained.optimal()), constrained.test(constrained.best_cue())]
    rows.append({"loss": 0.0})  # the free model, which has no test
    table = pd.DataFrame(rows, dtype=float)

    table["n_parameters"] = free.fit.n_parameters - table["n_constraints"].fillna(0)
    table["log_likelihood"] = free.fit.log_likelihood - table["loss"]
    # Dependent trials say less than their number, in BIC as in the tests.
    deviance = 2 * table["loss"] / table["design_effect"].fillna(1)
    bic = (table["n_parameters"] * np.log(len(free.trials)) + deviance).to_numpy()
    table["bic_over_chosen"] = bic - bic.min()
    table["chosen"] = table.index == bic.argmin()
    return table.assign(model=MODELS, status=OK)[["model", "chosen", *_NUMBERS, "status"]]


def no_comparison(reason: Reason) -> pd.DataFrame:
    """The table of a group whose models cannot be compared."""
    return pd.DataFrame(
        {"model": MODELS, "chosen": False, **dict.fromkeys(_NUMBERS, np.nan), "status": reason}
    )


def _inflation(joint: JointFit, contrasts: Floats) -> Inflation:
    """How dependence between trials inflates the variances of the contrasts, once these are uncorrelated.

    The mean of their design effects is that of the likelihood ratio.
    """
    contrasts = contrasts[:, : len(joint.fit.parameters)]
    factor = np.linalg.cholesky(contrasts @ joint.fit.own_covariance @ contrasts.T)
    return joint.inflation(np.linalg.inv(factor) @ contrasts)


def _optimal_rule(_: Cues, slopes: Floats) -> tuple[Floats, Floats]:
    """βᵢ = aᵢ² / ‖a‖, for single-cue slopes a."""
    length = np.linalg.norm(slopes, axis=1, keepdims=True) + 1e-300  # never zero
    unit = slopes / length
    derivatives = 2 * unit[:, None] * np.eye(unit.shape[1]) - unit[..., None] ** 2 * unit[:, None]
    return slopes * unit, derivatives


def _best_cue_rule(ranks: dict[int, float], cues: Cues, slopes: Floats) -> tuple[Floats, Floats]:
    """The cue of highest rank keeps its slope, and the others have none."""
    used = np.eye(len(cues))[np.argmax([ranks[cue] for cue in cues])]
    return slopes * used, np.diag(used)


class _Constrained:
    """The free model's parameters, with the combinations' slopes and weights set by the single cues'."""

    def __init__(self, joint: JointFit, tested: Sequence[Cues]) -> None:
        self.joint = joint
        self.parameters = joint.peak
        self.slope_at = {cue: joint.slope((cue,)) for cue in sorted({cue for cues in tested for cue in cues})}
        self.free = joint.free.copy()
        self.combinations = []
        for cues in tested:
            from_betas = np.vstack([np.ones(len(cues)), joint.conditions[cues].contrasts.T])
            self.combinations.append((cues, joint.betas(cues), from_betas))
            self.free[joint.betas(cues)] = False

    def optimal(self) -> _Peak:
        """Each cue is weighted by its reliability."""
        slopes = list(self.slope_at.values())
        starts = np.tile(self.parameters, (1 + len(slopes), 1))
        starts[np.arange(1, len(starts)), slopes] *= _WEAKENED
        return self._peak(_optimal_rule, np.eye(len(self.free)), starts, slopes)

    def best_cue(self) -> _Peak:
        """The most reliable cue of a combination has all the weight. Each cue is tried as the best of all.

        The others' slopes are written as shortfalls from its slope, so that a bound keeps it the best.
        """
        peaks = []
        for best, at in self.slope_at.items():
            ranks = {cue: self.parameters[own] for cue, own in self.slope_at.items()} | {best: np.inf}
            others = [own for own in self.slope_at.values() if own != at]
            shortfalls = np.eye(len(self.free))  # its own inverse
            shortfalls[others, at] = 1
            shortfalls[others, others] = -1
            start = shortfalls @ self.parameters
            start[others] = np.maximum(start[others], 0)
            peaks.append(self._peak(partial(_best_cue_rule, ranks), shortfalls, start[None], others))
        return max(peaks, key=lambda peak: peak.log_likelihood)

    def test(self, peak: _Peak) -> dict[str, float]:
        """A model's likelihood-ratio test against the free one, and its ``loss`` of log-likelihood."""
        n_constraints = len(peak.contrasts)
        loss = self.joint.height - peak.log_likelihood
        bartlett_factor = 1 + self._excess(peak) / n_constraints
        inflation = _inflation(self.joint, peak.contrasts)
        chi2, p = inflation.ratio_test(2 * loss / bartlett_factor, n_constraints)
        return {
            "loss": loss,
            "chi2": chi2,
            "n_constraints": n_constraints,
            "p": p,
            "design_effect": inflation.design_effect.mean(),
        }

    def _excess(self, peak: _Peak) -> float:
        """Bartlett's term for a model's test: the free model's, less that of its tangent at its peak."""
        mean = self.joint.fit.model.channels[MEAN].block
        whole = self.joint.expansion(peak.parameters)
        tangent = self.joint.expansion(peak.parameters, peak.jacobian[:, mean][:, self.free[mean]])
        return max(whole.excess() - tangent.excess(), 0) if whole and tangent else 0

    def _peak(self, rule: Rule, matrix: Floats, starts: Floats, not_negative: list[int]) -> _Peak:
        """Climb in parameters that ``matrix`` turns into the free model's, before the rule is applied."""

        def mapping(ours: Floats) -> tuple[Floats, Floats]:
            theirs = ours @ matrix.T
            jacobian = np.tile(matrix, (len(ours), 1, 1))
            for cues, own, from_betas in self.combinations:
                singles = [self.slope_at[cue] for cue in cues]
                betas, derivatives = rule(cues, theirs[:, singles])
                theirs[:, own] = betas @ from_betas.T
                jacobian[:, own] = from_betas @ derivatives @ matrix[singles]
            return theirs, jacobian

        objective = Mapped(self.joint.objective, mapping, starts[0])
        objective.lower[not_negative] = 0
        found = maximise(objective, starts, self.free, tolerance=1e-7)  # only the peak's height is needed
        best = found.value.argmax()
        (peak,), (jacobian,) = mapping(found.parameters[[best]])
        contrasts = (np.eye(len(matrix)) - jacobian @ matrix)[self.joint.free & ~self.free]
        return _Peak(float(found.value[best]), peak, jacobian, contrasts)
