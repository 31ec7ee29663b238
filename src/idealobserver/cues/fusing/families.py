"""The shared families in the parameters of fusion, where the mean is in SDs of each set of cues' noise.

There the optimal weights and σ are simple functions of the single cues' slopes. The ``precision`` is the
number of those SDs in one unit of the responses, or of a rating scale's criteria.
"""

from functools import cache

import numpy as np
import scipy

from idealobserver.core.arrays import Bools, Floats
from idealobserver.model.derivatives import Derivatives, Pair, chained, pair
from idealobserver.model.families import MEAN, Family, Predictors, Rows
from idealobserver.model.responses.angles import LOG_KAPPA, VonMises, circular_sd
from idealobserver.model.responses.measurements import LOG_SIGMA, Normal
from idealobserver.model.responses.ratings import LOWER, UPPER, Ordinal

PRECISION = "precision"
SHIFT = "shift"
# A wild step can make a precision negative. This one is as bad, and keeps the derivatives finite.
LEAST_PRECISION = 1e-40
# Beyond these the errors are uniform, or the circular SD is lost to rounding.
_KAPPAS = np.geomspace(1e-8, 1e9, 400)


class Reports(Family):
    """Measurements, or angles with a ``period``, less the ``origins`` from which the mean is measured.

    History and controls ``shift`` them in their own units, whatever the noise.
    """

    has_outliers = True

    def __init__(self, responses: Floats, origins: Floats | float, period: float | None) -> None:
        super().__init__(responses - origins)
        self._noise = Normal(responses) if period is None else VonMises(responses, period)
        self._noise.responses = self.responses / self._noise.unit  # guesses still ignore the origins
        self.guessing = self._noise.guessing
        self.most_lapse = self._noise.most_lapse

    def log_probability(self, predictors: Predictors, rows: Rows) -> Derivatives:
        """The log density of the responses, about mean/precision + shift and with an SD of 1/precision."""
        unit = self._noise.unit
        sigma = 1 / np.maximum(predictors[PRECISION], LEAST_PRECISION)
        in_mean = sigma / unit
        mean = predictors[MEAN] * in_mean
        in_precision = -mean * sigma
        centre = Derivatives(
            mean + predictors.get(SHIFT, 0) / unit,
            {MEAN: in_mean, PRECISION: in_precision},
            {(MEAN, PRECISION): in_mean * sigma, (PRECISION, PRECISION): 2 * in_precision * sigma},
        )
        if SHIFT in predictors:
            centre.slopes[SHIFT] = np.array(1 / unit)
        name = LOG_SIGMA
        spread = Derivatives(np.log(in_mean), {PRECISION: -sigma}, {(PRECISION, PRECISION): -(sigma**2)})
        if isinstance(self._noise, VonMises):
            name = LOG_KAPPA
            spread = chained(_log_kappa(spread.value), LOG_SIGMA, spread)
        found = self._noise.log_probability({MEAN: centre.value, name: spread.value}, rows)
        return chained(chained(found, name, spread), MEAN, centre)


class Rated(Ordinal):
    """Ratings that are numbered about zero, whose criteria the precision stretches."""

    def __init__(self, ratings: Floats) -> None:
        used, categories = np.unique(ratings, return_inverse=True)
        n_below_zero = int(np.clip(np.searchsorted(used, 0), 1, len(used) - 1))
        super().__init__(categories, n_below_zero)

    def probability(self, predictors: Predictors, rows: Rows) -> Derivatives:
        """The probability of each rating, between the stretched criteria."""
        criteria = _stretched(predictors)
        found = super().probability({**predictors, **{name: each.value for name, each in criteria}}, rows)
        for name, each in criteria:
            found = chained(found, name, each)
        return found

    def shows_lapses(self, predictors: Predictors) -> Bools:
        """Where an end category is unlikely, with the criteria stretched as they are on average."""
        stretch = np.mean(predictors[PRECISION])
        return super().shows_lapses(
            {name: each if name == MEAN else stretch * each for name, each in predictors.items()}
        )


def _stretched(predictors: Predictors) -> list[tuple[str, Derivatives]]:
    """The lower and the upper criterion times the precision, if the model has them."""
    if UPPER not in predictors or PRECISION not in predictors:
        return []
    precision = np.maximum(predictors[PRECISION], LEAST_PRECISION)
    stretched = []
    for name in (LOWER, UPPER):
        slopes = {name: precision, PRECISION: predictors[name]}
        curvatures: dict[Pair, Floats] = {pair(name, PRECISION): -np.ones(1)}
        stretched.append((name, Derivatives(precision * predictors[name], slopes, curvatures)))
    return stretched


def _log_kappa(log_sigma: Floats) -> Derivatives:
    """The inverse of `circular_sd`, between logarithms."""
    spline = _kappa_spline()
    within = np.clip(log_sigma, spline.x[0], spline.x[-1])
    curvatures: dict[Pair, Floats] = {(LOG_SIGMA, LOG_SIGMA): -spline(within, 2)}
    return Derivatives(spline(within), {LOG_SIGMA: spline(within, 1)}, curvatures)


@cache
def _kappa_spline() -> "scipy.interpolate.CubicSpline":
    return scipy.interpolate.CubicSpline(np.log(circular_sd(_KAPPAS[::-1])), np.log(_KAPPAS[::-1]))
