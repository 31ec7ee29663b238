"""Fitting the weight model's variants, and choosing among them by BIC."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

import numpy as np

from idealobserver.core.arrays import Bools, Floats
from idealobserver.core.errors import NotMeasurableError
from idealobserver.core.status import OK
from idealobserver.core.wording import counted
from idealobserver.model.likelihood import covariance_of, maximise
from idealobserver.model.probit import BIAS, DELTA, LAPSE, WEIGHTS, ProbitData, ProbitLikelihood, Variance
from idealobserver.stats.design import FEWEST_TRIALS, check_independent

Lapse: TypeAlias = Literal["auto", "fit"] | float

_CHI2_99 = 6.635
_UNSETTLED = "no convergence: the fit did not settle. Try `--variance constant --lapse 0`, or fewer features"
# Left alone, a variance model can fit noise by making some trials certain and the rest guesses.
_MOST_LOG_SPREAD = 2.0
_WILD = (
    "runaway variance: the noise would differ more than a thousandfold between trials. "
    "Fix δ (`--delta`), or use `--variance constant`"
)


@dataclass(frozen=True)
class ProbitFit:
    """A maximum of one model's likelihood, in internal units. ``status`` says if it is no true one."""

    likelihood: ProbitLikelihood
    parameters: Floats
    free: Bools
    log_likelihood: float
    information: Floats
    status: str

    @property
    def bic(self) -> float:
        """The Bayesian information criterion; infinite for a fit that must not be chosen.

        A separated fit with constant variance can be chosen: that the weights are unbounded is then the
        finding. The failure of a richer variance model only leaves the simpler ones standing.
        """
        if self.status == _UNSETTLED or (self.status != OK and self.likelihood.variance != "constant"):
            return np.inf
        return float(self.free.sum() * np.log(self.likelihood.n_trials) - 2 * self.log_likelihood)

    @property
    def interior(self) -> Bools:
        """The free parameters that are not on a bound."""
        return self.free & self.likelihood.interior(self.parameters)

    @property
    def estimates(self) -> Floats:
        """Weights, bias, δ and λ in the user's units."""
        return self.likelihood.external(self.parameters)

    @property
    def covariance(self) -> Floats:
        """The estimates' covariance, from the observed information."""
        internal = covariance_of(self.information, self.interior)
        return self.likelihood.external_covariance(self.parameters, internal)

    @property
    def direction(self) -> tuple[Floats, Floats]:
        """The weights up to a positive factor, and their covariance, free of δ's doubt about that factor."""
        unscaling = self.likelihood.unscaling()[WEIGHTS]
        covariance = covariance_of(self.information, self.interior)
        return unscaling @ self.parameters, unscaling @ covariance @ unscaling.T


@dataclass(frozen=True)
class Candidate:
    """A variance model's best fit by BIC, and its fit with λ free where λ was in question."""

    best: ProbitFit
    with_lapse: ProbitFit | None = None


def fit_candidates(
    data: ProbitData,
    names: Sequence[str],
    variances: Sequence[Variance],
    *,
    lapse: Lapse = "auto",
    delta: float | None = None,
) -> list[Candidate]:
    """Fit each variance model, starting from plain probit.

    Raises `NotMeasurableError` if the trials can determine no model's weights.
    """
    plain = _plain_probit(data, names)
    candidates = []
    for variance in variances:
        fit = plain
        if variance != "constant":
            likelihood = ProbitLikelihood(data, variance)
            fit = _release(plain, likelihood, DELTA, [delta or 0.0], free=delta is None)
        if lapse == 0 or fit.status != OK:
            candidates.append(Candidate(fit))
        elif isinstance(lapse, str):
            lapsing = _release(fit, fit.likelihood.with_lapses(), LAPSE, [0.01, 0.08], free=True)
            if lapsing.status == OK and lapsing.log_likelihood < fit.log_likelihood:
                lapsing = _release(fit, lapsing.likelihood, LAPSE, [0.0], free=True)
            candidates.append(Candidate(lapsing if lapse == "fit" or lapsing.bic < fit.bic else fit, lapsing))
        else:
            candidates.append(
                Candidate(_release(fit, fit.likelihood.with_lapses(), LAPSE, [lapse], free=False))
            )
    return candidates


def choose(candidates: Sequence[Candidate]) -> int:
    """The place of the candidate with the lowest BIC. The first is taken to be the simplest.

    Tied variance costs one parameter, but lets every weight fit the sum of the intervals too, and so
    wins by chance far more often than BIC allows for. It must therefore also pass a test that has one
    true degree of freedom, with the variance tied to the simplest model's weights.
    """
    order = np.argsort([candidate.best.bic for candidate in candidates], kind="stable")
    simplest = candidates[0].best
    for place in order:
        if place == 0 or candidates[place].best.likelihood.variance != "tied" or _tie_is_real(simplest):
            break
    return int(place)


def _tie_is_real(constant: ProbitFit) -> bool:
    data = copy(constant.likelihood.data)
    assert data.total is not None
    data.log_count = constant.parameters[WEIGHTS] @ data.total
    likelihood = ProbitLikelihood(data, "count")
    fit = _release(
        constant,
        likelihood.with_lapses() if constant.likelihood.lapses else likelihood,
        DELTA,
        [0.0],
        free=True,
    )
    return 2 * (fit.log_likelihood - constant.log_likelihood) > min(_CHI2_99, float(np.log(len(data.signs))))


def with_features(fit: ProbitFit, extra: Floats, certain: Bools) -> ProbitFit:
    """Refit with more features after the others, which are near unit size and do not drive the variance.

    The ``certain`` ones always have the response's sign, so their weights are held as if infinite.
    """
    data, places = copy(fit.likelihood.data), [len(fit.parameters) + BIAS] * extra.shape[1]
    data.design = np.insert(data.design, places, extra.T * data.signs, axis=0)
    data.centre, data.scale = np.insert(data.centre, places, 0), np.insert(data.scale, places, 1)
    data.total = None if data.total is None else np.insert(data.total, places, 0, axis=0)
    likelihood = ProbitLikelihood(data, fit.likelihood.variance)
    start, free = np.insert(fit.parameters, places, 1e3 * certain), np.insert(fit.free, places, ~certain)
    return _climb(likelihood.with_lapses() if fit.likelihood.lapses else likelihood, start[None], free)


def check_enough_trials(positive: Bools, n_parameters: int) -> None:
    """Refuse so few trials that even random responses would be separated, or a single response."""
    if len(positive) <= 2 * n_parameters:
        raise NotMeasurableError(_too_few(positive, n_parameters))
    if positive.all() or not positive.any():
        raise NotMeasurableError("one response only: the same response was given on every trial")


def _plain_probit(data: ProbitData, names: Sequence[str]) -> ProbitFit:
    free = np.zeros(len(names) + 3, dtype=bool)
    free[WEIGHTS], free[BIAS] = True, data.bias
    check_independent(data.design, names)
    fit = _climb(ProbitLikelihood(data, "constant"), np.zeros((1, len(free))), free)
    n_parameters, rarer = int(free.sum()), min(data.positive.sum(), (~data.positive).sum())
    scarce = len(data.positive) < FEWEST_TRIALS or rarer < n_parameters
    if fit.status != OK:
        few = f". There are also {_too_few(data.positive, n_parameters)}" if scarce else ""
        raise NotMeasurableError(fit.status + few)
    if scarce:
        raise NotMeasurableError(_too_few(data.positive, n_parameters))
    return fit


def _too_few(positive: Bools, n_parameters: int) -> str:
    rarer = int(min(positive.sum(), (~positive).sum()))
    return (
        f"too few trials: {len(positive):,}, of which {rarer:,} got the rarer response, for "
        f"{counted(n_parameters, 'parameter')}. At least {max(FEWEST_TRIALS, 2 * n_parameters + 1)} are "
        f"needed, with {n_parameters} of each response. Pool groups or use fewer features"
    )


def _release(
    simpler: ProbitFit, likelihood: ProbitLikelihood, index: int, values: list[float], *, free: bool
) -> ProbitFit:
    """Refit with one more parameter, started from (or held at) these values."""
    starts = np.tile(simpler.parameters, (len(values), 1))
    starts[:, index] = values
    mask = simpler.free.copy()
    mask[index] = free
    return _climb(likelihood, starts, mask)


def _climb(likelihood: ProbitLikelihood, starts: Floats, free: Bools) -> ProbitFit:
    optima = maximise(likelihood, starts, free)
    best = int(np.argmax(np.where(optima.converged | optima.diverged, optima.value, -np.inf)))
    value, information = float(optima.value[best]), optima.information[best]
    fit = ProbitFit(likelihood, optima.parameters[best], free, value, information, OK)
    if not likelihood.log_spread(fit.parameters) <= _MOST_LOG_SPREAD:
        return replace(fit, status=_WILD)
    if optima.diverged[best]:
        return replace(fit, status=_divergence(likelihood))
    return fit if optima.converged[best] else replace(fit, status=_UNSETTLED)


def _divergence(likelihood: ProbitLikelihood) -> str:
    if likelihood.lapses:
        return (
            "separation: apart from a few lapses the features predict the responses perfectly, so the "
            "weights have no finite size. Collect harder trials, or fit without lapses (`--lapse 0`)"
        )
    if likelihood.variance != "constant":
        return (
            f"separation: under `{likelihood.variance}` variance some trials are predicted perfectly or "
            "not at all, so δ has no finite value. Fix it (`--delta`), or use `--variance constant`"
        )
    return (
        "separation: the features predict some or all responses perfectly, so the weights have no finite "
        "size. Collect harder trials, or leave out a feature that gives the response away"
    )
