"""The slow-and-smooth model's EM over batches of frames, and how closely it is solved."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from idealobserver.core.arrays import Bools, Floats, Ints, blocks
from idealobserver.core.errors import InputError
from idealobserver.core.options import option
from idealobserver.core.parallel import Jobs, run_each

# One worker's task holds at most this many dots, and this many free energies.
_DOTS_AT_ONCE = 20_000
_ENERGIES_AT_ONCE = 10**7
# An infinite ξ forbids outliers. So does this one, which keeps the arithmetic finite.
_MOST_OUTLIER_COST = 1e30

# How closely to solve, in the terms of `flow_kernels.Settings`. The tests hold the result to within 0.001° of
# dense EM. A match at the fast depth has 2e-6 of the best one's weight, and at the plain depth 2e-16.
_FAST_DEPTH = 13.0
_PLAIN_DEPTH = 36.0
# Per unit of λ, since a stiffer field responds less to what the basis leaves out.
_FAST_RESIDUE = 4e-3
_PLAIN_RESIDUE = 1e-8
_MOST_RESIDUE = 0.02
# Above this temperature the fast residue shrinks as 1/T².
_WARM = 0.06
_TOLERANCE_DEG = 2e-7
# Where √T is below this, the tolerance shrinks with it, so that a small display is solved as closely.
_NARROW_MATCH_DEG = 0.2


class Solution(NamedTuple):
    """Where EM ended, for pairs of frames of any leading shape.

    Attributes
    ----------
    dots : array, shape (..., n_dots, 5)
        Each dot's `velocity`, `matched_weight` and `pull`.
    n_iterations, converged : array, shape (...)
    free_energy : array, shape (..., n_iterations.max() + 1)
        Its last axis is empty unless it was recorded.
    """

    dots: Floats
    n_iterations: Ints
    converged: Bools
    free_energy: Floats

    @property
    def velocity(self) -> Floats:
        """v, in degrees per step."""
        return self.dots[..., :2]

    @property
    def matched_weight(self) -> Floats:
        """The probability that a dot has a partner."""
        return self.dots[..., 2]

    @property
    def pull(self) -> Floats:
        """Σₐ mₐ (yₐ − x − v), which is λβ once EM has converged."""
        return self.dots[..., 3:]


@dataclass(frozen=True, kw_only=True)
class Solver:
    """EM with one set of parameters, which `SlowSmooth` explains."""

    sigma: float
    stiffness: float
    temperature: float
    outlier_cost: float
    annealing: float
    max_iterations: int
    accelerate: bool

    def solve(self, first: Floats, second: Floats, *, record: bool, jobs: Jobs) -> Solution:
        """Fit pairs of frames of the same leading shape, and perhaps ``record`` their free energies."""
        shape = first.shape[:-2]
        n_dots = first.shape[-2]
        first = first.reshape(-1, n_dots, 2)
        second = second.reshape(-1, *second.shape[-2:])
        batch_size = min(_DOTS_AT_ONCE // n_dots, _ENERGIES_AT_ONCE // (self.max_iterations + 1))
        batches = [(first[pairs], second[pairs]) for pairs in blocks(len(first), batch_size)]
        parts = run_each(
            lambda frames: self._solve_batch(*frames, record),
            batches,
            jobs=jobs,
            description="Slow and smooth",
        )
        width = max(part.free_energy.shape[1] for part in parts)
        return Solution(
            np.concatenate([part.dots for part in parts]).reshape(*shape, n_dots, -1),
            np.concatenate([part.n_iterations for part in parts]).reshape(shape),
            np.concatenate([part.converged for part in parts]).reshape(shape),
            np.concatenate([_padded(part.free_energy, width) for part in parts]).reshape(*shape, width),
        )

    def _solve_batch(self, first: Floats, second: Floats, record: bool) -> Solution:
        from idealobserver.dots.percepts import flow_kernels as kernels  # numba is slow to import

        settings = kernels.Settings(
            sigma=float(self.sigma),
            stiffness=float(self.stiffness),
            outlier_cost=float(min(self.outlier_cost, _MOST_OUTLIER_COST)),
            depth=_FAST_DEPTH if self.accelerate else _PLAIN_DEPTH,
            residue=self._residue(),
            tolerance=_TOLERANCE_DEG * min(self.temperature**0.5 / _NARROW_MATCH_DEG, 1),
            max_iterations=int(self.max_iterations),
            accelerate=bool(self.accelerate),
        )
        n_pairs, n_dots, _ = first.shape
        dots = np.full((n_pairs, n_dots, 5), np.nan)
        n_iterations = np.zeros(n_pairs, dtype=np.int64)
        outcomes = np.full(n_pairs, kernels.CONVERGED)  # which an empty frame keeps
        energies = np.full((n_pairs, self.max_iterations + 1 if record else 0), np.nan)
        # Copies of one type and layout, so that the kernel is compiled only once.
        first, second = (np.array(frames, dtype=float, order="C") for frames in (first, second))
        kernels.solve(first, second, self._temperatures(), settings, dots, n_iterations, outcomes, energies)
        if (outcomes == kernels.TOO_NARROW).any():
            raise InputError(
                f"A {option('sigma')} of {self.sigma:g}° is too narrow for so many dots. Widen it, or fit "
                "parts of the display."
            )
        used_energies = energies[:, : n_iterations.max() + 1].copy()
        return Solution(dots, n_iterations, outcomes == kernels.CONVERGED, used_energies)

    def _residue(self) -> float:
        per_stiffness = _PLAIN_RESIDUE
        if self.accelerate:
            per_stiffness = _FAST_RESIDUE * min(_WARM / self.temperature, 1) ** 2
        return min(per_stiffness * self.stiffness, _MOST_RESIDUE)

    def _temperatures(self) -> Floats:
        """``annealing`` times T, halved for as long as that is above T, and then T."""
        multiples = self.annealing / 2.0 ** np.arange(np.ceil(np.log2(self.annealing)))
        temperatures: Floats = self.temperature * np.append(multiples, 1)
        return temperatures


def _padded(energies: Floats, width: int) -> Floats:
    return np.pad(energies, ((0, 0), (0, width - energies.shape[1])), constant_values=np.nan)
