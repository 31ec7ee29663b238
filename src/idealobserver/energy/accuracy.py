"""The exact accuracy of any weighting of energies, in two intervals."""

import numpy as np

from idealobserver.core.arrays import Floats, blocks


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
    scales, kinds = np.unique(2 * np.append(weights * (1 + ratios), -weights), return_inverse=True)
    counts = np.bincount(kinds, np.tile(n_pairs, 2))
    mean, spread = scales @ counts, np.sqrt(scales**2 @ counts + noise**2)
    if not spread:
        return 0.5
    step = 0.5 / (3 + (abs(mean) + abs(bias)) / spread) ** 1.2
    times = np.exp(np.arange(np.log(1e-5), np.log(1e7), step)) / spread
    total = mean * times[0] / np.expm1(step)  # below the first node, Im φ is a straight line
    for rows in blocks(len(times), min(2**20 // len(scales), 64)):
        products = np.outer(times[rows], scales)
        moduli = np.exp(-0.5 * (np.log1p(products**2) @ counts + (noise * times[rows]) ** 2))
        total += (moduli * np.cos(bias * times[rows])) @ np.sin(np.arctan(products) @ counts)
        if moduli[-1] < 1e-14:
            break
    return float(np.clip(0.5 + total * step / np.pi, 0, 1))
