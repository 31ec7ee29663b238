"""A template from binary responses: the classification image, and the probit under a smoothness prior."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse.linalg import LinearOperator, aslinearoperator, cg
from scipy.special import ndtr, ndtri

from idealobserver.behaviour.templates.cosines import blur_gains, to_cosines, to_pixels
from idealobserver.behaviour.templates.noise import Noise
from idealobserver.core.arrays import Bools, Floats, Ints, weighed
from idealobserver.core.errors import NotMeasurableError
from idealobserver.core.labels import combined
from idealobserver.core.options import option
from idealobserver.model.families import Probit, normal_density
from idealobserver.model.fitting import NO_CONVERGENCE, fit_model
from idealobserver.model.lapses import LAPSE, Lapse, LapseChoice
from idealobserver.model.observer_model import Model
from idealobserver.model.selection import with_lapses
from idealobserver.model.terms import Bias, Features, Term
from idealobserver.model.wide import WideFit, WidePart, fit_wide
from idealobserver.stats.design import check_trial_count
from idealobserver.stats.resampling import Shuffler

# The share of the decision's variance that the noise explains sets the prior's scale for w, 1/√(1 − share),
# which this keeps finite.
_MOST_SHARE = 0.9
# A weak prior, which keeps the intercept finite in a stratum with one response only.
_INTERCEPT_SD = 3.0
# Responses with less binomial variance than this, in all, say nothing.
_LEAST_VARIANCE = 3
# Cosines that the prior blurs to less than this are left out, which is what makes the fit small.
_LEAST_GAIN = 1e-4
_N_STRENGTHS = 32
# The template and the lapse rate are fitted in turn, until the rate moves by far less than its error.
_LAPSE_PRECISION = 0.002
_MOST_LAPSE_ROUNDS = 5


class Responses:
    """Binary responses, centred within strata.

    With u = w / √(1 + w'Cw), the score Σ rᵢxᵢ has the mean Σ φᵢ Cu and the variance Σ vᵢ C.

    Attributes
    ----------
    residuals, variances, densities : array, shape (n_trials,)
        r, v and φ, from the rate of positive responses that the stratum, history and controls predict.
    """

    def __init__(self, positive: Bools, noise: Noise) -> None:
        sizes = np.bincount(noise.strata)[noise.strata]
        self.positive = positive
        self.noise = noise
        self.rates: Floats = np.bincount(noise.strata, positive)[noise.strata] / sizes
        self.residuals: Floats = positive - self.rates
        check_trial_count(len(positive))
        if noise.held is not None:
            self.rates = _rates_given_design(positive, noise, self.rates)
            self.residuals = noise.residual(positive - self.rates)
        # A repeated stimulus tends to get the same response, so its passes are permuted together.
        stimuli = noise.repeats[0]
        first = np.unique(stimuli, return_index=True)[1]
        self._totals = noise.per_stimulus(self.residuals)
        self._alike = combined(len(first), noise.strata[first], noise.passes[first])
        n_alike = np.bincount(self._alike)
        spreads = np.bincount(self._alike, self._totals**2) / np.maximum(n_alike - 1, 1)
        self.variances = spreads[self._alike][stimuli] / noise.passes
        self.densities = normal_density(ndtri(self.rates))
        if self.variances.sum() < _LEAST_VARIANCE:
            raise NotMeasurableError(
                "too few trials of one response", "within each state and block, it was nearly always the same"
            )
        if not noise.varies.any():
            raise NotMeasurableError("no noise", "within each state, the stimulus was always the same")

    def permuted(self, rng: np.random.Generator, size: int) -> Floats:
        """Rows of residuals, permuted among the stimuli of one stratum that were shown equally often."""
        order = Shuffler(np.arange(len(self._totals)), self._alike).draw(rng, size)
        return self.noise.per_trial(self._totals[order])

    @cached_property
    def score(self) -> Floats:
        """Σ rᵢxᵢ."""
        return self.noise.summed(self.residuals) * self.noise.varies

    @cached_property
    def cosines(self) -> Floats:
        """The score of the evened noise, in the cosine basis."""
        return to_cosines(self.score * self.noise.evened[1], self.noise.shape)

    def difference(self, noise: Noise) -> Floats:
        """The mean stimulus of one response less the other's, averaged over strata by their precision."""
        return noise.summed(self.residuals) * noise.varies / float(self.residuals @ self.residuals)


def _rates_given_design(positive: Bools, noise: Noise, of_strata: Floats) -> Floats:
    """The probit of the responses on all that is taken out of the noise."""
    wide = WidePart(aslinearoperator(noise.design), _intercept_precisions(noise))
    fit = _settled(fit_wide(_probit(positive), wide, _intercepts(noise, of_strata)))
    rates: Floats = ndtr(fit.own.decision_variable)
    return rates


def _probit(positive: Bools, terms: Sequence[Term] = ()) -> Model:
    """The strata's intercepts take the place of the bias, which is only there to centre the terms."""
    return Model(Probit(positive), [Bias().held_at(0), *terms])


def _intercepts(noise: Noise, rates: Floats) -> Floats:
    """The design's coefficients that about give these rates."""
    intercepts: Floats = noise.design.T @ ndtri(rates.clip(0.01, 0.99))
    return intercepts


def _intercept_precisions(noise: Noise) -> Floats:
    return 1 / _INTERCEPT_SD**2 / np.bincount(noise.design.indices)


def _settled(fit: WideFit | None) -> WideFit:
    if fit is None:
        raise NotMeasurableError(
            NO_CONVERGENCE, f"the fit did not settle. Use {option('method', 'average')}, or fewer controls"
        )
    return fit


class SmoothFit(NamedTuple):
    """The probit's weights and bias, the prior's blur along each axis, and the fit of the other terms."""

    weights: Floats
    bias: float
    sigmas: Floats
    whole: WideFit


class _Prior:
    """A Gaussian spectrum, at the strength with the highest marginal likelihood of the score.

    Its modes are directions in which the prior is white and the score's precision is diagonal.
    """

    def __init__(self, responses: Responses, sigmas: Floats) -> None:
        noise, _ = responses.noise.evened
        self.sigmas = sigmas
        self.shape = noise.shape
        gains = blur_gains(noise.shape, sigmas)
        self.kept = gains > _LEAST_GAIN
        gains = gains[self.kept]

        # Each mode's noise power, and the score along it.
        self.rotation = None
        along = gains * responses.cosines[self.kept]
        covariance = noise.covariance
        if covariance is None or covariance.ndim == 1:
            # Noise that fills a part of the image is as strong there as if it filled all, in fewer modes.
            coverage = noise.coverage
            spectrum = noise.variance.mean() if covariance is None else covariance[self.kept]
            powers = gains**2 * spectrum / coverage
            along = along / np.sqrt(coverage)
        else:
            coverage = 1.0
            blurred = covariance[self.kept][:, self.kept] * gains * gains[:, None]
            powers, self.rotation = np.linalg.eigh(blurred)
            powers = np.maximum(powers, 0)
            along = along @ self.rotation

        # The strength is sought as the share of the decision's variance that the noise explains.
        slope = responses.densities.sum()
        factor = slope / responses.variances.sum()
        total = max(coverage * powers.sum(), 1e-300)
        shares = np.geomspace(0.1 / (slope * factor), 2, _N_STRENGTHS)[:, None]
        precisions = shares / total * slope * factor * powers  # (strength, mode)
        pulls = shares / total * (factor * along) ** 2
        evidence = 0.5 * coverage * (pulls / (1 + precisions) - np.log1p(precisions)).sum(axis=1)
        best = int(evidence.argmax())
        # Each axis's smoothness has a price in nats, so that chance does not blur a fine template.
        price = (1 + np.log(noise.n_pixels) / 4) * np.count_nonzero(sigmas)
        self.evidence = float(evidence[best] - price)

        self.share = float(shares[best, 0])
        self.strength = self.share / total
        self.spread = 1 / np.sqrt(1 + precisions[best])
        self.n_determined = float(
            coverage * (1 - self.spread**2).sum()
        )  # modes, by the data and not the prior
        self.roots = np.sqrt(self.strength) * gains
        self.mean = np.sqrt(self.strength) * factor * along * self.spread

    def template(self, modes: Floats) -> Floats:
        """The pixels of u, from modes in units of their posterior spread."""
        modes = modes * self.spread
        cosines = np.zeros(len(self.kept))
        cosines[self.kept] = self.roots * (modes if self.rotation is None else self.rotation @ modes)
        return to_pixels(cosines, self.shape)

    def slopes(self, image: Floats) -> Floats:
        """The transpose of `template`."""
        along = self.roots * to_cosines(image, self.shape)[self.kept]
        modes: Floats = self.spread * (along if self.rotation is None else along @ self.rotation)
        return modes


def corrected_difference(responses: Responses, mapped: Noise) -> Floats:
    """The classification image times the inverse of the noise's covariance, scaled to its mean variance.

    A ridge, chosen by marginal likelihood, keeps what the noise lacks from being blown up. Noise that is
    white but for the controls needs only the correction that the ``mapped`` noise has.
    """
    own = responses.noise
    noise, gains = own.evened
    difference = responses.difference(mapped if noise.covariance is None else own) * gains
    mean = noise.variance[noise.varies].mean()
    if noise.covariance is not None:
        white = _Prior(responses, np.zeros(len(noise.shape)))
        ridge = responses.variances.sum() / responses.densities.sum() ** 2 / white.strength

        def product(modes: Floats) -> Floats:
            image = white.template(modes)
            return white.slopes(noise.summed(noise.times(image)) / noise.df + ridge * image)

        system = LinearOperator((len(white.mean),) * 2, product, dtype=float)
        modes = cg(system, white.slopes(difference), rtol=1e-3, maxiter=100)[0]
        difference = white.template(modes) * (mean + ridge)
    corrected: Floats = difference * gains * own.variance[own.varies].mean() / mean
    return corrected


def smooth_fit(responses: Responses, terms: Sequence[Term], lapse: LapseChoice) -> SmoothFit:
    """Choose the prior and the lapse rate, and maximise the posterior, with an intercept for each stratum."""
    prior = _best_prior(responses)
    model = _probit(responses.positive, terms)
    if not isinstance(lapse, str):
        return _fit_under(prior, responses, model, lapse)
    fit = _fit_under(prior, responses, model, 0)
    for _ in range(_MOST_LAPSE_ROUNDS):
        rate = _lapse_rate(fit.whole, prior.n_determined, responses.noise.strata, lapse)
        if abs(rate - fit.whole.own.estimate(LAPSE)) < _LAPSE_PRECISION:
            break
        fit = _fit_under(prior, responses, model, rate)
        lapse = "fit"  # they have earned their place
    return fit


def _lapse_rate(fit: WideFit, n_determined: float, strata: Ints, lapse: LapseChoice) -> float:
    """The rate under each trial's decision variable as the other trials predict it.

    Many pixels can explain a lapse away, so the rate that is fitted along with them is too low.
    """
    means = fit.held_out(n_determined, strata, _INTERCEPT_SD)
    calibrated = fit_model(Model(fit.own.model.family, [Features(means), Bias()]))
    return with_lapses(calibrated, lapse).best.estimate(LAPSE)


def _fit_under(prior: _Prior, responses: Responses, model: Model, lapse: float) -> SmoothFit:
    """The fit with this lapse rate. Lapses flatten the score, so the prior is widened for them."""
    noise = responses.noise.unheld  # the model has the history and the controls as terms
    attention = 1 - lapse
    gain = 1 / np.sqrt(1 - min(prior.share / attention**2, _MOST_SHARE))  # from u to w
    scale = gain / attention * _window(responses.noise)
    n_modes = len(prior.mean)

    # The coefficients are the prior's modes, and then the intercepts.
    def mean(coefficients: Floats) -> Floats:
        weights = scale * prior.template(coefficients[:n_modes])
        predictor: Floats = noise.times(weights) + noise.design @ coefficients[n_modes:]
        return predictor

    def transposed(slopes: Floats) -> Floats:
        return np.append(prior.slopes(scale * noise.summed(slopes)), noise.design.T @ slopes)

    start = np.append(prior.mean, gain * _intercepts(noise, responses.rates))
    design = LinearOperator((noise.n_trials, len(start)), mean, transposed, dtype=float)
    wide = WidePart(design, np.append(prior.spread**2, _intercept_precisions(noise)))
    found = _settled(fit_wide(model.with_terms(Lapse(lapse)) if lapse else model, wide, start))
    weights = scale * prior.template(found.coefficients[:n_modes]) * responses.noise.varies
    bias = (noise.design @ found.coefficients[n_modes:]).mean() - weighed(noise.intervals, weights).mean()
    return SmoothFit(weights, float(bias), prior.sigmas, found)


def _window(noise: Noise) -> Floats | float:
    """Under a window the prior fades with the noise, or it would carry on into what was hardly shown.

    It is whole wherever the noise has half of its greatest variance.
    """
    if noise.evened[0] is noise:
        return 1.0
    greatest = np.quantile(noise.variance[noise.varies], 0.99)
    window: Floats = np.minimum(2 * noise.variance / greatest, 1) ** 0.5
    return window


def _best_prior(responses: Responses) -> _Prior:
    """Try one blur for all axes, then each axis's own in turn."""
    shape = np.array(responses.noise.shape)
    choices = np.append(
        0, 2 ** np.arange(-1, np.log2(shape.max()), 1 / 3)
    )  # thirds of an octave, from half a pixel

    def best(options: Floats) -> _Prior:
        allowed = np.unique(np.where(shape > 1, np.minimum(options, shape), 0), axis=0)
        return max((_Prior(responses, each) for each in allowed), key=lambda prior: prior.evidence)

    prior = best(np.outer(choices, np.ones(len(shape))))
    if len(shape) > 1:
        for axis in range(len(shape)):
            prior = best(np.where(np.arange(len(shape)) == axis, choices[:, None], prior.sigmas))
    return prior
