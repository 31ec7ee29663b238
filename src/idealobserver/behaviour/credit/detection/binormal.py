"""The unequal-variance Gaussian model of the ratings of two states.

The unit of evidence is the root mean square of the states' SDs. Their means are then d_a apart, so d_a is a
parameter of its own.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, ndtr, ndtri

from idealobserver.core.arrays import Bools, Floats, Ints
from idealobserver.core.errors import NotMeasurableError
from idealobserver.core.status import OK
from idealobserver.model.derivatives import Derivatives, Pair, chained, pair
from idealobserver.model.families import MEAN, Predictors, Rows
from idealobserver.model.fitting import Fit, fit_model
from idealobserver.model.observer_model import Model
from idealobserver.model.responses.ratings import LOWER, UPPER, Criteria, Ordinal
from idealobserver.model.terms import Bias, Columns, Term
from idealobserver.stats.design import FEWEST_TRIALS, check_trial_count

D_A = "d_a"
LOG_RATIO = "log_sd_ratio"


class _LogRatio(Columns):
    """ln s, where s is the second state's SD over the first's. Its column is the state, as ±1."""

    name = LOG_RATIO
    channel = name


class Binormal(Ordinal):
    """Ratings whose noise has an SD that depends on the state."""

    def probability(self, predictors: Predictors, rows: Rows) -> Derivatives:
        """As for `Ordinal`, but with the mean and the criteria divided by the SD."""
        gain = 1 / state_sd(predictors[LOG_RATIO])
        fall = expit(-2 * predictors[LOG_RATIO])  # the slope of −ln(gain)
        scaled = {name: predictors[name] * gain for name in (MEAN, LOWER, UPPER)}
        found = super().probability(scaled, rows)
        for name, z in scaled.items():
            slopes: dict[str, Floats] = {name: gain, LOG_RATIO: -fall * z}
            curvatures: dict[Pair, Floats] = {
                pair(name, LOG_RATIO): fall * gain,
                (LOG_RATIO, LOG_RATIO): fall * (fall - 2) * z,
            }
            found = chained(found, name, Derivatives(z, slopes, curvatures))
        return found


class RocFit(NamedTuple):
    """A fit, and each trial's influence on each of its parameters: (n_parameters, n_trials)."""

    fit: Fit
    influence: Floats


def state_sd(log_ratio: Floats) -> Floats:
    """A state's SD, from the logarithm of its ratio to the other's."""
    return np.sqrt(2 * expit(2 * log_ratio))


def area(d_a: Floats) -> Floats:
    """The area under the ROC, Φ(d_a/√2)."""
    share: Floats = ndtr(d_a / np.sqrt(2))
    return share


def counted_ratings(categories: Ints, second: Bools) -> Floats:
    """The trials of each state in each category, which are numbered from 0: (2, n_categories)."""
    n_categories = categories.max(initial=0) + 1
    return 1.0 * np.bincount(second * n_categories + categories, minlength=2 * n_categories).reshape(2, -1)


def _model(counts: Floats, *, same_sd: bool = False) -> Model:
    """The binormal model, with one row per count."""
    states, categories = np.indices(counts.shape).reshape(2, -1)
    family = (Ordinal if same_sd else Binormal)(categories, counts.shape[1] // 2)
    steady = ndtri(counts.sum(axis=0).cumsum()[:-1] / counts.sum())
    bias = Bias()
    bias.start = -steady[family.middle - 1]
    terms: list[Term] = [Columns(states - 0.5, name=D_A), bias]
    if len(steady) > 1:
        criteria = Criteria(family)
        criteria.start = np.diff(steady)
        terms.append(criteria)
    if not same_sd:
        terms.append(_LogRatio(2.0 * states - 1))
    return Model(family, terms, frequencies=counts.ravel())


def fit_roc(ratings: Floats, second: Bools) -> RocFit:
    """Fit ratings that rise towards the ``second`` state. Raises `NotMeasurableError` if no fit is best."""
    check_trial_count(len(ratings))
    if second.all() or not second.any():
        raise NotMeasurableError("one state only", "it is the same on every trial")
    categories = np.unique(ratings, return_inverse=True)[1]
    counts = counted_ratings(categories, second)
    if counts.shape[1] < 3:
        raise NotMeasurableError("too few categories", "an ROC needs three different ratings or more")
    # Otherwise the ROC's points lie on a step, which the curve reaches only as d_a or ln s goes to infinity.
    for own, other in ((second, ~second), (~second, second)):
        if not ((ratings[other] > ratings[own].min()) & (ratings[other] < ratings[own].max())).any():
            raise NotMeasurableError(
                "too little overlap",
                "one state got no rating between the other's lowest and highest, so no finite d_a and ratio "
                "of SDs fit best. Collect harder trials, or ask for the whole scale to be used",
            )
    fit = fit_model(_model(counts))
    if fit.status != OK:
        raise NotMeasurableError(fit.status.cause, "the fit of the ROC did not settle. Collect more trials")
    of_counts = fit.own_covariance @ fit.model.scores(fit.parameters)
    return RocFit(fit, of_counts[:, second * counts.shape[1] + categories])


def finite_d_a(ratings: Floats, second: Bools) -> float:
    """A stand-in where `fit_roc` has none: with equal SDs, and one more trial of each state, spread evenly.

    For two categories that is the usual correction of d′ by half a trial.
    """
    if len(ratings) < FEWEST_TRIALS or second.all() or not second.any():
        return np.nan
    counts = counted_ratings(np.unique(ratings, return_inverse=True)[1], second)
    if counts.shape[1] == 1:
        return 0.0
    return fit_model(_model(counts + 1 / counts.shape[1], same_sd=True)).estimate(D_A)
