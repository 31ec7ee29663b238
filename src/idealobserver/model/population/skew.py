"""What a normal posterior misses.

Few trials leave a curve's slope so uncertain that the posterior is a funnel: the steeper the slope, the
better the threshold is known. A normal in its place understates how much slopes differ between people, and so
biases their mean by about 5%. Weighing points of the normal by the true likelihood takes that out.
"""

from functools import cache
from itertools import combinations, product

import numpy as np
from scipy.special import softmax

from idealobserver.core.arrays import Floats, Ints
from idealobserver.model.population.cells import Cells

# Along more axes, some of the points' shares would be negative.
MOST_SKEWED = 4
# Added to the variances, so that a singular covariance still has a Cholesky factor.
_LEAST_VARIANCE = 1e-10


def corrections(
    cells: Cells, skewed: Ints, means: Floats, covariances: Floats, gradient: Floats, information: Floats
) -> tuple[Floats, Floats]:
    """What to add to each cell's gradient, and to take from its information, along the ``skewed`` parameters.

    The arrays are as `Cells.averaged` takes and gives them.
    """
    points, shares = _points(len(skewed))
    own = covariances[..., skewed, :][..., skewed] + _LEAST_VARIANCE * np.eye(len(skewed))
    whitening = np.linalg.inv(np.linalg.cholesky(own))
    steps = covariances[..., skewed] @ whitening.mT @ points.T  # (batch, cell, parameter, point)

    normal = ((gradient - information @ steps / 2) * steps).sum(axis=2)
    weights = softmax(cells.log_likelihoods(means + steps) - normal + np.log(shares), axis=2)[:, :, None]
    shift = points.T @ weights.mT
    spread = (points.T * weights) @ points - shift * shift.mT - np.eye(len(skewed))

    back = np.eye(means.shape[2])[:, skewed] @ whitening.mT
    return back @ shift, back @ spread @ back.mT


@cache
def _points(n_axes: int) -> tuple[Floats, Floats]:
    """Points and shares that have a standard normal's moments up to the fifth."""
    axes = np.sqrt(3) * np.eye(n_axes)
    pairs = [
        a * one + b * other for one, other in combinations(axes, 2) for a, b in product((-1, 1), repeat=2)
    ]
    points = np.array([np.zeros(n_axes), *axes, *-axes, *pairs])
    centre_share = 1 + n_axes * (n_axes - 7) / 18
    axis_share = (4 - n_axes) / 18
    pair_share = 1 / 36
    shares = np.repeat([centre_share, axis_share, pair_share], [1, 2 * n_axes, len(pairs)])
    return points[shares > 0], shares[shares > 0]
