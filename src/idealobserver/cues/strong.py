"""Strong fusion: the whole posterior of any likelihoods, on a grid."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from idealobserver.core.arrays import Bools, Floats, unwrapped
from idealobserver.core.errors import IdealObserverWarning, InputError
from idealobserver.stats.decisions import decide, posterior

Loss: TypeAlias = Literal["squared", "absolute", "map"] | Callable[[Floats, Floats], ArrayLike]

_MOST_POINTS = 10_000  # a loss for every pair of so many points takes 800 MB
_TINY = 1e-300  # stands in for zero under a logarithm
# Without rounding, a mean direction a rounding error below the grid's first point would wrap to its far end.
_TURN_DECIMALS = 14
# A grid that spans its period to within this share of it repeats its first point.
_FULL_CIRCLE_TOLERANCE = 1e-9
# A grid draws a warning if an end point has more than this share of the peak's probability,
_CUT_OFF_SHARE = 0.01
# or if one point has more than this probability.
_COARSE_PROBABILITY = 0.8


@dataclass(frozen=True, eq=False)
class GridPosterior:
    """The probability of each cell of a grid, on each trial.

    Attributes
    ----------
    probability : array, shape (..., n_points) or (..., n_first, n_second)
    grids : tuple of arrays
    periods : tuple
        Each parameter's period, or None where it is linear.
    """

    probability: Floats
    grids: tuple[Floats, ...]
    periods: tuple[float | None, ...]

    def marginal(self, parameter: int) -> "GridPosterior":
        """The posterior of the first (0) or the second (1) of two parameters."""
        if len(self.grids) != 2 or parameter not in (0, 1):
            raise InputError("`marginal` takes 0 or 1, and needs a grid of two parameters.")
        summed = self.probability.sum(axis=-1 - parameter)
        return GridPosterior(summed, (self.grids[parameter],), (self.periods[parameter],))

    @property
    def mean(self) -> Floats:
        """The mean, or on a circle the mean direction. Two parameters take the last axis."""
        if len(self.grids) == 2:
            return np.stack([line.mean for line in self._marginals()], axis=-1)
        (grid,) = self.grids
        (period,) = self.periods
        if period is None:
            return unwrapped(self.probability @ grid)
        turns = np.angle(self._resultant(period)) / (2 * np.pi)
        return unwrapped(grid[0] + turns.round(_TURN_DECIMALS) % 1 * period)

    @property
    def sigma(self) -> Floats:
        """The standard deviation, or on a circle √(−2 ln R) in the grid's units."""
        if len(self.grids) == 2:
            return np.stack([line.sigma for line in self._marginals()], axis=-1)
        (grid,) = self.grids
        (period,) = self.periods
        if period is None:
            errors = grid - self.mean[..., None]
            variance = np.einsum("...g,...g,...g->...", self.probability, errors, errors)
            return unwrapped(np.sqrt(variance))
        length = np.clip(np.abs(self._resultant(period)), _TINY, 1)
        return unwrapped(np.sqrt(-2 * np.log(length)) * period / (2 * np.pi))

    def estimate(self, loss: Loss = "squared", *, seed: int = 0) -> Floats:
        """The estimate of least expected loss.

        Parameters
        ----------
        loss : {"squared", "absolute", "map"} or function
            Errors on a circle take the shorter way round. A function gives the cost of an estimate (its
            first argument) when the truth is its second, for arrays that broadcast; two parameters take
            their last axis. Squared error on a line gives the mean. Every other estimate is a grid point.
        seed : int
            Ties are broken at random.
        """
        if not callable(loss) and loss not in ("squared", "absolute", "map"):
            raise InputError(
                f"`loss` is {loss!r}. Choose `squared`, `absolute` or `map`, or give a function."
            )
        if loss in ("squared", "absolute") and len(self.grids) == 2:
            # These losses add over the parameters, so each is estimated alone.
            return np.stack([line.estimate(loss, seed=seed) for line in self._marginals()], axis=-1)
        if loss == "squared" and self.periods[0] is None:
            return self.mean

        points = self._points()
        trials_shape = self.probability.shape[: -len(self.grids)]
        with np.errstate(divide="ignore"):
            log_probability = np.log(self.probability).reshape(*trials_shape, -1)
        if loss == "map":
            log_density = log_probability - np.log(_cell_sizes(self.grids, self.periods))
            chosen = decide(log_density, seed=seed)
        else:
            chosen = decide(log_probability, loss=self._costs(loss, points), seed=seed)
        return unwrapped(points[chosen])

    def _marginals(self) -> list["GridPosterior"]:
        """The posterior of each parameter alone."""
        if len(self.grids) == 1:
            return [self]
        return [self.marginal(0), self.marginal(1)]

    def _points(self) -> Floats:
        """Every point of the grid: (n_points,), or for two parameters (n_first × n_second, 2)."""
        if len(self.grids) == 1:
            return self.grids[0]
        return np.stack(np.meshgrid(*self.grids, indexing="ij"), axis=-1).reshape(-1, 2)

    def _costs(self, loss: Loss, points: Floats) -> ArrayLike:
        """The cost of each point as the estimate (rows) when each is the truth (columns)."""
        if len(points) > _MOST_POINTS:
            raise InputError(
                f"This loss compares every pair of {len(points):,} grid points, and at most {_MOST_POINTS:,} "
                "are allowed. Use a coarser grid, or a `marginal`."
            )
        if callable(loss):
            return loss(points[:, None], points[None])
        errors: Floats = np.abs(points[:, None] - points)
        (period,) = self.periods
        if period is not None:
            errors = np.minimum(errors, period - errors)
        return errors**2 if loss == "squared" else errors

    def _resultant(self, period: float) -> Floats:
        """The mean of unit vectors on the circle, as a complex number. The grid's first point has angle 0."""
        (grid,) = self.grids
        angles = 2 * np.pi * (grid - grid[0]) / period
        return unwrapped(self.probability @ np.cos(angles) + 1j * (self.probability @ np.sin(angles)))


def strong_fusion(
    *log_likelihoods: ArrayLike,
    grid: ArrayLike | tuple[ArrayLike, ArrayLike],
    prior: ArrayLike | None = None,
    period: float | Sequence[float | None] | None = None,
) -> GridPosterior:
    """Combine cues of any distribution by Bayes' rule, on a grid of one or two parameters.

    The posterior is the prior times every cue's likelihood, scaled to sum to 1.

    Parameters
    ----------
    *log_likelihoods : arrays, broadcastable to (..., n_points) or (..., n_first, n_second)
        The natural logarithm of each cue's likelihood at each point of the grid, after any axes of trials.
        The cues must be independent of each other, given the parameters.
    grid : array, or a pair of arrays
        Rising values of each parameter. They need not be evenly spaced.
    prior : array, broadcastable to the grid's shape, optional
        The prior density, up to a factor. By default it is flat.
    period : float, or a pair of float or None, optional
        The period of a circular parameter, such as 360. Its grid must not repeat its first point.

    Returns
    -------
    GridPosterior
        With each grid cell's ``probability``, the posterior's ``mean`` and ``sigma``, and the methods
        ``estimate``, for the best estimate under a loss, and ``marginal``.

    See Also
    --------
    weak_fusion : The closed form for Gaussian cues.

    References
    ----------
    - Schrater, *Bayesian data fusion and credit assignment in vision and fMRI data analysis*, equation 1.

    Examples
    --------
    Two equally reliable cues to direction, at 350° and at 30°, meet at 10°:

    >>> grid = np.arange(360)
    >>> cues = [5 * np.cos(np.radians(grid - direction)) for direction in (350, 30)]
    >>> strong_fusion(*cues, grid=grid, period=360).mean.round(6).item()
    10.0
    """
    grids, periods = _checked_grids(grid, period)
    grid_shape = tuple(map(len, grids))
    try:
        summed = np.zeros(grid_shape)
        for log_likelihood in log_likelihoods:
            summed = summed + np.asarray(log_likelihood, dtype=float)
        prior_density = np.broadcast_to(np.asarray(1.0 if prior is None else prior, dtype=float), grid_shape)
    except ValueError as error:
        raise InputError(
            f"The log-likelihoods and the prior must end in the grid's shape, {grid_shape}."
        ) from error
    trials_shape = summed.shape[: -len(grids)]
    prior_per_cell = prior_density.ravel() * _cell_sizes(grids, periods)
    probability = posterior(summed.reshape(*trials_shape, -1), prior=prior_per_cell)
    belief = GridPosterior(probability.reshape(summed.shape), grids, periods)
    for line in belief._marginals():
        _warn_of_grid(line)
    return belief


def _checked_grids(grid: Any, period: Any) -> tuple[tuple[Floats, ...], tuple[float | None, ...]]:
    """One grid and one period for each parameter."""
    is_pair = isinstance(grid, tuple | list) and len(grid) == 2 and np.ndim(grid[0]) == 1
    given = grid if is_pair else [grid]
    grids = tuple(np.asarray(values, dtype=float) for values in given)
    periods = tuple(period) if isinstance(period, Sequence | np.ndarray) else (period,) * len(grids)
    if len(periods) != len(grids):
        raise InputError("Give one `period` per parameter, with None for one that is linear.")
    for values, own_period in zip(grids, periods, strict=True):
        _check_grid(values, own_period)
    return grids, periods


def _check_grid(grid: Floats, period: float | None) -> None:
    if grid.ndim != 1 or len(grid) < 3 or not np.isfinite(grid).all() or (np.diff(grid) <= 0).any():
        raise InputError("`grid` needs three or more rising values, or a pair of such arrays.")
    if period is not None and not np.ptp(grid) < period * (1 - _FULL_CIRCLE_TOLERANCE):
        raise InputError(
            f"The grid spans {np.ptp(grid):g}, and its period is {period:g}, so some point would count "
            "twice. Leave out the end of the circle, as `endpoint=False` does."
        )


def _cell_sizes(grids: tuple[Floats, ...], periods: tuple[float | None, ...]) -> Floats:
    """The trapezoid rule's weights. A circle closes, unless the grid covers only an arc of it."""
    widths = []
    for grid, period in zip(grids, periods, strict=True):
        steps = np.diff(grid)
        closing_step = 0 if period is None else min(period - np.ptp(grid), steps.max())
        step_after = np.append(steps, closing_step)
        step_before = np.append(closing_step, steps)
        widths.append((step_after + step_before) / 2)
    sizes: Floats = reduce(np.outer, widths).ravel()
    return sizes


def _warn_of_grid(line: GridPosterior) -> None:
    """Say when the grid cuts a posterior off, or is too coarse to draw it."""
    peak = line.probability.max(axis=-1)
    if line.periods[0] is None:
        at_ends = line.probability[..., [0, -1]].max(axis=-1)
        _warn_of_trials(
            at_ends > _CUT_OFF_SHARE * peak,
            "reaches the end of the grid, which then acts as a prior. Widen the grid, unless that is meant",
        )
    _warn_of_trials(peak > _COARSE_PROBABILITY, "lies mostly on one grid point. Use a finer grid")


def _warn_of_trials(affected: Bools, fault: str) -> None:
    if affected.any():
        text = f"On {affected.sum():,} of {affected.size:,} trials the posterior {fault}."
        warnings.warn(text, IdealObserverWarning, stacklevel=4)  # the line that called `strong_fusion`
