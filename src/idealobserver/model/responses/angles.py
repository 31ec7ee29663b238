"""Angles: the direction of a weighted sum of unit vectors, plus a bias and von Mises noise."""

from collections.abc import Sequence

import numpy as np
from scipy.special import i0e, i1e

from idealobserver.core.arrays import Floats
from idealobserver.model.derivatives import Derivatives, chained, pair
from idealobserver.model.families import MEAN, Family, Predictors, Rows
from idealobserver.model.likelihood import Channel
from idealobserver.model.terms import Branch, Features, Term

LOG_KAPPA = "log_kappa"
COSINE = "cosine"
SINE = "sine"
# A sum of vectors that is shorter than the root of this has no direction worth following.
_LEAST_SQUARE = 1e-6
# Guesses hide how narrow the other errors are, so a fit starts from at least this κ.
_LEAST_FIRST_KAPPA = 2.0
# A regression on sines and cosines of nearly equal angles needs this much help, per trial.
_RIDGE = 1e-9


def in_radians(angles: Floats, period: float) -> Floats:
    """Angles of any size as radians from −π to π, where the period is the whole circle."""
    radians: Floats = (angles / period + 0.5) % 1 * (2 * np.pi) - np.pi
    return radians


def circular_sd(kappa: Floats) -> Floats:
    """√(−2 ln(I₁/I₀)), in radians."""
    sd: Floats = np.sqrt(-2 * np.log(i1e(kappa) / i0e(kappa)))
    return sd


class VonMises(Family):
    """Responses in radians, about the mean plus the direction that a term `Angles` gives, if there is one.

    ``period`` is the whole circle in the user's unit.
    """

    guessing = 1 / (2 * np.pi)
    most_lapse = 0.999  # at 1, nothing else would have any information
    lapse_price = -np.inf
    has_outliers = True

    def __init__(self, radians: Floats, period: float) -> None:
        super().__init__(radians)
        self.unit = period / (2 * np.pi)

    def log_probability(self, predictors: Predictors, rows: Rows) -> Derivatives:
        """κ cos(error) − ln(2π I₀(κ))."""
        centre = self._centre(predictors)
        error = self.responses[rows] - centre.value
        kappa = np.exp(predictors[LOG_KAPPA])
        length = i1e(kappa) / i0e(kappa)  # the mean of the errors' cosines
        along = kappa * np.cos(error)
        across = kappa * np.sin(error)
        found = Derivatives(
            along - kappa - np.log(2 * np.pi * i0e(kappa)),
            {MEAN: across, LOG_KAPPA: along - kappa * length},
            {
                (MEAN, MEAN): along,
                pair(MEAN, LOG_KAPPA): -across,
                (LOG_KAPPA, LOG_KAPPA): kappa**2 * (1 - length**2) - along,
            },
        )
        return chained(found, MEAN, centre) if SINE in predictors else found

    def start(self, channels: dict[str, Channel], start: Floats) -> Floats:
        """From the complex regression of the responses' unit vectors on the features'."""
        errors = np.exp(1j * self.responses)
        if SINE in channels:
            block = np.r_[channels[SINE].block]
            design = np.asarray(channels[COSINE].design) + 1j * np.asarray(channels[SINE].design)
            moments = design.conj() @ design.T + _RIDGE * len(errors) * np.eye(len(design))
            weights = np.linalg.solve(moments, design.conj() @ errors)
            start[block[:-1]] = np.clip((weights[:-1] / weights[-1]).real, -1, 1)
            errors *= np.exp(-1j * np.angle(start[block] @ design))
        is_bias = (np.asarray(channels[MEAN].design) == 1).all(axis=1)
        start[channels[MEAN].block] = np.angle(errors.mean()) * is_bias
        resultant = min(abs(errors.mean()), 1 - 1e-5)  # at 1, κ would be infinite
        kappa = -0.5 / np.log(resultant)  # 1/σ² of the wrapped normal with that resultant length
        start[channels[LOG_KAPPA].block] = np.log(max(kappa, _LEAST_FIRST_KAPPA))
        return start

    @staticmethod
    def _centre(predictors: Predictors) -> Derivatives:
        if SINE not in predictors:
            return Derivatives(predictors[MEAN], {}, {})
        x = predictors[COSINE]
        y = predictors[SINE]
        square = x * x + y * y + _LEAST_SQUARE
        # The slopes of arctan2(y, x).
        in_x = -y / square
        in_y = x / square
        bend = 2 * in_x * in_y
        return Derivatives(
            predictors[MEAN] + np.arctan2(y, x),
            {MEAN: np.ones(1), COSINE: in_x, SINE: in_y},
            {(COSINE, COSINE): bend, (COSINE, SINE): in_y**2 - in_x**2, (SINE, SINE): -bend},
        )


class Angles(Features):
    """The weights of features that are angles in radians, (n_trials, n_features). They sum to 1.

    The last parameter is that sum, and is held. In the user's units it is what the others leave.
    """

    channel = "angles"
    standardised = False

    def __init__(self, radians: Floats, names: Sequence[str]) -> None:
        super().__init__(parameters=names)
        every = np.arange(self.size)
        self.fitted = every < self.size - 1
        self.start = np.where(self.fitted, 1 / self.size, 1)
        self.to_user = np.eye(self.size)
        self.to_user[-1, :-1] = -1
        self.branches = {
            COSINE: Branch(every, self.to_user.T @ np.cos(radians).T),
            SINE: Branch(every, self.to_user.T @ np.sin(radians).T),
        }


class LogKappa(Term):
    """The logarithm of the concentration κ."""

    name = LOG_KAPPA
    channel = name
    tabled = False
    standardised = False
    # Between these, the errors go from all but uniform to an SD of a two-thousandth of the circle.
    lower = np.log(0.01)
    upper = np.log(1e5)
