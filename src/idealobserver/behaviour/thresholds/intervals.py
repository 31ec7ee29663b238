"""A fitted curve's estimates, with profile-likelihood intervals that allow for dependence between trials."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from idealobserver.behaviour.thresholds.curves import Guess, Slope
from idealobserver.behaviour.thresholds.fitting import CurveFit
from idealobserver.behaviour.thresholds.level_fit import LevelFit
from idealobserver.core.arrays import Bools, Floats, Ints, blocks
from idealobserver.core.errors import NotMeasurableError
from idealobserver.model.lapses import LAPSE
from idealobserver.model.objective import Mapped, Objective
from idealobserver.model.profile import Profile
from idealobserver.model.terms import Bias
from idealobserver.stats.dependence import Inflation, Part, TrialOrder, inflation, judged_apart
from idealobserver.stats.intervals import UNKNOWN, Estimate

# A curve's profiles are far from quadratic, and its few cells make more points nearly free. Not so where the
# rows times the parameters are more than this.
WIDE_FAN = (0.4, 0.65, 0.85, 1.0, 1.2, 1.5, 2.2)
_NARROW_FAN = (0.9, 1.0, 1.15)
_MOST_CELLS = 2000
_MOST_STEPS = 10
_CELLS_AT_ONCE = 2**18  # of the refits' information, for each point of the fan
# A shallow curve without lapses and a steep one with many can fit alike: a factor on the slope, and a rate.
_RIVALS = ((0.5, 0.002), (2.5, 0.12))


class CurveEstimates(NamedTuple):
    """The slope is per unit of the level or of its natural logarithm. What is fixed has no interval."""

    threshold: Estimate = UNKNOWN
    slope: Estimate = UNKNOWN
    lapse: Estimate = UNKNOWN
    floor: Estimate = UNKNOWN
    ceiling: Estimate = UNKNOWN


@dataclass
class Peak:
    """The maximum for one curve or for several together, in the units of `CurveFit.objective`.

    Attributes
    ----------
    objective : Objective
    parameters, free : array, shape (n_parameters,)
    covariance : array, shape (n_parameters, n_parameters)
    influence : array, shape (n_parameters, n_rows)
    rows : int array or slice
        Each trial's row, in order of time.
    order : TrialOrder
    scatter : Inflation
        What overdispersion alone would do to each parameter.
    parts : sequence of Part
        Each curve's part, where several were fitted together.
    """

    objective: Objective
    parameters: Floats
    free: Bools
    covariance: Floats
    influence: Floats
    rows: Ints | slice
    order: TrialOrder
    scatter: Inflation
    # Curves that share a parameter get the very same limits for it.
    _limits: dict[int, Floats] = field(default_factory=dict, init=False)
    parts: Sequence[Part] = ()

    @staticmethod
    def of(fit: CurveFit, criterion: float | None) -> "Peak":
        """The maximum for a rising curve that was fitted on its own."""
        parameters = fit.on_axis(criterion)
        scores = fit.objective(criterion).scores(parameters)
        return Peak.alone(fit, fit.objective(criterion, pooled=True), parameters, scores)

    @staticmethod
    def alone(fit: LevelFit, objective: Objective, parameters: Floats, scores: Floats) -> "Peak":
        """The same for a curve of any shape. ``scores`` holds each row's part in the gradient."""
        free = fit.model.free
        covariance = Profile(objective, parameters, free).covariance
        influence = covariance @ scores
        scatter = fit.scatter.of(np.zeros(len(parameters), dtype=int))  # the same for every parameter
        return Peak(objective, parameters, free, covariance, influence, fit.rows, fit.order, scatter)

    @property
    def _most_steps(self) -> int:
        """The most steps of a refit. A step ends at the first bound it meets, and each curve has bounds."""
        return _MOST_STEPS + 2 * len(self.parts)

    def dependence(self, weights: Floats) -> Inflation:
        """The inflation by dependence between trials, for each row's weighted sum of the parameters."""
        if self.order.units is None:
            return Inflation.none(len(weights))
        variances = np.einsum("ek,kl,el->e", weights, self.covariance, weights)
        return inflation((weights @ self.influence)[:, self.rows], self.order, variances=variances)

    @cached_property
    def information(self) -> Floats:
        """The observed information, of all the parameters, whether free or not."""
        information: Floats = self.objective.evaluate(self.parameters[None]).information[0]
        return information

    @cached_property
    def serial(self) -> Inflation:
        """The inflation of each parameter's variance by dependence between trials."""
        return judged_apart(self.dependence(np.eye(len(self.free))), self.influence, self.parts)

    @cached_property
    def inflation(self) -> Inflation:
        """Overdispersion and dependence are two views of one excess of variance, so the larger counts."""
        return self.serial.at_least(self.scatter)

    def limits(
        self, indices: Ints, rivals: Sequence[Floats] = (), fan: Sequence[float] = _NARROW_FAN
    ) -> Floats:
        """Confidence intervals, of shape (2, n_indices): low and high, with NaN for a fixed parameter."""
        new = [index for index in indices.tolist() if self.free[index] and index not in self._limits]
        for part in blocks(len(new), _CELLS_AT_ONCE // len(self.free) ** 2):
            profile = Profile(
                self.objective, self.parameters, self.free, elsewhere=rivals, most_steps=self._most_steps
            )
            found = profile.limits(new[part], radius=self.inflation.radius[new[part]], fan=fan)
            self._limits |= dict(zip(new[part], found.T, strict=True))
        return np.transpose([self._limits.get(index, [np.nan, np.nan]) for index in indices.tolist()])

    def sum_limits(self, first: int, second: int, fan: Sequence[float]) -> Floats:
        """The confidence interval of the sum of two rates.

        They are profiled as their sum, at index ``first``, and the first's share of it, at ``second``.
        """

        def from_sum(with_sum: Floats) -> tuple[Floats, Floats]:
            total = with_sum[:, first]
            share = with_sum[:, second]
            with_rates = with_sum.copy()
            with_rates[:, first] = total * share
            with_rates[:, second] = total * (1 - share)
            jacobian = np.tile(np.eye(with_sum.shape[1]), (len(with_sum), 1, 1))
            jacobian[:, first, first] = share
            jacobian[:, first, second] = total
            jacobian[:, second, first] = 1 - share
            jacobian[:, second, second] = -total
            return with_rates, jacobian

        both = [first, second]
        peak = self.parameters.copy()
        total = peak[both].sum()
        peak[second] = peak[first] / total if total else 0.5
        peak[first] = total
        objective = Mapped(self.objective, from_sum, peak)
        objective.upper[both] = objective.upper[both].sum(), 1
        weights = 1.0 * np.isin(np.arange(len(peak)), both)
        radius = self.dependence(weights[None]).at_least(self.scatter.of([first])).radius
        profile = Profile(objective, peak, self.free, most_steps=self._most_steps)
        return profile.limits([first], radius=radius, fan=fan)[:, 0]


def estimates(fit: CurveFit, criterion: float | None, peak: Peak, own: Ints) -> CurveEstimates:
    """The threshold, the slope and the rates of a curve whose parameters are the peak's ``own``."""
    fit.check_reaches(criterion)
    names = [Bias.name, Slope.name, Guess.name, LAPSE]
    indices = own[[fit.model.index(name) for name in names]]
    fan = WIDE_FAN if fit.pooled.n_rows * len(peak.free) <= _MOST_CELLS else _NARROW_FAN
    limits = peak.limits(indices, _rivals(fit, peak, own), fan)
    # Each is (estimate, low, high). The gap is between the ceiling and 1.
    threshold, slope, floor, gap = np.vstack([peak.parameters[indices], limits]).T

    is_open = np.abs(fit.positions(threshold[1:])) >= fit.far
    if criterion is not None and peak.free[indices[0]]:
        # There is no limit on a side where plausible rates keep the curve from the criterion.
        is_open |= [criterion <= np.nanmax(floor), criterion >= 1 - np.nanmax(gap)]
    if is_open.all():
        raise NotMeasurableError(
            "no limits",
            "the responses allow a threshold at any level. Collect more trials, over a wider range of levels",
        )
    threshold[1:] = np.where(is_open, [-np.inf, np.inf], threshold[1:])
    threshold = fit.curve.off_axis(threshold)
    if slope[2] > 2 * fit.steepest or (fit.too_steep and peak.free[indices[1]]):
        slope[2] = np.inf  # only the cost of steepness held it
    if fit.too_steep and fit.switch and Bias.name not in fit.held:  # a step anywhere between fits as well
        threshold[1:] = np.minimum(threshold[1], fit.switch[0]), np.maximum(threshold[2], fit.switch[1])

    lapse = gap
    if fit.curve.chance is None:
        lapse = np.where(np.isnan(floor), floor[0] + gap, floor + gap[0])  # right if either is fixed
        if peak.free[indices[2:]].all():
            lapse[1:] = peak.sum_limits(indices[2], indices[3], fan)
    ceiling = 1 - gap[[0, 2, 1]]  # the widest gap gives the lowest ceiling
    return CurveEstimates(*(Estimate(*each) for each in (threshold, slope, lapse, floor, ceiling)))


def _rivals(fit: CurveFit, peak: Peak, own: Ints) -> list[Floats]:
    """Other starts for the profiles, at which the likelihood may have a second peak."""
    if fit.curve.lapse != "fit":
        return []
    rivals = np.tile(peak.parameters, (len(_RIVALS), 1))
    factors, rates = np.transpose(_RIVALS)
    rivals[:, own[fit.model.index(Slope.name)]] *= factors
    for name in fit.curve.lapse_terms:
        rivals[:, own[fit.model.index(name)]] = rates / len(fit.curve.lapse_terms)
    return list(rivals)
