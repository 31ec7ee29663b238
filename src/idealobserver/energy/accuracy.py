"""The exact accuracy of any weighting of energies, in two intervals."""

import numpy as np

from idealobserver.core.arrays import Floats, blocks

# The integral spans these values of t, in units of one over the difference's standard deviation.
_FIRST_NODE = 1e-5
_LAST_NODE = 1e7
# |φ| only falls with t, so the sum stops once it is this small.
_NEGLIGIBLE = 1e-14
# Nodes are taken in blocks, so that the sum can stop early and its memory is bounded.
_NODES_AT_ONCE = 64
_TERMS_AT_ONCE = 2**20


def weighted_accuracy(
    weights: Floats, ratios: Floats, n_pairs: Floats, noise: float = 0.0, bias: float = 0.0
) -> float:
    """The chance that the signal's interval has the greater weighted energy.

    It is ½ + (1/π) ∫ Im φ(t) dt/t, for the characteristic function φ of the difference. The integral is
    taken over ln t, where the trapezoid rule converges geometrically.

    Parameters
    ----------
    weights, ratios, n_pairs : array
        For each kind of conjugate pair: its weight, its ratio of signal to noise, and how many there are.
    noise, bias : float
        Gaussian noise on the difference, and an offset that favours one interval.

    Examples
    --------
    >>> round(weighted_accuracy(np.ones(1), np.ones(1), np.ones(1)), 9)
    0.666666667
    """
    # The difference is a sum of unit exponentials times these scales, which are positive in the signal's
    # interval and negative in the other. Pairs with equal scales are counted together.
    signed = 2 * np.append(weights * (1 + ratios), -weights)
    scales, which_scale = np.unique(signed, return_inverse=True)
    counts = np.bincount(which_scale, np.tile(n_pairs, 2))
    mean = scales @ counts
    sd = np.sqrt(scales**2 @ counts + noise**2)
    if sd == 0:
        return 0.5

    # φ oscillates faster the further the difference lies from zero, so the step in ln t shrinks with that.
    z = (abs(mean) + abs(bias)) / sd
    step = 0.5 / (3 + z) ** 1.2
    nodes = np.exp(np.arange(np.log(_FIRST_NODE), np.log(_LAST_NODE), step)) / sd
    # Below the first node Im φ is mean × t, whose sum over all earlier nodes is a geometric series.
    total = mean * nodes[0] / np.expm1(step)
    for block in blocks(len(nodes), min(_TERMS_AT_ONCE // len(scales), _NODES_AT_ONCE)):
        t = nodes[block]
        products = np.outer(t, scales)
        modulus = np.exp(-0.5 * (np.log1p(products**2) @ counts + (noise * t) ** 2))
        phase = np.arctan(products) @ counts
        # The bias favours the signal's interval on half of the trials: e^(ibt) and e^(−ibt) average to cos.
        total += (modulus * np.cos(bias * t)) @ np.sin(phase)
        if modulus[-1] < _NEGLIGIBLE:
            break
    return float(np.clip(0.5 + total * step / np.pi, 0, 1))
