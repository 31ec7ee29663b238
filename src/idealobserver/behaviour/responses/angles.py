"""Responses that are angles, as the features then are."""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtrc

from idealobserver.behaviour.responses.types import Measurements, Weighed, numbers_of
from idealobserver.behaviour.terms import History, StateGain
from idealobserver.core.arrays import Bools, Floats, Labels
from idealobserver.core.errors import NotMeasurableError
from idealobserver.core.options import option
from idealobserver.core.trials import Trials
from idealobserver.model.fitting import Fit
from idealobserver.model.observer_model import Model
from idealobserver.model.profile import Profile
from idealobserver.model.responses.angles import (
    COSINE,
    LOG_KAPPA,
    SINE,
    Angles,
    LogKappa,
    VonMises,
    circular_sd,
    in_radians,
)
from idealobserver.model.terms import Bias, Branch, Term
from idealobserver.stats.design import check_independent, standardised

_ABOVE_CHANCE = 0.01  # the p below which responses are taken to follow the features at all
# In uniform responses a fit can seek out any chance cluster, and gains as much as twice its parameters would.
_DF_PER_PARAMETER = 2


def unit_vectors(trials: Trials, angles: Floats, period: float) -> NDArray[np.complex128]:
    """The trials' angles as complex numbers of length 1, or as 0 where a sample was not shown."""
    vectors: NDArray[np.complex128] = np.exp(1j * in_radians(angles, period))
    if trials.shown is not None:
        vectors *= trials.shown
    return vectors


@dataclass(frozen=True)
class Directions(Measurements):
    """Angles or orientations, which repeat after the ``period``."""

    name = "circular"
    family = VonMises
    has_free_weights = False
    own_columns = (*Measurements.own_columns, "kappa", "kappa_low", "kappa_high")

    period: float = 360.0

    def settings(self) -> dict[str, Any]:
        """The settings to record, with the period."""
        return {**super().settings(), "period": self.period}

    def values(self, trials: Trials) -> Labels:
        """The responses in radians."""
        return in_radians(numbers_of(trials, "response"), self.period)

    def weighed(
        self, trials: Trials, evidence: Floats, names: list[str], kept: Bools, terms: Sequence[Term]
    ) -> Weighed:
        """Even an angle that never changes draws the response to itself, so each one shown has a weight."""
        occurs: Bools = np.ones(len(names), dtype=bool)
        if trials.shown is not None:
            occurs &= trials.shown.any(axis=0)
        names = np.array(names)[occurs].tolist()
        vectors = unit_vectors(trials, evidence, self.period)[:, occurs]
        if len(names) > 1:
            parts = np.vstack([vectors.real, vectors.imag])
            check_independent(standardised(parts, intercept=False)[0], names)
        angles = Angles(in_radians(evidence[:, occurs], self.period), names)
        if trials.shown is not None:  # an absent sample is held as 0, and must not pull towards that angle
            assert angles.to_user is not None
            every = np.arange(angles.size)
            angles.branches = {
                COSINE: Branch(every, angles.to_user.T @ vectors.real.T),
                SINE: Branch(every, angles.to_user.T @ vectors.imag.T),
            }
        return Weighed(self.model(trials, [angles, *terms]), np.eye(len(occurs))[:, occurs])

    def model(self, trials: Trials, terms: Sequence[Term]) -> Model:
        """Add the noise's concentration to the terms, and a bias that is held at zero if there is none."""
        bias = [] if any(isinstance(term, Bias) for term in terms) else [Bias().held_at(0)]
        return Model(VonMises(self.values(trials), self.period), [*terms, *bias, LogKappa()])

    def adapted(self, trials: Trials, terms: Sequence[Term]) -> list[Term]:
        """An earlier angle pulls by the sine of its distance from the features' mean direction."""
        middle = np.angle(unit_vectors(trials, trials.evidence, self.period).sum(axis=1, keepdims=True))
        adapted = [copy(term) for term in terms if not isinstance(term, StateGain)]
        for term in adapted:
            if isinstance(term, History) and term.columns is not None:
                term.columns = np.sin(term.columns - middle) * (term.columns != 0)
        return adapted

    def without_weights(self, fit: Fit) -> tuple[float, int]:
        """An observer who ignores the features responds uniformly, and has no parameters."""
        return fit.model.n_rows * float(np.log(VonMises.guessing)), 0

    def check(self, fit: Fit) -> None:
        """Refuse a fit that is no better than uniform guessing."""
        uniform, _ = self.without_weights(fit)
        deviance = 2 * max(fit.log_likelihood - uniform, 0)
        p = chdtrc(_DF_PER_PARAMETER * fit.n_parameters, deviance)
        if not p < _ABOVE_CHANCE:
            raise NotMeasurableError(
                "at chance",
                f"the errors are spread evenly round the circle. Check {option('period')}, and that "
                "responses and features turn the same way",
            )

    def numbers(self, trials: Trials, fit: Fit, limits: Mapping[str, Floats]) -> dict[str, float]:
        """κ, whose interval also holds its profile's, and the circular SD in the user's unit."""
        profiled = Profile(fit.model, fit.parameters, fit.model.free).limits([fit.model.index(LOG_KAPPA)])
        ends = np.append(profiled, limits[LOG_KAPPA])
        kappa = np.exp([fit.estimate(LOG_KAPPA), ends.min(), ends.max()])
        sigma = fit.model.family.unit * circular_sd(kappa[[0, 2, 1]])  # the highest κ has the lowest SD
        return dict(zip(self.own_columns, [*sigma, *kappa], strict=True))

    def _in_order(self, values: Floats) -> Floats:
        """Angles as signed distances from their mean direction, so that they can be put into bins."""
        radians = in_radians(values, self.period)
        return in_radians(radians - np.angle(np.exp(1j * radians).sum()), 2 * np.pi)

    def _remembered(self, trials: Trials, role: str) -> Floats:
        """The angle in radians plus a whole turn, since zero stands for no earlier trial."""
        return in_radians(numbers_of(trials, role), self.period) + 2 * np.pi
