"""Whether a fit needs lapses and optional terms, and which variance model it needs."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace

import numpy as np

from idealobserver.core.arrays import Bools
from idealobserver.core.status import OK
from idealobserver.model.fitting import Fit, fit_model
from idealobserver.model.lapses import Lapse, LapseChoice
from idealobserver.model.responses.choices import Nominal
from idealobserver.model.responses.ratings import Criteria
from idealobserver.model.terms import Features, Term
from idealobserver.model.variances import CountVariance, TiedVariance

# A shallow curve with few lapses and a steep one with many can both be peaks, so each gets a start, at these
# shares of the greatest rate.
_LAPSE_STARTS = (0.05, 0.4)
_FEWEST_EASY = 20
# Probabilities that sum to less than this are those of a parameter that has run off.
_NEVER = 1e-6
# A class that is guessed no more often than this implies too few lapses to bias a fit without them.
_MOST_STRAY = 3
# No observer's decision variable spans this many SDs of the noise.
_WIDEST = 200
_CHI2_99 = 6.635  # one degree of freedom


@dataclass(frozen=True)
class Candidate:
    """A model's best fit, and the fits that its intervals come from.

    Attributes
    ----------
    best : Fit
    with_lapse : Fit or None
        The same terms with the lapse rate free, if that was in question.
    fuller : Candidate or None
        The one with all the optional terms, if the best lacks any.
    """

    best: Fit
    with_lapse: Fit | None = None
    fuller: "Candidate | None" = None

    @property
    def fullest(self) -> "Candidate":
        """The candidate that has all the optional terms."""
        return self.fuller or self


def with_lapses(fit: Fit, lapse: LapseChoice, *, price: float | None = None) -> Candidate:
    """Add lapses to a fit that has none: at a given rate, at a fitted one, or if they earn their place.

    With ``"auto"`` they must pass `lapses_earned`.
    """
    if lapse == 0 or fit.status != OK:
        return Candidate(fit)
    family = fit.model.family
    term = Lapse(lapse if not isinstance(lapse, str) else "fit", most=family.most_lapse)
    model = fit.model.with_terms(term)
    start = model.fresh_start() if family.has_outliers else fit.as_start(model)
    if not isinstance(lapse, str):
        return Candidate(_with_finite_ends(fit_model(model, start[None])))

    starts = np.tile(start, (len(_LAPSE_STARTS), 1))
    starts[:, model.index(term.name)] = np.multiply(_LAPSE_STARTS, family.most_lapse)
    lapsing = _with_finite_ends(fit_model(model, starts))
    if lapsing.status == OK and lapsing.log_likelihood < fit.log_likelihood:
        lapsing = fit.with_terms(term)  # both starts missed the peak at zero
    gain = lapsing.log_likelihood - fit.log_likelihood
    always_kept = lapse == "fit" or family.has_outliers
    kept = always_kept or (lapsing.comparable and lapses_earned(lapsing, gain, price))
    if lapse == "auto" and lapsing.status != OK and isinstance(family, Nominal):
        n_guessed = np.bincount(family.responses)[_only_guessed(lapsing)]
        if 0 < n_guessed.sum() <= _MOST_STRAY:  # that class's weights run off, and take the others' mean
            return Candidate(fit)
    return Candidate(lapsing if kept else fit, lapsing)


def _only_guessed(fit: Fit) -> Bools:
    """The categories that the fit puts down wholly to lapses."""
    family = fit.model.family
    meant = family.probability(fit.model.predictors(fit.parameters), slice(None)).value
    return np.bincount(family.responses, np.ravel(meant)) < _NEVER


def _with_finite_ends(fit: Fit) -> Fit:
    """An end rating that only lapses give has a criterion that runs off. Held far out, it does no harm."""
    criteria = fit.model.terms.get(Criteria.name)
    if fit.status == OK or criteria is None:
        return fit
    guessed = _only_guessed(fit)
    lowest = np.logical_and.accumulate(guessed)
    highest = np.logical_and.accumulate(guessed[::-1])[::-1]
    held = copy(criteria)
    held.start = fit.parameters[fit.model.block(held.name)]
    held.fitted = ~(lowest[:-2] | highest[2:])
    if held.fitted.all():
        return fit
    refit = fit.with_terms(held)
    # Under true separation the weights grow on, until that criterion or the end of the scale stops them.
    is_peak = _only_guessed(refit)[lowest | highest].all() and np.ptp(refit.decision_variable) < _WIDEST
    return refit if is_peak else fit


def lapses_earned(lapsing: Fit, gain: float, price: float | None = None) -> bool:
    """Whether the data determine a fit's lapse rate, and need one.

    Without a plateau, lapses only trade against the weights, and run to their limit. So enough trials must
    be easy under that fit. And twice the ``gain`` in log-likelihood must pass the ``price``, by default the
    family's.
    """
    model = lapsing.model
    if price is None:
        price = model.family.lapse_price or float(np.log(model.n_rows))
    n_easy = model.family.shows_lapses(model.predictors(lapsing.parameters)).sum()
    return bool(2 * gain > price and n_easy >= _FEWEST_EASY)


def with_optional(fit: Fit, terms: Sequence[Term], lapse: LapseChoice) -> Candidate:
    """Add the optional terms that lower BIC, and lapses."""
    simple = with_lapses(fit, lapse)
    if not terms or fit.status != OK:
        return simple
    full = with_lapses(fit.with_terms(*terms), lapse)
    if full.best.status != OK:
        return simple
    candidates = [simple, full]
    # No term alone can gain more than all together.
    gain = (full.with_lapse or full.best).log_likelihood - simple.best.log_likelihood
    if len(terms) > 1 and 2 * gain > np.log(fit.model.n_rows):
        candidates += [with_lapses(fit.with_terms(term), lapse) for term in terms]
    chosen = min(candidates, key=lambda candidate: candidate.best.bic)
    return full if chosen is full else replace(chosen, fuller=full)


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
    frozen = constant.with_terms(CountVariance(tied.total @ weights))
    price = min(_CHI2_99, float(np.log(constant.model.n_rows)))
    return 2 * (frozen.log_likelihood - constant.log_likelihood) > price
