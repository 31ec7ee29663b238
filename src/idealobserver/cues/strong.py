"""Strong fusion: the whole posterior of any likelihoods, on a grid."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from idealobserver.core.arrays import Floats, unwrapped
from idealobserver.core.errors import IdealObserverWarning, InputError
from idealobserver.stats.decisions import decide, posterior

Loss: TypeAlias = Literal["squared", "absolute", "map"] | Callable[[Floats, Floats], ArrayLike]
_MOST_POINTS = 10_000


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
            return np.stack([self.marginal(place).mean for place in (0, 1)], axis=-1)
        grid, period = self.grids[0], self.periods[0]
        if period is None:
            return unwrapped(self.probability @ grid)
        return unwrapped(grid[0] + (np.angle(self._resultant(period)) / (2 * np.pi)).round(14) % 1 * period)

    @property
    def sigma(self) -> Floats:
        """The standard deviation, or on a circle √(−2 ln R) in the grid's units."""
        if len(self.grids) == 2:
            return np.stack([self.marginal(place).sigma for place in (0, 1)], axis=-1)
        if (period := self.periods[0]) is None:
            errors = self.grids[0] - self.mean[..., None]
            return unwrapped(np.sqrt(np.einsum("...g,...g,...g->...", self.probability, errors, errors)))
        length = np.clip(np.abs(self._resultant(period)), 1e-300, 1)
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
            return np.stack([self.marginal(place).estimate(loss, seed=seed) for place in (0, 1)], axis=-1)
        if loss == "squared" and self.periods[0] is None:
            return self.mean
        points = np.stack(np.meshgrid(*self.grids, indexing="ij"), axis=-1).reshape(-1, len(self.grids))
        points = points[:, 0] if len(self.grids) == 1 else points
        with np.errstate(divide="ignore"):
            logs = np.log(self.probability).reshape(*self.probability.shape[: -len(self.grids)], -1)
        if loss == "map":
            densities = logs - np.log(_cell_sizes(self.grids, self.periods))
            return unwrapped(points[decide(densities, seed=seed)])
        if len(points) > _MOST_POINTS:
            raise InputError(
                f"This loss compares every pair of {len(points):,} grid points, and at most {_MOST_POINTS:,} "
                "are allowed. Use a coarser grid, or a `marginal`."
            )
        if callable(loss):
            costs = loss(points[:, None], points[None])
        else:
            errors, period = np.abs(points[:, None] - points), self.periods[0]
            errors = errors if period is None else np.minimum(errors, period - errors)
            costs = errors**2 if loss == "squared" else errors
        return unwrapped(points[decide(logs, loss=costs, seed=seed)])

    def _resultant(self, period: float) -> Floats:
        angles = 2 * np.pi * (self.grids[0] - self.grids[0][0]) / period
        return unwrapped(self.probability @ np.cos(angles) + 1j * (self.probability @ np.sin(angles)))


def strong_fusion(
    *log_likelihoods: ArrayLike,
    grid: ArrayLike | tuple[ArrayLike, ArrayLike],
    prior: ArrayLike | None = None,
    period: float | Sequence[float | None] | None = None,
) -> GridPosterior:
    """Multiply likelihoods of any shape into a posterior over one or two parameters (equation 1).

    Parameters
    ----------
    *log_likelihoods : arrays, broadcastable to (..., n_points) or (..., n_first, n_second)
        One for each cue that is independent of the others given the parameters, with trials first.
    grid : array, or a pair of arrays
        Rising values of each parameter. They need not be evenly spaced.
    prior : array, broadcastable to the grid's shape, optional
        The prior density, up to a factor. By default it is flat.
    period : float, or a pair of float or None, optional
        The period of a circular parameter, such as 360. Its grid must not repeat its first point.

    Examples
    --------
    >>> grid = np.arange(360)
    >>> cues = [5 * np.cos(np.radians(grid - direction)) for direction in (350, 30)]
    >>> strong_fusion(*cues, grid=grid, period=360).mean.round(6).item()
    10.0
    """
    pair = isinstance(grid, tuple | list) and len(grid) == 2 and np.ndim(grid[0]) == 1
    grids = tuple(np.asarray(each, dtype=float) for each in (grid if pair else [grid]))  # type: ignore[union-attr]
    periods = tuple(period) if isinstance(period, Sequence | np.ndarray) else (period,) * len(grids)
    _check_grids(grids, periods)
    shape = tuple(map(len, grids))
    try:
        logs = reduce(np.add, [np.asarray(each, dtype=float) for each in log_likelihoods], np.zeros(shape))
        density = np.broadcast_to(np.asarray(1.0 if prior is None else prior, dtype=float), shape)
    except ValueError as error:
        raise InputError(
            f"The log-likelihoods and the prior must end in the grid's shape, {shape}."
        ) from error
    flat = posterior(
        logs.reshape(*logs.shape[: -len(shape)], -1), prior=density.ravel() * _cell_sizes(grids, periods)
    )
    found = GridPosterior(flat.reshape(logs.shape), grids, periods)
    for line in [found] if len(grids) == 1 else [found.marginal(0), found.marginal(1)]:
        _warn_of_grid(line)
    return found


def _check_grids(grids: tuple[Floats, ...], periods: tuple[float | None, ...]) -> None:
    if len(periods) != len(grids):
        raise InputError("Give one `period` a parameter, with None for one that is linear.")
    for grid, period in zip(grids, periods, strict=True):
        if grid.ndim != 1 or len(grid) < 3 or not np.isfinite(grid).all() or (np.diff(grid) <= 0).any():
            raise InputError("`grid` needs three or more rising values, or a pair of such arrays.")
        if period is not None and not np.ptp(grid) < period * (1 - 1e-9):
            raise InputError(
                f"The grid spans {np.ptp(grid):g}, and its period is {period:g}, so some point would count "
                "twice. Leave out the end of the circle, as `endpoint=False` does."
            )


def _cell_sizes(grids: tuple[Floats, ...], periods: tuple[float | None, ...]) -> Floats:
    """The trapezoid rule's weights. A circle closes, unless the grid covers only an arc of it."""
    widths = []
    for grid, period in zip(grids, periods, strict=True):
        steps = np.diff(grid)
        closing = 0 if period is None else min(period - np.ptp(grid), steps.max())
        widths.append((np.append(steps, closing) + np.append(closing, steps)) / 2)
    sizes: Floats = reduce(np.outer, widths).ravel()
    return sizes


def _warn_of_grid(line: GridPosterior) -> None:
    """Say when the grid cuts a posterior off, or is too coarse to draw it."""
    peak = line.probability.max(axis=-1)
    at_ends = line.probability[..., [0, -1]].max(axis=-1) > 0.01 * peak
    faults = {
        "reaches the end of the grid, which then acts as a prior. Widen the grid, unless that is meant": (
            at_ends & (line.periods[0] is None)
        ),
        "lies mostly on one grid point. Use a finer grid": peak > 0.8,
    }
    for fault, trials in faults.items():
        if np.any(trials):
            text = f"On {np.sum(trials):,} of {peak.size:,} trials the posterior {fault}."
            warnings.warn(text, IdealObserverWarning, stacklevel=3)
