"""Maximum likelihood by Newton's method, for many fits at once.

The members of a batch share a model and its trials. They may differ in their start, in how often each trial
counts (bootstrap resamples) and in which parameters are held fixed (profiles, features left out).
"""

from dataclasses import dataclass

import numpy as np

from idealobserver.core.arrays import Bools, Floats
from idealobserver.model.objective import Objective

# A step is at rest when no parameter moves any trial's predictor by more than this.
AT_REST = 0.02
# From this many parameters on, a step's time goes to its matrices more than to its trials or to Python.
WIDE = 32
# This only bounds the time of a fit that does not settle.
MOST_STEPS = 200
# Separation: this many steps in a row move the trials, and yet gain less than this.
_IDLE_STEPS = 3
_NO_GAIN = 1e-8
# A step that does not rise is cut to a third. One that does lets the next grow fourfold, up to Newton's own.
_SHRINK = 3
_GROW = 4
_SHORTEST_STEP = 1e-12
# What rounding can do: to the gain of a step, and as a share, to a sum over trials or to an eigenvalue.
_GAIN_ROUNDING = 1e-9
_SUM_ROUNDING = 1e-13
_EIGENVALUE_ROUNDING = 1e-14


@dataclass(frozen=True)
class Optima:
    """Where each member of a batch ended.

    ``diverged`` marks a likelihood that only approaches its supremum as parameters grow without
    limit, as under separation. A member that is neither that nor ``converged`` was given up.
    """

    parameters: Floats
    value: Floats
    information: Floats
    converged: Bools
    diverged: Bools


def maximise(
    objective: Objective,
    start: Floats,
    free: Bools,
    *,
    counts: Floats | None = None,
    tolerance: float = 1e-12,
    most_steps: int = MOST_STEPS,
) -> Optima:
    """Climb from each start by Newton steps, shortening those that do not rise, within the bounds.

    Parameters
    ----------
    objective : Objective
    start : array, shape (batch, n_parameters)
        With ``counts``, one row may serve the whole batch.
    free : bool array, broadcastable to (batch, n_parameters)
    counts : array, shape (batch, n_trials), optional
    tolerance : float
        The squared length, in standard errors, of the last step. The error after it is far smaller.
    most_steps : int
    """
    value, gradient, information = objective.evaluate(start, counts)
    parameters = np.array(np.broadcast_to(start, gradient.shape))
    free = np.broadcast_to(free, gradient.shape)
    batch = len(value)
    converged = np.zeros(batch, dtype=bool)
    idle_steps = np.zeros(batch, dtype=int)
    damping = np.ones(batch)

    active = np.flatnonzero(np.isfinite(value))
    for _ in range(most_steps):
        if not len(active):
            break
        here = parameters[active]
        step, share = _bounded_step(objective, here, gradient[active], information[active], free[active])
        gain = np.einsum("bk,bk->b", gradient[active], step)  # twice the rise that Newton expects
        gain[gain < -_GAIN_ROUNDING] = np.nan  # rounding has ruined the step, and the member is given up
        at_rest = (np.abs(step) * objective.reach).max(axis=1) < AT_REST
        there = here + (share * damping[active])[:, None] * step
        there = np.minimum(np.maximum(there, objective.lower), objective.upper)

        # The last step is taken on trust, which saves an evaluation.
        done = (gain < tolerance) & at_rest & (share == 1)
        converged[active[done]] = True
        parameters[active[done]] = there[done]
        value[active[done]] += gain[done] / 2

        idle = (gain < _NO_GAIN) & ~at_rest
        idle_steps[active] = np.where(idle, idle_steps[active] + 1, 0)
        going = ~done & (idle_steps[active] < _IDLE_STEPS) & (damping[active] > _SHORTEST_STEP)
        going &= ~np.isnan(gain)
        active = active[going]
        there = there[going]
        if not len(active):
            break

        own_counts = counts if counts is None or len(active) == batch else counts[active]
        with np.errstate(over="ignore", invalid="ignore"):  # a wild step is refused just below
            new = objective.evaluate(there, own_counts)
        rose = new.value >= value[active] - _SUM_ROUNDING * np.abs(value[active])
        rose &= np.isfinite(new.information).all(axis=(1, 2))
        moved = active[rose]
        parameters[moved] = there[rose]
        value[moved] = new.value[rose]
        gradient[moved] = new.gradient[rose]
        information[moved] = new.information[rose]
        damping[active] = np.where(rose, np.minimum(_GROW * damping[active], 1), damping[active] / _SHRINK)

    # A step may leap to where every trial is certain. Nothing moves there, but it is no peak.
    inside = free & objective.interior(parameters) & converged[:, None]
    beyond_rounding = information - np.diag(_SUM_ROUNDING * objective.reach**2)
    flat = ~_positive_definite(_restricted(beyond_rounding, inside))
    return Optima(parameters, value, information, converged & ~flat, (idle_steps >= _IDLE_STEPS) | flat)


def covariance_of(information: Floats, free: Bools) -> Floats:
    """Invert information over the free parameters. Fixed ones get zero variance."""
    inverse: Floats = np.linalg.inv(_restricted(information, free))
    return inverse * free[..., None, :]


def _restricted(information: Floats, free: Bools) -> Floats:
    """Information with the identity in place of the fixed parameters' rows and columns."""
    if free.all():
        return information
    return np.where(free[..., :, None] & free[..., None, :], information, np.eye(free.shape[-1]))


def _unit_diagonal(matrices: Floats) -> tuple[Floats, Floats]:
    """Matrices scaled so that their eigenvalues do not depend on units, and the scales as columns."""
    scale = np.sqrt(np.abs(np.einsum("bkk->bk", matrices)) + 1e-100)[:, :, None]  # never zero
    return matrices / scale / scale.mT, scale


def _positive_definite(matrices: Floats) -> Bools:
    try:
        np.linalg.cholesky(matrices)
    except np.linalg.LinAlgError:
        smallest = np.linalg.eigvalsh(_unit_diagonal(matrices)[0])[:, 0]
        definite: Bools = smallest > _EIGENVALUE_ROUNDING
        return definite
    return np.ones(len(matrices), dtype=bool)


def _bounded_step(
    objective: Objective, here: Floats, gradient: Floats, information: Floats, free: Bools
) -> tuple[Floats, Floats]:
    """Newton's step with blocked parameters held, and the share of it that stays within the bounds."""
    if np.isinf(objective.lower).all() and np.isinf(objective.upper).all():
        return _newton_step(gradient, information, free), np.ones(len(here))
    at_lower = here <= objective.lower
    at_upper = here >= objective.upper

    def blocked(direction: Floats) -> Bools:
        return (at_lower & (direction < 0)) | (at_upper & (direction > 0))

    free = free & ~blocked(gradient)
    step = _newton_step(gradient, information, free)
    while (stuck := blocked(step)).any():  # holding one parameter can turn another against its bound
        free = free & ~stuck
        step = _newton_step(gradient, information, free)
    room = np.where(step < 0, here - objective.lower, objective.upper - here)
    shares = np.divide(room, np.abs(step), out=np.ones_like(step), where=room < np.abs(step))
    # Overshoot by a hair, so that clipping puts the parameter exactly on its bound.
    return step, np.minimum(shares.min(axis=1) * (1 + 1e-9), 1)


def _newton_step(gradient: Floats, information: Floats, free: Bools) -> Floats:
    matrix = _restricted(information, free)
    slope = np.where(free, gradient, 0)[:, :, None]
    try:
        np.linalg.cholesky(matrix)
        step = np.linalg.solve(matrix, slope)
    except np.linalg.LinAlgError:
        if len(gradient) > 1 and gradient.shape[1] >= WIDE:  # so that only those that need it pay for this
            each = zip(gradient[:, None], information[:, None], free[:, None], strict=True)
            return np.vstack([_newton_step(*member) for member in each])
        # Where the surface curves upwards, mirror its curvature: the step then still climbs.
        scaled, scale = _unit_diagonal(matrix)
        values, axes = np.linalg.eigh(scaled)
        mirrored = np.maximum(np.abs(values), _EIGENVALUE_ROUNDING)[:, :, None]
        step = axes @ (axes.mT @ (slope / scale) / mirrored) / scale
    return np.where(free, step[:, :, 0], 0)
