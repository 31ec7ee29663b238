"""Whether a fit needs lapses, and which variance model it needs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from idealobserver.core.status import OK
from idealobserver.model.fitting import Fit
from idealobserver.model.lapses import Lapse, LapseChoice
from idealobserver.model.terms import Features
from idealobserver.model.variances import CountVariance, TiedVariance

# A shallow curve with few lapses and a steep one with many can both be peaks, so each gets a start.
_LAPSE_STARTS = (0.01, 0.08)
_CHI2_99 = 6.635  # one degree of freedom


@dataclass(frozen=True)
class Candidate:
    """A model's best fit, and its fit with the lapse rate free if that was in question."""

    best: Fit
    with_lapse: Fit | None = None


def with_lapses(fit: Fit, lapse: LapseChoice, *, price: float | None = None) -> Candidate:
    """Add lapses to a fit that has none: at a given rate, at a fitted one, or if they earn their place.

    With ``"auto"`` they must raise twice the log-likelihood by the ``price``, by default BIC's.
    """
    if lapse == 0 or fit.status != OK:
        return Candidate(fit)
    if not isinstance(lapse, str):
        return Candidate(fit.with_term(Lapse(lapse)))

    lapsing = fit.with_term(Lapse(), _LAPSE_STARTS)
    if lapsing.status == OK and lapsing.log_likelihood < fit.log_likelihood:
        lapsing = fit.with_term(Lapse())  # both starts missed the peak at zero
    if price is None:
        price = float(np.log(fit.model.n_rows))
    earned = lapsing.comparable and 2 * (lapsing.log_likelihood - fit.log_likelihood) > price
    return Candidate(lapsing if lapse == "fit" or earned else fit, lapsing)


def choose(candidates: Sequence[Candidate]) -> int:
    """The index of the candidate with the lowest BIC. The first is taken to be the simplest.

    Tied variance costs one parameter, but lets every weight fit the sum of the intervals too, and so
    wins by chance far more often than BIC allows for. It must therefore also pass a test that has one
    true degree of freedom, with the variance tied to the simplest model's weights.
    """
    for index in np.argsort([candidate.best.bic for candidate in candidates], kind="stable"):
        variance = candidates[index].best.model.variance
        if index == 0 or not isinstance(variance, TiedVariance) or _tie_is_real(candidates[0].best, variance):
            break
    return int(index)


def _tie_is_real(constant: Fit, tied: TiedVariance) -> bool:
    weights, _ = constant.direction(Features.name)
    frozen = constant.with_term(CountVariance(tied.total @ weights))
    price = min(_CHI2_99, float(np.log(constant.model.n_rows)))
    return 2 * (frozen.log_likelihood - constant.log_likelihood) > price
