"""The probability of a causal-inference observer's response, as one integral over the second cue's noise.

All is measured from the prior's mean. With variances v₁, v₂ and vₚ, and sensed values x₁ and x₂, let

    a = vₚ/(vₚ + v₁),  t = a·v₁ + v₂,  u = vₚ + v₂,  e = (x₂ − a·x₁)/√t,  w = x₂/√u.

The log odds of one cause are then c + (w² − e²)/2, and their expit is P. The estimate of the first cue's
cause is x₂ − √t·e·(1 − g·P), with g = a·v₁/t. Given x₂ it rises with x₁, so one x₁ yields each report.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from idealobserver.core.arrays import Floats
from idealobserver.model.families import normal_density

# The second cue's noise is followed this many standard deviations each way, which leaves out 6·10⁻⁷.
_REACH = 5
# The error after a Newton step of this size is about its square.
_LAST_STEP = 1e-5
_MOST_STEPS = 40
_LARGEST_EXPONENT = 700  # exp(700) is still finite
# Gauss and Legendre's nodes on (0, 1), squared. That removes the root's singularity where an interval opens.
_ROOTS, _WEIGHTS = np.polynomial.legendre.leggauss(24)
_SHARES = ((_ROOTS[:, None] + 1) / 2) ** 2
_SHARE_WEIGHTS = _WEIGHTS[:, None] * np.sqrt(_SHARES)


class Integrand(NamedTuple):
    """What a trial's integral depends on.

    Let n be the second cue's noise, in its standard deviations. Then
    w = w0 + w1·n;  q = q0 + q1·n is x₂ less the report, over √t;  and z = z0 + z1·n + z2·e is the first
    cue less x₁, in its standard deviations. A ``unit`` of the report is that many of z, given two causes.
    """

    c: Floats
    w0: Floats
    w1: Floats
    z0: Floats
    z1: Floats
    z2: Floats
    g: Floats
    q0: Floats
    q1: Floats
    unit: Floats

    @staticmethod
    def of(
        cues: Floats, sigmas: Floats, prior_sigma: Floats, log_odds: Floats, report: Floats
    ) -> "Integrand":
        """From ``cues`` and ``sigmas`` with the first and the second on their first axis."""
        v1, v2 = sigmas**2
        a = prior_sigma**2 / (prior_sigma**2 + v1)
        root_t = np.sqrt(a * v1 + v2)
        root_u = np.sqrt(prior_sigma**2 + v2)
        unit = 1 / (a * sigmas[0])
        return Integrand(
            c=log_odds + np.log(root_u / root_t),
            w0=cues[1] / root_u,
            w1=sigmas[1] / root_u,
            z0=(a * cues[0] - cues[1]) * unit,
            z1=-sigmas[1] * unit,
            z2=root_t * unit,
            g=a * v1 / root_t**2,
            q0=(cues[1] - report) / root_t,
            q1=sigmas[1] / root_t,
            unit=unit,
        )


def of_estimate(at: Integrand, n_nodes: int, signs: Floats | None) -> tuple[Floats, dict[str, Floats]]:
    """The estimate's density at the report or, with ``signs``, its probability of lying on that side.

    Returns that for each trial, and its slope in each field of the integrand.
    """
    nodes = np.linspace(-_REACH, _REACH, n_nodes)
    weights = normal_density(nodes) / normal_density(nodes).sum()
    moments = np.array([weights, weights * nodes])  # give the slopes in an intercept and in n's factor
    n = nodes[:, None]
    w = at.w0 + at.w1 * n
    e, common, steepness = _solve(at.q0 + at.q1 * n, at.c + w * w / 2, at.g)
    z = at.z0 + at.z1 * n + at.z2 * e
    common_variance = common * (1 - common)  # also the slope of that probability in its log odds

    # Each `in_` is the integrand's slope in that quantity.
    if signs is not None:
        value = weights @ ndtr(signs * z)
        in_z = signs * normal_density(z)
        in_q = in_z * at.z2 / steepness
        in_c = in_q * e * at.g * common_variance
        in_g = in_q * e * common
    else:
        density = normal_density(z) * at.unit / steepness
        value = weights @ density
        in_z = -z * density
        in_steepness = -density / steepness
        through_common = in_steepness * at.g * common_variance
        in_log_odds = through_common * (e * e * (1 - 2 * common) - 1)
        in_q = (in_z * at.z2 + e * (2 * through_common - in_log_odds)) / steepness
        in_c = in_q * e * at.g * common_variance + in_log_odds
        in_g = in_q * e * common + in_steepness * (e * e * common_variance - common)

    slopes = {"c": weights @ in_c, "g": weights @ in_g, "z2": weights @ (in_z * e)}
    for name, slope in {"w": in_c * w, "q": in_q, "z": in_z}.items():
        slopes[f"{name}0"], slopes[f"{name}1"] = moments @ slope
    if signs is None:
        slopes["unit"] = value / at.unit
    return value, slopes


def _solve(q: Floats, most_log_odds: Floats, g: Floats) -> tuple[Floats, Floats, Floats]:
    """The e at which e·(1 − g·P) is q, with P and the left side's slope there.

    That side is steepest about where P passes a half, and from there Newton's steps do not overshoot.
    """
    nearest = np.abs(q)
    farthest = nearest / (1 - g)
    e = np.sqrt(np.maximum(2 * most_log_odds, 0) + 1)
    step = np.inf
    for _ in range(_MOST_STEPS):
        e = np.minimum(np.maximum(e, nearest), farthest)
        square = e * e
        common = 1 / (1 + np.exp(np.minimum(square / 2 - most_log_odds, _LARGEST_EXPONENT)))
        pull = g * common
        steepness = 1 - pull + pull * (1 - common) * square
        if np.abs(step).max() < _LAST_STEP:
            break
        step = (e * (1 - pull) - nearest) / steepness
        e -= step
    return np.copysign(e, q), common, steepness


def of_one_cause(at: Integrand) -> tuple[Floats, dict[str, Floats]]:
    """The probability that one cause is the likelier, which is that of e² < 2c + w², with its slopes.

    Where c is negative that needs a least size of w, so each sign of w is integrated from there outwards.
    """
    sides = np.array([-1.0, 1.0])[:, None, None]
    least = np.sqrt(np.maximum(-2 * at.c, 0))
    start = np.maximum(sides * at.w0 - _REACH * at.w1, least)
    length = np.maximum(sides * at.w0 + _REACH * at.w1 - start, 0)
    w = sides * (start + length * _SHARES)  # (side, node, trial)
    n = (w - at.w0) / at.w1
    weights = _SHARE_WEIGHTS * length / at.w1 * normal_density(n)
    most_e = np.sqrt(np.maximum(2 * at.c + w * w, np.finfo(float).tiny))
    middle = at.z0 + at.z1 * n
    upper = middle + at.z2 * most_e
    lower = middle - at.z2 * most_e

    def mean(values: Floats) -> Floats:
        total: Floats = np.einsum("snt,snt->t", weights, values)
        return total

    at_upper = normal_density(upper)
    at_lower = normal_density(lower)
    in_z = at_upper - at_lower
    in_width = at_upper + at_lower
    in_c = in_width * at.z2 / most_e
    slopes = {
        "c": in_c,
        "w0": in_c * w,
        "w1": in_c * w * n,
        "z0": in_z,
        "z1": in_z * n,
        "z2": in_width * most_e,
    }
    return mean(ndtr(upper) - ndtr(lower)), {name: mean(slope) for name, slope in slopes.items()}
