"""Percepts that are sums over pairs of dots, and so involve no prior and no iteration.

Motion energy and the pair sum both weigh each step's unit vector by its length alone. So the unit vectors are
summed once, in rings by length, and every setting is then a product with its weights.
"""

from collections.abc import Callable, Mapping
from functools import cache
from typing import NamedTuple

import numpy as np

from idealobserver.core.arrays import Floats, blocks
from idealobserver.core.parallel import Jobs, run_each
from idealobserver.dots.energies.filters import PUBLISHED_SIZE, temporal_products
from idealobserver.dots.stimulus.trials import DotTrials

# For a display 10° across: rings of a fiftieth of the usual step, out to a quarter of the display.
RING_WIDTH = 0.01
_RING_RADII = RING_WIDTH * (np.arange(250) + 0.5)
_FILTER_ASPECT = PUBLISHED_SIZE[0] / PUBLISHED_SIZE[1]  # length over width
# A lag with less than this share of the heaviest one's weight adds under 0.1% to the energy's variance.
_LEAST_LAG_WEIGHT = 0.02
# Over a quarter turn, enough to resolve the narrowest filter in the outermost ring.
_N_DIRECTIONS = 128
_DOTS_AT_ONCE = 50_000  # in one worker's task


class Window(NamedTuple):
    """A Gaussian weight on each step by where it starts, in degrees. By default all count alike."""

    x: float = 0.0
    y: float = 0.0
    sd: float = np.inf


EVERYWHERE = Window()


def ring_sums(
    trials: DotTrials, lags: Mapping[int, float], width: float, jobs: Jobs, window: Window = EVERYWHERE
) -> Floats:
    """The unit vectors of steps over these weighted lags, by ring: (n_trials, n_intervals, 2, n_rings)."""
    from idealobserver.dots.percepts.pair_kernels import add_rings  # numba is slow to import

    def sums(movies: Floats) -> Floats:
        rings = np.zeros((len(movies), 2, len(_RING_RADII)))
        for lag, weight in lags.items():
            add_rings(movies, int(lag), float(weight), width, np.array(window), rings)
        return rings

    return _for_each_interval(trials, sums, jobs)


def nearest_steps(
    trials: DotTrials, temperatures: Floats, costs: Floats, jobs: Jobs, window: Window = EVERYWHERE
) -> Floats:
    """The mean step to a softly chosen neighbour, for falling T and each ξ/T.

    The shape is (n_temperatures, n_costs, n_trials, n_intervals, 2).
    """
    from idealobserver.dots.percepts.pair_kernels import soft_matches

    lag = step_lag(trials)

    def means(movies: Floats) -> Floats:
        found = np.zeros((len(movies), len(temperatures), len(costs), 2))
        soft_matches(movies, lag, temperatures, costs, np.array(window), found)
        return found

    return np.moveaxis(_for_each_interval(trials, means, jobs), (2, 3), (0, 1))


def step_lag(trials: DotTrials) -> int:
    """The number of frames from a dot to its partner."""
    earlier, _ = trials.steps
    return int(trials.positions.shape[2] - earlier.shape[2])


def pair_weights(radius: float, steepness: float, power: float) -> Floats:
    """Each ring's weight r^q exp(−(r/R)^p), for R = ``radius``, p = ``steepness`` and q = ``power``."""
    weights: Floats = _RING_RADII**power * np.exp(-((_RING_RADII / radius) ** steepness))
    return weights


@cache
def energy_weights(length: float) -> Floats:
    """Each ring's opponent energy, summed as vectors over filters of this length in every direction.

    Up to a factor, a step of x along a filter and y across it has the energy Im (1 − ix/2a)⁻⁷ exp(−y²/4b²).
    By symmetry the sum points along the step, and a quarter turn of directions gives its size.
    """
    angles = (np.arange(_N_DIRECTIONS) + 0.5) * np.pi / 2 / _N_DIRECTIONS
    along = np.outer(_RING_RADII, np.cos(angles)) / (2 * length)
    across = np.outer(_RING_RADII, np.sin(angles)) / (2 * length / _FILTER_ASPECT)
    weights: Floats = (((1 - 1j * along) ** -7).imag * np.exp(-(across**2))) @ np.cos(angles)
    return weights


def energy_lags(frame_rate: float, n_frames: int) -> dict[int, float]:
    """The weight that the temporal filters give to a pair of dots, by the number of frames between them."""
    by_lag = temporal_products(frame_rate).sum(axis=1)
    weights = dict(enumerate(by_lag[1:n_frames].tolist(), start=1))
    least = _LEAST_LAG_WEIGHT * max(map(abs, weights.values()), default=0)
    return {lag: weight for lag, weight in weights.items() if abs(weight) > least}


def _for_each_interval(trials: DotTrials, work: Callable[[Floats], Floats], jobs: Jobs) -> Floats:
    """Apply ``work`` to batches of movies, (movie, frame, dot, 2), and restore the trials and intervals."""
    n_trials, n_intervals, n_frames, n_dots, _ = trials.positions.shape
    movies = trials.positions.reshape(-1, n_frames, n_dots, 2)
    batches = [movies[rows] for rows in blocks(len(movies), _DOTS_AT_ONCE // (n_frames * n_dots))]
    # Copies of one type and layout, so that the kernels are compiled only once.
    parts = run_each(
        lambda batch: work(np.array(batch, dtype=float, order="C")), batches, jobs=jobs, description="Rivals"
    )
    return np.concatenate(parts).reshape(n_trials, n_intervals, *parts[0].shape[1:])
