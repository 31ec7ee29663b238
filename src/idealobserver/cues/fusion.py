"""Weak fusion: estimates averaged by their reliabilities, for any number of trials at once."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from idealobserver.core.arrays import Bools, Floats, unwrapped
from idealobserver.core.errors import InputError
from idealobserver.cues.mixture import checked_covariances


@dataclass(frozen=True, eq=False)
class Fused:
    """A Gaussian posterior on each trial.

    Attributes
    ----------
    estimate, sigma : array, shape (...)
        Its mean and standard deviation. With no cue and no prior they are NaN and infinite.
    weights : array, shape (..., n_cues)
    prior_weight : array, shape (...)
        With the weights it sums to 1.
    """

    estimate: Floats
    sigma: Floats
    weights: Floats
    prior_weight: Floats


def weak_fusion(
    estimates: ArrayLike, sigmas: ArrayLike, *, prior_mean: ArrayLike = 0.0, prior_sigma: ArrayLike = np.inf
) -> Fused:
    """Combine independent Gaussian cues into the most precise estimate.

    This is their average, weighted by reliability: the weights are σᵢ⁻² / Σ σⱼ⁻². Schrater's paper prints σ²
    in place of σ⁻². A Gaussian prior counts as one more cue.

    Parameters
    ----------
    estimates : array, shape (..., n_cues)
        What each cue says alone. NaN is a cue that is absent.
    sigmas : array, broadcastable to ``estimates``
        The standard deviation of each cue's noise, in the unit of ``estimates``.
    prior_mean, prior_sigma : array, broadcastable to (...)
        The mean and standard deviation of a Gaussian prior, in the cues' unit. By default there is none.

    Returns
    -------
    Fused
        With the fused ``estimate`` and its standard deviation ``sigma``, each of shape (...); the cues'
        ``weights``, of shape (..., n_cues); and the ``prior_weight``.

    See Also
    --------
    correlated_fusion : For cues whose errors are correlated.
    strong_fusion : For likelihoods of any shape.
    fuse : Test whether an observer follows this rule.

    References
    ----------
    - Schrater, *Bayesian data fusion and credit assignment in vision and fMRI data analysis*, section 1.
    - Landy, Maloney, Johnston and Young, *Measurement and modeling of depth cue combination: in defense of
      weak fusion*.

    Examples
    --------
    The first cue has half the noise, and so four times the weight:

    >>> fused = weak_fusion([10.0, 20.0], [1.0, 2.0])
    >>> fused.estimate.item(), fused.weights.tolist()
    (12.0, [0.8, 0.2])
    """
    values, sds, present = cue_arrays(estimates, sigmas, "sigmas")
    precisions = np.divide(1, sds**2, out=np.zeros(values.shape), where=present)
    return _combine(values, precisions, prior_mean, prior_sigma)


def fisher_fusion(
    estimates: ArrayLike,
    information: ArrayLike | Callable[[Floats], ArrayLike],
    *,
    prior_mean: ArrayLike = 0.0,
    prior_sigma: ArrayLike = np.inf,
) -> Fused:
    """Fuse cues that are not Gaussian, with each one's Fisher information in place of σ⁻².

    Fisher information measures how sharply a likelihood peaks. For a Gaussian cue it is σ⁻², and this is then
    `weak_fusion`. For other cues it is an approximation.

    Parameters
    ----------
    estimates : array, shape (..., n_cues)
        Each cue's maximum-likelihood estimate. NaN is a cue that is absent.
    information : array broadcastable to ``estimates``, or function
        The Fisher information at each estimate, in 1/unit², or a function that gives it from the estimates.
    prior_mean, prior_sigma : array, broadcastable to (...)
        The mean and standard deviation of a Gaussian prior, in the cues' unit. By default there is none.

    Returns
    -------
    Fused
        As from `weak_fusion`.

    See Also
    --------
    strong_fusion : The exact posterior, from whole likelihoods.

    References
    ----------
    - Schrater, *Bayesian data fusion and credit assignment in vision and fMRI data analysis*, section 1.

    Examples
    --------
    Two Poisson counters, open for 1 and 4 seconds, estimate a rate r with information t / r:

    >>> fisher_fusion([10.0, 10.0], lambda rate: [1, 4] / rate).weights.tolist()
    [0.2, 0.8]
    """
    if callable(information):
        information = information(np.asarray(estimates, dtype=float))
    values, precisions, present = cue_arrays(estimates, information, "information", allow_zero=True)
    if np.isinf(precisions[present]).any():
        raise InputError(
            "`information` is infinite for some estimate. Use `strong_fusion` near such a limit."
        )
    return _combine(values, np.where(present, precisions, 0), prior_mean, prior_sigma)


def correlated_fusion(
    estimates: ArrayLike,
    covariance: ArrayLike,
    *,
    prior_mean: ArrayLike = 0.0,
    prior_sigma: ArrayLike = np.inf,
) -> Fused:
    """Combine Gaussian cues whose errors are correlated into the most precise estimate.

    The weights are proportional to the row sums of C⁻¹, for the covariance C. They can be negative.

    Parameters
    ----------
    estimates : array, shape (..., n_cues)
        What each cue says alone. NaN is a cue that is absent.
    covariance : array, shape (n_cues, n_cues) or (..., n_cues, n_cues)
        C, the covariance of the cues' errors, in their unit squared: one matrix, or one per trial.
    prior_mean, prior_sigma : array, broadcastable to (...)
        The mean and standard deviation of a Gaussian prior, in the cues' unit. By default there is none.

    Returns
    -------
    Fused
        As from `weak_fusion`.

    See Also
    --------
    weak_fusion : For independent cues.

    References
    ----------
    - Schrater, *Bayesian data fusion and credit assignment in vision and fMRI data analysis*, section 1.

    Examples
    --------
    The worse cue mostly repeats the better one's error, so a negative weight cancels some of it:

    >>> correlated_fusion([0.0, 1.0], [[1.0, 1.5], [1.5, 4.0]]).weights.round(2).tolist()
    [1.25, -0.25]
    """
    values, _, present = cue_arrays(estimates, 1.0, "covariance")
    n_cues = values.shape[-1]
    covariances = np.asarray(covariance, dtype=float)
    if covariances.shape == (*values.shape, n_cues):
        checked_covariances(covariances.reshape(-1, n_cues, n_cues), values.size // n_cues, n_cues)
    else:
        checked_covariances(covariances, values.size // n_cues, n_cues)

    if present.all():
        ones = np.ones(n_cues)  # so that one matrix is solved once, and not on every trial
    else:
        # An absent cue becomes independent of the others and has a 0 in place of its 1, so it gets no weight.
        both_present = present[..., None] & present[..., None, :]
        covariances = np.where(both_present, covariances, np.eye(n_cues))
        ones = present.astype(float)
    precisions = np.linalg.solve(covariances, ones[..., None])[..., 0]
    return _combine(values, np.broadcast_to(precisions, values.shape), prior_mean, prior_sigma)


def cue_arrays(
    estimates: ArrayLike, reliabilities: ArrayLike, name: str, *, allow_zero: bool = False
) -> tuple[Floats, Floats, Bools]:
    """The estimates and their sigmas or information, checked and in one shape, and which cues are present."""
    try:
        values, given = np.broadcast_arrays(
            np.array(estimates, float, ndmin=1), np.asarray(reliabilities, float)
        )
    except ValueError as error:
        raise InputError(
            f"`estimates` and `{name}` need numbers, with the cues along their last axis: {error}"
        ) from error
    present = ~np.isnan(values)
    allowed = given >= 0 if allow_zero else given > 0
    if (present & ~allowed).any() or np.isinf(values).any():
        raise InputError(f"Each cue needs a finite estimate and positive `{name}`. Mark absent ones as NaN.")
    return values, given, present


def _combine(values: Floats, precisions: Floats, prior_mean: ArrayLike, prior_sigma: ArrayLike) -> Fused:
    """Average the cues and the prior in proportion to their precisions."""
    mean, sigma = _checked_prior(prior_mean, prior_sigma, values.shape[:-1])
    prior_precision = sigma**-2
    # Over a short last axis, einsum adds faster than sum does.
    total = np.einsum("...k->...", precisions) + prior_precision
    with np.errstate(divide="ignore", invalid="ignore"):  # a trial may have no cue and no prior
        weights = precisions / total[..., None]
        prior_weight = prior_precision / total
        estimate = np.einsum("...k,...k->...", weights, np.nan_to_num(values)) + prior_weight * mean
        return Fused(unwrapped(estimate), unwrapped(total**-0.5), weights, unwrapped(prior_weight))


def _checked_prior(
    prior_mean: ArrayLike, prior_sigma: ArrayLike, trials_shape: tuple[int, ...]
) -> tuple[Floats, Floats]:
    mean = np.asarray(prior_mean, dtype=float)
    sigma = np.asarray(prior_sigma, dtype=float)
    message = "A prior needs a finite `prior_mean` and a positive `prior_sigma`: one, or one per trial."
    try:
        np.broadcast_shapes(mean.shape, sigma.shape, trials_shape)
    except ValueError as error:
        raise InputError(message) from error
    if not (np.isfinite(mean).all() and (sigma > 0).all()):
        raise InputError(message)
    return mean, sigma
