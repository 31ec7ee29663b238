"""A template from binary responses: the classification image, and the probit under a smoothness prior."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg
from scipy.special import ndtri

from idealobserver.behaviour.templates.cosines import blur_gains, to_cosines, to_pixels
from idealobserver.behaviour.templates.noise import Noise
from idealobserver.core.arrays import Bools, Floats, weighed
from idealobserver.core.errors import NotMeasurableError
from idealobserver.core.labels import combined
from idealobserver.core.options import option
from idealobserver.model.families import Probit, normal_density
from idealobserver.model.fitting import NO_CONVERGENCE
from idealobserver.model.wide import maximise_wide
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


class Responses:
    """Binary responses, centred within strata.

    With u = w / √(1 + w'Cw), the score Σ rᵢxᵢ has the mean Σ φᵢ Cu and the variance Σ vᵢ C.

    Attributes
    ----------
    residuals, variances, densities : array, shape (n_trials,)
        r, v and φ, from each stratum's rate of positive responses.
    """

    def __init__(self, positive: Bools, noise: Noise) -> None:
        sizes = np.bincount(noise.strata)[noise.strata]
        self.positive = positive
        self.noise = noise
        self.rates = np.bincount(noise.strata, positive)[noise.strata] / sizes
        self.residuals = positive - self.rates
        # A repeated stimulus tends to get the same response, so its passes are permuted together.
        stimuli = noise.repeats[0]
        first = np.unique(stimuli, return_index=True)[1]
        self._totals = noise.per_stimulus(self.residuals)
        self._alike = combined(len(first), noise.strata[first], noise.passes[first])
        n_alike = np.bincount(self._alike)
        spreads = np.bincount(self._alike, self._totals**2) / np.maximum(n_alike - 1, 1)
        self.variances = spreads[self._alike][stimuli] / noise.passes
        self.densities = normal_density(ndtri(self.rates))
        check_trial_count(len(positive))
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

    @property
    def difference(self) -> Floats:
        """The mean stimulus of one response less the other's, averaged over strata by their precision."""
        return self.score / (self.residuals @ self.residuals)


class SmoothFit(NamedTuple):
    """The weights and the bias of the probit, and the prior's blur along each axis."""

    weights: Floats
    bias: float
    sigmas: Floats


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


def corrected_difference(responses: Responses) -> Floats:
    """The classification image times the inverse of the noise's covariance, scaled to its mean variance.

    A ridge, chosen by marginal likelihood, keeps what the noise lacks from being blown up.
    """
    own = responses.noise
    noise, gains = own.evened
    difference = responses.difference * gains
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


def smooth_fit(responses: Responses) -> SmoothFit:
    """Choose the prior, then maximise the probit's posterior, with an intercept for each stratum."""
    noise = responses.noise
    prior = _best_prior(responses)
    gain = 1 / np.sqrt(1 - min(prior.share, _MOST_SHARE))  # from u to w
    scale = gain * _window(noise)
    n_modes = len(prior.mean)

    # The parameters are the prior's modes, and then the intercepts.
    def mean(parameters: Floats) -> Floats:
        weights = scale * prior.template(parameters[:n_modes])
        predictor: Floats = noise.times(weights) + noise.design @ parameters[n_modes:]
        return predictor

    def transposed(slopes: Floats) -> Floats:
        return np.append(prior.slopes(scale * noise.summed(slopes)), noise.design.T @ slopes)

    intercepts = noise.design.T @ (gain * ndtri(responses.rates.clip(0.01, 0.99)))
    start = np.append(prior.mean, intercepts)
    design = LinearOperator((len(responses.rates), len(start)), mean, transposed, dtype=float)
    precisions = np.append(prior.spread**2, 1 / _INTERCEPT_SD**2 / np.bincount(noise.design.indices))
    found = maximise_wide(Probit(responses.positive), design, precisions, start)
    if found is None:
        raise NotMeasurableError(NO_CONVERGENCE, f"the fit did not settle. Use {option('method', 'average')}")
    weights = scale * prior.template(found[:n_modes]) * noise.varies
    bias = (noise.design @ found[n_modes:]).mean() - weighed(noise.intervals, weights).mean()
    return SmoothFit(weights, float(bias), prior.sigmas)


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
