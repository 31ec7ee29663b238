"""A template from scores: the classification image, and the model's weights under a smoothness prior."""

from typing import NamedTuple

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from idealobserver.behaviour.templates.cosines import blur_gains, to_cosines, to_pixels
from idealobserver.behaviour.templates.noise import Noise
from idealobserver.behaviour.templates.scores.baselines import Baseline, Errors
from idealobserver.behaviour.templates.scores.responses import (
    INTERCEPT_SD,
    Responses,
    intercept_precisions,
    settled,
)
from idealobserver.core.arrays import Floats, weighed
from idealobserver.model.families import Probit
from idealobserver.model.fitting import fit_model
from idealobserver.model.lapses import LAPSE, Lapse
from idealobserver.model.selection import with_lapses
from idealobserver.model.wide import WideFit, WidePart, fit_wide

# Cosines that the prior blurs to less than this are left out, which is what makes the fit small.
_LEAST_GAIN = 1e-4
# The prior's strength is chosen from this many values, evenly spaced on a log scale.
_N_STRENGTHS = 32
# The conjugate gradients that correct a classification image stop at this relative residual, or step.
_CORRECTION_TOLERANCE = 1e-3
_MOST_CORRECTION_STEPS = 100
# The template and the lapse rate are fitted in turn, until the rate moves by far less than its error.
_LAPSE_PRECISION = 0.002
_MOST_LAPSE_ROUNDS = 5


class SmoothFit(NamedTuple):
    """A row of weights and of the prior's blurs for each template, a probit's bias, and the other terms."""

    weights: Floats
    bias: float
    sigmas: Floats
    whole: WideFit


class _Prior:
    """A Gaussian spectrum, at the strength with the highest marginal likelihood of the score.

    Its modes are directions in which the prior is white and the score's precision is diagonal. It is a prior
    on u, the weights in units of the decision variable's whole SD, as `Responses` defines them.
    """

    def __init__(self, responses: Responses, sigmas: Floats) -> None:
        noise = responses.noise.evened.noise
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
        # The effective number of parameters: the modes that the data determine, and not the prior.
        self.n_determined = float(coverage * (1 - self.spread**2).sum())
        self.roots = np.sqrt(self.strength) * gains
        self.mean = np.sqrt(self.strength) * factor * along * self.spread

    def template(self, modes: Floats) -> Floats:
        """The pixels of u, from modes in units of their posterior spread."""
        modes = modes * self.spread
        if self.rotation is not None:
            modes = self.rotation @ modes
        cosines = np.zeros(len(self.kept))
        cosines[self.kept] = self.roots * modes
        return to_pixels(cosines, self.shape)

    def slopes(self, image: Floats) -> Floats:
        """The transpose of `template`."""
        along = self.roots * to_cosines(image, self.shape)[self.kept]
        if self.rotation is not None:
            along = along @ self.rotation
        modes: Floats = self.spread * along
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
        target = white.slopes(difference)
        modes, _ = cg(system, target, rtol=_CORRECTION_TOLERANCE, maxiter=_MOST_CORRECTION_STEPS)
        difference = white.template(modes) * (mean + ridge)
    corrected: Floats = difference * gains * own.variance[own.varies].mean() / mean
    return corrected


def smooth_fit(baseline: Baseline) -> SmoothFit:
    """Choose the priors and the lapse rate, and maximise the posterior, with each stratum's own intercept."""
    priors = [_best_prior(each) for each in baseline.scores]
    if isinstance(baseline, Errors):  # its model and its scores have lapses already
        return _fit_under(priors, baseline, 0)
    lapse = baseline.lapse
    if not isinstance(lapse, str):
        return _fit_under(priors, baseline, lapse)
    fit = _fit_under(priors, baseline, 0)
    n_determined = float(np.mean([prior.n_determined for prior in priors]))
    for _ in range(_MOST_LAPSE_ROUNDS):
        # Many pixels can explain a lapse away, so the rate is fitted to each trial as the others predict it.
        means = fit.whole.held_out(n_determined, baseline.noise.strata, INTERCEPT_SD)
        rate = with_lapses(fit_model(baseline.given(means)), lapse).best.estimate(LAPSE)
        if abs(rate - fit.whole.own.estimate(LAPSE)) < _LAPSE_PRECISION:
            break
        fit = _fit_under(priors, baseline, rate)
        lapse = "fit"  # once lapses are kept, later rounds only refine their rate
    return fit


def _fit_under(priors: list[_Prior], baseline: Baseline, lapse: float) -> SmoothFit:
    """The fit with this lapse rate. Lapses flatten the score, so the priors are widened for them."""
    noise = baseline.noise.unheld  # the model has the history and the controls as terms
    attention = 1 - lapse
    share = float(np.mean([prior.share for prior in priors]))
    gain = 1 / np.sqrt(1 - min(share / attention**2, baseline.most_share))  # from u to w
    model, internal_sd = baseline.model(gain)
    scale = internal_sd * gain / attention * _window(baseline.noise)
    ends = np.cumsum([len(prior.mean) for prior in priors])
    n_channels = len(baseline.means)

    # The coefficients are each prior's modes, and then each channel's intercepts.
    def weights_of(coefficients: Floats) -> Floats:
        modes = np.split(coefficients, ends)[:-1]
        return np.array([scale * prior.template(own) for prior, own in zip(priors, modes, strict=True)])

    def intercepts_of(coefficients: Floats) -> Floats:
        return internal_sd * (noise.design @ coefficients[ends[-1] :].reshape(n_channels, -1).T).T

    def mean(coefficients: Floats) -> Floats:
        of_pixels = baseline.to_channels @ noise.times(weights_of(coefficients))
        return np.ravel(of_pixels + intercepts_of(coefficients))

    def transposed(slopes: Floats) -> Floats:
        slopes = slopes.reshape(n_channels, -1)
        images = scale * noise.summed(baseline.to_channels.T @ slopes)
        of_modes = [prior.slopes(image) for prior, image in zip(priors, images, strict=True)]
        return np.concatenate([*of_modes, *(internal_sd * slopes @ noise.design)])

    start = np.concatenate([*(prior.mean for prior in priors), *(gain * (baseline.means @ noise.design))])
    precisions = [*(prior.spread**2 for prior in priors), *[intercept_precisions(noise)] * n_channels]
    design = LinearOperator((baseline.means.size, len(start)), mean, transposed, dtype=float)
    wide = WidePart(design, np.concatenate(precisions))
    if lapse:
        model = model.with_terms(Lapse(lapse))
    found = settled(fit_wide(model, wide, start))
    weights = weights_of(found.coefficients) * baseline.noise.varies
    bias = np.nan
    if isinstance(model.family, Probit):
        bias = intercepts_of(found.coefficients).mean() - weighed(noise.intervals, weights[0]).mean()
    sigmas = np.array([prior.sigmas for prior in priors])
    return SmoothFit(baseline.in_user_units(weights), float(bias), sigmas, found)


def _window(noise: Noise) -> Floats | float:
    """Under a window the prior fades with the noise, or it would carry on into what was hardly shown.

    It is whole wherever the noise has half of its greatest variance.
    """
    if noise.evened.noise is noise:
        return 1.0
    greatest = np.quantile(noise.variance[noise.varies], 0.99)
    window: Floats = np.minimum(2 * noise.variance / greatest, 1) ** 0.5
    return window


def _best_prior(responses: Responses) -> _Prior:
    """Try one blur for all axes, then each axis's own in turn."""
    shape = np.array(responses.noise.shape)
    # No blur, and then thirds of an octave from half a pixel.
    choices = np.append(0, 2 ** np.arange(-1, np.log2(shape.max()), 1 / 3))

    def best(options: Floats) -> _Prior:
        allowed = np.unique(np.where(shape > 1, np.minimum(options, shape), 0), axis=0)
        return max((_Prior(responses, each) for each in allowed), key=lambda prior: prior.evidence)

    prior = best(np.outer(choices, np.ones(len(shape))))
    if len(shape) > 1:
        for axis in range(len(shape)):
            prior = best(np.where(np.arange(len(shape)) == axis, choices[:, None], prior.sigmas))
    return prior
