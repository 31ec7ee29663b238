"""Maximum likelihood by Newton's method, for many fits at once.

The members of a batch share a model and its trials. They may differ in how often each trial counts
(bootstrap resamples) and in which parameters are held fixed (profiles, features left out).
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from idealobserver.core.arrays import Bools, Floats, Ints, blocks

# A step is at rest when no parameter moves any trial's predictor by more than this.
_AT_REST = 0.02


class Channel(NamedTuple):
    """A linear predictor: ``parameters[place] @ design``, with a design of shape (width, n_trials)."""

    place: slice
    design: Floats


class Terms(NamedTuple):
    """Each trial's log-likelihood, its slope in each channel, and its curvature in pairs of channels.

    Curvatures are negated second derivatives, keyed by (a, b) with a ≤ b. All have shape (batch, trials).
    """

    value: Floats
    slopes: list[Floats]
    curvatures: dict[tuple[int, int], Floats]


class Objective(ABC):
    """A log-likelihood with bounds. ``reach`` is the most that one unit of each parameter moves a trial."""

    def __init__(self, reach: Floats) -> None:
        self.reach = reach
        self.lower = np.full(len(reach), -np.inf)
        self.upper = np.full(len(reach), np.inf)

    def interior(self, parameters: Floats) -> Bools:
        """Which parameters are not on a bound."""
        return (parameters > self.lower) & (parameters < self.upper)

    @abstractmethod
    def evaluate(self, parameters: Floats, counts: Floats | None = None) -> tuple[Floats, Floats, Floats]:
        """The log-likelihood, its gradient and the observed information, for each member of a batch."""


class Mapped(Objective):
    """Another objective, whose parameters are a function of this one's.

    ``mapping`` gives them, and their derivatives of shape (batch, theirs, ours), for a batch of ours.
    ``near`` is a typical point. Where the function is not linear, the information leaves out its curvature.
    """

    def __init__(
        self, inner: Objective, mapping: Callable[[Floats], tuple[Floats, Floats]], near: Floats
    ) -> None:
        super().__init__(inner.reach @ np.abs(mapping(near[None])[1][0]))
        self.inner, self.mapping = inner, mapping

    def evaluate(self, parameters: Floats, counts: Floats | None = None) -> tuple[Floats, Floats, Floats]:
        """Apply the chain rule."""
        theirs, jacobian = self.mapping(parameters)
        value, gradient, information = self.inner.evaluate(theirs, counts)
        return value, (gradient[:, None] @ jacobian)[:, 0], jacobian.mT @ information @ jacobian


class Likelihood(Objective):
    """A log-likelihood that is a sum over trials, and depends on its parameters through channels."""

    def __init__(self, channels: list[Channel], n_parameters: int) -> None:
        super().__init__(np.zeros(n_parameters))
        self.channels = channels
        self.n_trials = channels[0].design.shape[1]
        for place, design in channels:
            self.reach[place] = np.max([self.reach[place], design.max(axis=1), -design.min(axis=1)], axis=0)

    @abstractmethod
    def terms(self, parameters: Floats, rows: slice) -> Terms:
        """The terms of these trials, for parameters of shape (batch, n_parameters)."""

    def evaluate(self, parameters: Floats, counts: Floats | None = None) -> tuple[Floats, Floats, Floats]:
        """Sum the trials' terms."""
        size, width = len(parameters if counts is None else counts), parameters.shape[1]
        value, gradient = np.zeros(size), np.zeros((size, width))
        sums: dict[tuple[int, int], Floats] = {}
        # Blocks of trials are small enough for their terms to stay in the processor's cache.
        for rows in blocks(self.n_trials, min(max(2**15 // size, 128), 2**21 // width**2 + 32)):
            terms = self.terms(parameters, rows)
            times = None if counts is None else counts[:, rows]
            value += (terms.value if times is None else terms.value * times).sum(axis=1)
            for (place, design), slope in zip(self.channels, terms.slopes, strict=True):
                gradient[:, place] += (slope if times is None else slope * times) @ design[:, rows].T
            for (a, b), curvature in terms.curvatures.items():
                weights = curvature if times is None else curvature * times
                block = _products(self.channels[a].design, self.channels[b].design, weights, rows)
                sums[a, b] = np.add(block, sums[a, b], out=block) if (a, b) in sums else block
        information = np.zeros((size, width, width))
        for (a, b), block in sums.items():
            first, second = self.channels[a], self.channels[b]
            if block.ndim == 2:
                block = block[:, _triangle_places(len(first.design))]
            information[:, first.place, second.place] += block
            if a != b:
                information[:, second.place, first.place] += block.transpose(0, 2, 1)
        return value, gradient, information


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
    likelihood: Objective,
    start: Floats,
    free: Bools,
    *,
    counts: Floats | None = None,
    tolerance: float = 1e-12,
    most_steps: int = 200,
) -> Optima:
    """Climb from each start by Newton steps, halving those that do not rise, within the bounds.

    Parameters
    ----------
    start : array, shape (batch, n_parameters)
        With ``counts``, one row may serve the whole batch.
    free : bool array, broadcastable to (batch, n_parameters)
    counts : array, shape (batch, n_trials), optional
    tolerance : float
        The squared length, in standard errors, of the last step. The error after it is far smaller.
    """
    value, gradient, information = likelihood.evaluate(start, counts)
    parameters = np.array(np.broadcast_to(start, gradient.shape))
    free = np.broadcast_to(free, gradient.shape)
    size = len(value)
    converged, drifting, damping = np.zeros(size, dtype=bool), np.zeros(size, dtype=int), np.ones(size)
    active = np.flatnonzero(np.isfinite(value))
    for _ in range(most_steps):
        if not len(active):
            break
        here = parameters[active]
        step, share = _bounded_step(likelihood, here, gradient[active], information[active], free[active])
        gain = np.einsum("bk,bk->b", gradient[active], step)
        gain[gain < -1e-9] = np.nan  # rounding has ruined the step, and the member is given up
        at_rest = (np.abs(step) * likelihood.reach).max(axis=1) < _AT_REST
        there = here + (share * damping[active])[:, None] * step
        there = np.clip(there, likelihood.lower, likelihood.upper)

        done = (gain < tolerance) & at_rest & (share == 1)
        converged[active[done]] = True
        parameters[active[done]] = there[done]
        value[active[done]] += gain[done] / 2
        drifting[active] = np.where((gain < 1e-8) & ~at_rest, drifting[active] + 1, 0)
        going = ~done & (drifting[active] < 3) & (damping[active] > 1e-12) & ~np.isnan(gain)
        active, there = active[going], there[going]
        if not len(active):
            break

        with np.errstate(over="ignore", invalid="ignore"):  # a wild step is refused just below
            times = counts if counts is None or len(active) == size else counts[active]
            new_value, new_gradient, new_information = likelihood.evaluate(there, times)
        rose = new_value >= value[active] - 1e-13 * np.abs(value[active])
        rose &= np.isfinite(new_information).all(axis=(1, 2))
        moved = active[rose]
        parameters[moved], value[moved] = there[rose], new_value[rose]
        gradient[moved], information[moved] = new_gradient[rose], new_information[rose]
        damping[active] = np.where(rose, np.minimum(4 * damping[active], 1), damping[active] / 3)
    # A step may leap to where every trial is certain. Nothing moves there, but it is no peak.
    inside = free & likelihood.interior(parameters) & converged[:, None]
    flat = ~_positive_definite(_restricted(information - np.diag(1e-13 * likelihood.reach**2), inside))
    return Optima(parameters, value, information, converged & ~flat, (drifting >= 3) | flat)


def covariance_of(information: Floats, free: Bools) -> Floats:
    """Invert information over the free parameters. Fixed ones get zero variance."""
    inverse: Floats = np.linalg.inv(_restricted(information, free))
    return inverse * free


def _restricted(information: Floats, free: Bools) -> Floats:
    """Information with the identity in place of the fixed parameters' rows and columns."""
    return np.where(free[..., :, None] & free[..., None, :], information, np.eye(free.shape[-1]))


def _positive_definite(matrices: Floats) -> Bools:
    try:
        np.linalg.cholesky(matrices)
    except np.linalg.LinAlgError:
        scale = np.sqrt(np.abs(np.einsum("bkk->bk", matrices)) + 1e-100)[:, :, None]
        definite: Bools = np.linalg.eigvalsh(matrices / scale / scale.transpose(0, 2, 1))[:, 0] > 1e-14
        return definite
    return np.ones(len(matrices), dtype=bool)


def _bounded_step(
    likelihood: Objective, here: Floats, gradient: Floats, information: Floats, free: Bools
) -> tuple[Floats, Floats]:
    """Newton's step with blocked parameters held, and the share of it that stays within the bounds."""

    def blocked(direction: Floats) -> Bools:
        pushed = np.where(direction < 0, here <= likelihood.lower, here >= likelihood.upper)
        at_bound: Bools = pushed & (direction != 0)
        return at_bound

    free = free & ~blocked(gradient)
    step = _newton_step(gradient, information, free)
    if (stuck := blocked(step)).any():
        step = _newton_step(gradient, information, free & ~stuck)
    room = np.where(step < 0, here - likelihood.lower, likelihood.upper - here)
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
        # Where the surface curves upwards, mirror its curvature: the step then still climbs.
        scale = np.sqrt(np.abs(np.einsum("bkk->bk", matrix)) + 1e-100)[:, :, None]
        values, axes = np.linalg.eigh(matrix / scale / scale.transpose(0, 2, 1))
        along = axes.transpose(0, 2, 1) @ (slope / scale) / np.maximum(np.abs(values), 1e-14)[:, :, None]
        step = axes @ along / scale
    return np.where(free, step[:, :, 0], 0)


def _products(first: Floats, second: Floats, weights: Floats, rows: slice) -> Floats:
    """Sum ``weights * first[i] * second[j]`` over trials: (batch, i, j), or a flat upper triangle."""
    left, right = first[:, rows], second[:, rows]
    if len(weights) < 4:
        return (left * weights[:, None, :]) @ right.T
    # For a larger batch, form each pair's product once and let one matrix product serve every member.
    if first is not second:
        pairs = (left[:, None] * right).reshape(-1, left.shape[1])
        return (weights @ pairs.T).reshape(-1, len(left), len(right))
    width = len(left)
    pairs, start = np.empty((width * (width + 1) // 2, left.shape[1])), 0
    for index in range(width):
        np.multiply(left[index], left[index:], out=pairs[start : start + width - index])
        start += width - index
    return weights @ pairs.T


def _triangle_places(width: int) -> Ints:
    places = np.zeros((width, width), dtype=np.intp)
    places[np.triu_indices(width)] = np.arange(width * (width + 1) // 2)
    return np.maximum(places, places.T)
