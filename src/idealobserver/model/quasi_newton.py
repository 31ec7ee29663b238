"""Many refits near one peak, from gradients alone.

Newton's method sums an information matrix for each refit and step, which costs as many gradients as there are
parameters. Here the peak's own serves every refit, and each corrects it by how its gradient has changed from
step to step (BFGS). Whatever does not settle soon is left to Newton's method.
"""

from collections.abc import Callable

import numpy as np

from idealobserver.core.arrays import Floats, Ints
from idealobserver.model.newton import AT_REST
from idealobserver.model.objective import Objective

# Resamples with ten trials per parameter take up to about 20 steps.
_MOST_STEPS = 30
# After a last step of 0.03 standard errors, the estimates err by about a hundredth of one.
_TOLERANCE = 1e-3
# Along a step with less than this share of the peak's curvature lies separation, or a ridge. There the
# gradients are too small to tell a peak from a plateau.
_LEAST_CURVATURE = 0.2


def climb(
    objective: Objective,
    gradient_at: Callable[[Floats, Ints], Floats],
    start: Floats,
    gradient: Floats,
    information: Floats,
    covariance: Floats,
) -> Floats:
    """Each member's peak, or NaN if it met a bound or a flat stretch, or did not come to rest.

    Parameters
    ----------
    objective : Objective
        It gives the bounds, and says what a small step is.
    gradient_at : callable
        From some members' parameters, and their positions in the batch, to their gradients.
    start, gradient : array, shape (batch, n_parameters)
    information : array, shape (n_parameters, n_parameters)
        That at the peak.
    covariance : array, shape (n_parameters, n_parameters), or one for each member
        Its inverse. A parameter without variance is held.
    """
    found = np.full(gradient.shape, np.nan)
    parameters = start.copy()
    going = np.ones(len(gradient), dtype=bool)
    history: list[tuple[Floats, Floats, Floats]] = []
    for _ in range(_MOST_STEPS):
        step = _step(gradient, covariance, history)
        parameters += step
        going &= ((parameters >= objective.lower) & (parameters <= objective.upper)).all(axis=1)
        at_rest = (np.abs(step) * objective.reach < AT_REST).all(axis=1)
        done = going & at_rest & (np.vecdot(gradient, step) < _TOLERANCE)
        found[done] = parameters[done]
        going &= ~done
        if not going.any():
            break

        new = np.zeros_like(gradient)
        with np.errstate(over="ignore", invalid="ignore"):  # a wild step is given up just below
            new[going] = gradient_at(parameters[going], np.flatnonzero(going))
            curvature = np.vecdot(gradient - new, step)
            least = _LEAST_CURVATURE * np.abs(np.vecdot(step @ information, step))
        going &= np.isfinite(curvature) & (curvature > least)
        new[~going] = 0  # and so they stand still
        inverse_curvature = np.divide(1, curvature, out=np.zeros(len(going)), where=going)
        history.append((step, gradient - new, inverse_curvature))
        gradient = new
    return found


def climb_without(
    objective: Objective,
    gradient_at: Callable[[Floats], Floats],
    peak: Floats,
    information: Floats,
    covariance: Floats,
    dropped: Ints,
) -> Floats:
    """`climb` from a peak to those with some parameters held at zero: a row of ``dropped`` for each."""
    members = np.arange(len(dropped))[:, None]
    across = covariance[dropped]  # (batch, n_dropped, n_parameters)
    regression = np.linalg.solve(covariance[dropped[:, :, None], dropped[:, None]], across)
    # The others first make up for the missing ones, as far as a quadratic log-likelihood would have them.
    start = peak - (peak[dropped][:, None] @ regression)[:, 0]
    start[members, dropped] = 0
    start = start.clip(objective.lower, objective.upper)
    given = covariance - across.mT @ regression
    given[members, :, dropped] = 0
    return climb(objective, lambda at, _: gradient_at(at), start, gradient_at(start), information, given)


def _step(gradient: Floats, covariance: Floats, history: list[tuple[Floats, Floats, Floats]]) -> Floats:
    """The gradient times the covariance, as corrected by each earlier step and the gradient's fall over it.

    This is the two-loop recursion, which never forms a member's own matrix.
    """
    shares = []
    for earlier, fall, inverse_curvature in reversed(history):
        shares.append(inverse_curvature * np.vecdot(earlier, gradient))
        gradient = gradient - shares[-1][:, None] * fall
    step: Floats = (gradient[:, None] @ covariance)[:, 0]
    for (earlier, fall, inverse_curvature), share in zip(history, reversed(shares), strict=True):
        step += (share - inverse_curvature * np.vecdot(fall, step))[:, None] * earlier
    return step
