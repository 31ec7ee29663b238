"""Weak fusion: estimates averaged by their reliabilities, for any number of trials at once."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import zip_longest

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
    """Fuse independent Gaussian cues, and a Gaussian prior that counts as one more.

    The weights are σᵢ⁻² / Σ σⱼ⁻². Schrater's paper prints σ² in place of σ⁻².

    Parameters
    ----------
    estimates : array, shape (..., n_cues)
        What each cue says alone. NaN is a cue that is absent.
    sigmas : array, broadcastable to ``estimates``
    prior_mean, prior_sigma : array, broadcastable to (...)
        By default there is no prior.

    Examples
    --------
    >>> fused = weak_fusion([10.0, 20.0], [1.0, 2.0])
    >>> fused.estimate.item(), fused.weights.tolist()
    (12.0, [0.8, 0.2])
    """
    values, spreads, present = cue_arrays(estimates, sigmas, "sigmas")
    return _combine(
        values, np.divide(1, spreads**2, out=np.zeros(values.shape), where=present), prior_mean, prior_sigma
    )


def fisher_fusion(
    estimates: ArrayLike,
    information: ArrayLike | Callable[[Floats], ArrayLike],
    *,
    prior_mean: ArrayLike = 0.0,
    prior_sigma: ArrayLike = np.inf,
) -> Fused:
    """Fuse cues that are not Gaussian, with each one's Fisher information in place of σ⁻².

    ``estimates`` are the cues' maximum-likelihood estimates, and ``information`` is the Fisher
    information there, or a function that gives it from them. The rest is as in `weak_fusion`.

    Examples
    --------
    Two Poisson counters, open for 1 and 4 seconds, estimate a rate r with information t / r:

    >>> fisher_fusion([10.0, 10.0], lambda rate: [1, 4] / rate).weights.tolist()
    [0.2, 0.8]
    """
    if callable(information):
        information = information(np.asarray(estimates, dtype=float))
    values, precisions, present = cue_arrays(estimates, information, "information", zero=True)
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
    """Fuse cues whose errors are correlated, with weights proportional to C⁻¹1, which can be negative.

    ``covariance`` is one matrix, or one a trial. The rest is as in `weak_fusion`.

    Examples
    --------
    The worse cue mostly repeats the better one's error, which can so be subtracted:

    >>> correlated_fusion([0.0, 1.0], [[1.0, 1.5], [1.5, 4.0]]).weights.round(2).tolist()
    [1.25, -0.25]
    """
    values, _, present = cue_arrays(estimates, 1.0, "covariance")
    width, given = values.shape[-1], np.asarray(covariance, dtype=float)
    each = given.reshape(-1, width, width) if given.shape == (*values.shape, width) else given
    checked_covariances(each, values.size // width, width)
    if not present.all():
        given = np.where(present[..., None] & present[..., None, :], given, np.eye(width))
    ones = np.ones(width) if present.all() else present * 1.0
    precisions = np.linalg.solve(given, ones[..., None])[..., 0]
    return _combine(values, np.broadcast_to(precisions, values.shape), prior_mean, prior_sigma)


def cue_arrays(
    estimates: ArrayLike, sizes: ArrayLike, name: str, *, zero: bool = False
) -> tuple[Floats, Floats, Bools]:
    """Estimates and their positive sizes in one shape, and which cues are present."""
    try:
        values, given = np.broadcast_arrays(np.array(estimates, float, ndmin=1), np.asarray(sizes, float))
    except ValueError as error:
        raise InputError(
            f"`estimates` and `{name}` need numbers, with one cue a place on their last axis: {error}"
        ) from error
    present = ~np.isnan(values)
    if not ((given >= 0 if zero else given > 0) | ~present).all() or np.isinf(values).any():
        raise InputError(f"Each cue needs a finite estimate and positive `{name}`. Mark absent ones as NaN.")
    return values, given, present


def _combine(values: Floats, precisions: Floats, prior_mean: ArrayLike, prior_sigma: ArrayLike) -> Fused:
    mean, sigma = np.asarray(prior_mean, dtype=float), np.asarray(prior_sigma, dtype=float)
    shapes = zip_longest(
        *(shape[::-1] for shape in (mean.shape, sigma.shape, values.shape[:-1])), fillvalue=1
    )
    if not ((sigma > 0).all() and np.isfinite(mean).all()) or any(len({1, *sizes}) > 2 for sizes in shapes):
        raise InputError(
            "A prior needs a finite `prior_mean` and a positive `prior_sigma`: one, or one a trial."
        )
    total = np.einsum("...k->...", precisions) + sigma**-2
    with np.errstate(divide="ignore", invalid="ignore"):
        weights, own = precisions / total[..., None], sigma**-2 / total
        estimate = np.einsum("...k,...k->...", weights, np.nan_to_num(values)) + own * mean
        return Fused(unwrapped(estimate), unwrapped(total**-0.5), weights, unwrapped(own))
