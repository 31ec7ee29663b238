"""Causal inference (Körding and others, 2007): two cues fuse less as they conflict."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from idealobserver.core.arrays import Floats
from idealobserver.core.errors import InputError
from idealobserver.cues.fusion import Fused, cue_arrays, weak_fusion
from idealobserver.cues.quadrature import log_normal
from idealobserver.stats.decisions import posterior


@dataclass(frozen=True, eq=False)
class CausalPosterior:
    """On each trial, a mixture of two posteriors.

    Attributes
    ----------
    common : array, shape (...)
        The probability that the two cues have one cause. Where one is absent it stays at its prior.
    together : Fused
        The posterior of that one cause.
    apart : Fused
        The posterior of each cue's own cause: its ``estimate`` and ``sigma`` have shape (..., 2).
    """

    common: Floats
    together: Fused
    apart: Fused

    @property
    def estimates(self) -> Floats:
        """Each cue's cause as the posterior mean, which averages the two models: shape (..., 2)."""
        share = self.common[..., None]
        return share * self.together.estimate[..., None] + (1 - share) * self.apart.estimate


def causal_inference(
    estimates: ArrayLike,
    sigmas: ArrayLike,
    *,
    prior_sigma: float,
    prior_mean: float = 0.0,
    p_common: float = 0.5,
) -> CausalPosterior:
    """Infer whether two Gaussian cues have one cause, and where each one's cause is.

    A flash and a sound that are close probably come from one source, and should be fused. If they are far
    apart, each is better judged alone. This weighs the two explanations by Bayes' rule.

    Parameters
    ----------
    estimates, sigmas : array, shape (..., 2)
        What each cue says alone, and the standard deviation of its noise, in the same unit.
    prior_sigma, prior_mean : float
        The standard deviation and mean of the Gaussian from which causes are drawn. Its spread must be
        finite, since it says how large a conflict separate causes would give.
    p_common : float
        The prior probability of one cause.

    Returns
    -------
    CausalPosterior
        With ``common``, the probability of one cause, of shape (...); ``estimates``, the posterior mean of
        each cue's cause, of shape (..., 2); and the posteriors ``together`` and ``apart``.

    See Also
    --------
    weak_fusion : Fuse the cues whatever their conflict.
    CausalObserver : A simulated observer who reasons like this.

    References
    ----------
    - Körding and others (2007), for causal inference.

    Examples
    --------
    Cues that are 1 apart probably share a cause, and cues that are 12 apart do not:

    >>> causal_inference([[0, 1], [0, 12]], [2, 2], prior_sigma=10).common.round(3).tolist()
    [0.774, 0.001]
    """
    values, sds, present = cue_arrays(estimates, sigmas, "sigmas")
    if values.shape[-1] != 2 or not np.isfinite(sds[present]).all():
        raise InputError("Causal inference takes two cues, on the last axis, with finite `sigmas`.")
    if not (0 <= p_common <= 1 and 0 < prior_sigma < np.inf):
        raise InputError("`p_common` must be from 0 to 1, and `prior_sigma` positive and finite.")
    together = weak_fusion(values, sds, prior_mean=prior_mean, prior_sigma=prior_sigma)
    apart = weak_fusion(values[..., None], sds[..., None], prior_mean=prior_mean, prior_sigma=prior_sigma)

    # The first cue is equally likely under both models. They differ in what it predicts of the second.
    second = values[..., 1]
    second_sd = sds[..., 1]
    if_one_cause = log_normal(second, apart.estimate[..., 0], np.hypot(apart.sigma[..., 0], second_sd))
    if_two_causes = log_normal(second, prior_mean, np.hypot(prior_sigma, second_sd))
    both_present = present.all(axis=-1, keepdims=True)
    log_likelihoods = np.where(both_present, np.stack([if_one_cause, if_two_causes], axis=-1), 0)
    common = posterior(log_likelihoods, prior=[p_common, 1 - p_common])[..., 0]
    return CausalPosterior(common, together, apart)
