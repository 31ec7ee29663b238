"""The slow-and-smooth model's EM over batches of frames, and how closely it is solved."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from idealobserver.core.arrays import Bools, Floats, Ints, blocks
from idealobserver.core.errors import InputError
from idealobserver.core.options import option
from idealobserver.core.parallel import Jobs, run_each
from idealobserver.dots.percepts.shifts import best_shifts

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
# A search needs only the mean velocity, to about a degree of direction, and so solves more roughly.
_ROUGH_TOLERANCE = 100
_ROUGH_RESIDUE = 30


class Solution(NamedTuple):
    """Where EM ended, for pairs of frames of any leading shape.

    Attributes
    ----------
    dots : array, shape (..., n_dots, 5)
        Each dot's `velocity`, `matched_weight` and `pull`.
    n_iterations, converged : array, shape (...)
    free_energy : array, shape (..., n_iterations.max() + 1)
        Its last axis is empty unless it was recorded.
    last_energy : array, shape (...)
    start : array, shape (..., 2)
        The uniform velocity from which this solution was reached.
    """

    dots: Floats
    n_iterations: Ints
    converged: Bools
    free_energy: Floats
    last_energy: Floats
    start: Floats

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
    shift_reach: float
    rough: bool = False

    def solve(
        self, first: Floats, second: Floats, *, record: bool, jobs: Jobs, start: Floats | None = None
    ) -> Solution:
        """Fit pairs of frames of the same leading shape, and perhaps ``record`` their free energies.

        A ``start``, which is one velocity, replaces the model's own starts.
        """
        shape = first.shape[:-2]
        n_dots = first.shape[-2]
        first = first.reshape(-1, n_dots, 2)
        second = second.reshape(-1, *second.shape[-2:])
        batch_size = min(_DOTS_AT_ONCE // n_dots, _ENERGIES_AT_ONCE // (self.max_iterations + 1))
        batches = [(first[pairs], second[pairs]) for pairs in blocks(len(first), batch_size)]
        parts = run_each(
            lambda frames: self._solve_batch(*frames, start, record),
            batches,
            jobs=jobs,
            description="Slow and smooth",
        )
        width = max(part.free_energy.shape[1] for part in parts)
        parts = [part._replace(free_energy=_padded(part.free_energy, width)) for part in parts]
        joined = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
        return Solution(*(array.reshape(shape + array.shape[1:]) for array in joined))

    def _solve_batch(self, first: Floats, second: Floats, start: Floats | None, record: bool) -> Solution:
        # Copies of one type and layout, so that the kernels are compiled only once.
        first, second = (np.array(frames, dtype=float, order="C") for frames in (first, second))
        if start is not None:
            found = self._descend(first, second, np.tile(start, (len(first), 1)), record)
        else:
            found = self._descend(first, second, np.zeros((len(first), 2)), record)
            if self.shift_reach:
                shifts = best_shifts(first, second, reach=self.shift_reach, temperature=self.temperature)
                shifted = self._descend(first, second, shifts, record)
                is_lower = shifted.last_energy < found.last_energy
                for kept, other in zip(found, shifted, strict=True):
                    kept[is_lower] = other[is_lower]
        return found._replace(free_energy=found.free_energy[:, : found.n_iterations.max() + 1].copy())

    def _descend(self, first: Floats, second: Floats, starts: Floats, record: bool) -> Solution:
        from idealobserver.dots.percepts import flow_kernels as kernels  # numba is slow to import

        settings = kernels.Settings(
            sigma=float(self.sigma),
            stiffness=float(self.stiffness),
            outlier_cost=float(min(self.outlier_cost, _MOST_OUTLIER_COST)),
            depth=_FAST_DEPTH if self.accelerate else _PLAIN_DEPTH,
            residue=self._residue(),
            tolerance=self._tolerance(),
            max_iterations=int(self.max_iterations),
            accelerate=bool(self.accelerate),
        )
        n_pairs, n_dots, _ = first.shape
        dots = np.full((n_pairs, n_dots, 5), np.nan)
        n_iterations = np.zeros(n_pairs, dtype=np.int64)
        outcomes = np.full(n_pairs, kernels.CONVERGED)  # which an empty frame keeps
        energies = np.full((n_pairs, self.max_iterations + 1 if record else 0), np.nan)
        last_energies = np.zeros(n_pairs)
        temperatures = self._temperatures()
        kernels.solve(
            first,
            second,
            starts,
            temperatures,
            settings,
            dots,
            n_iterations,
            outcomes,
            last_energies,
            energies,
        )
        if (outcomes == kernels.TOO_NARROW).any():
            raise InputError(
                f"A {option('sigma')} of {self.sigma:g}° is too narrow for so many dots. Widen it, or fit "
                "parts of the display."
            )
        return Solution(dots, n_iterations, outcomes == kernels.CONVERGED, energies, last_energies, starts)

    def _tolerance(self) -> float:
        tolerance: float = _TOLERANCE_DEG * min(self.temperature**0.5 / _NARROW_MATCH_DEG, 1)
        return tolerance * _ROUGH_TOLERANCE if self.rough else tolerance

    def _residue(self) -> float:
        per_stiffness = _PLAIN_RESIDUE
        if self.accelerate:
            per_stiffness = _FAST_RESIDUE * min(_WARM / self.temperature, 1) ** 2
        residue = min(per_stiffness * self.stiffness, _MOST_RESIDUE)
        return residue * _ROUGH_RESIDUE if self.rough else residue

    def _temperatures(self) -> Floats:
        """``annealing`` times T, halved for as long as that is above T, and then T."""
        multiples = self.annealing / 2.0 ** np.arange(np.ceil(np.log2(self.annealing)))
        temperatures: Floats = self.temperature * np.append(multiples, 1)
        return temperatures


def _padded(energies: Floats, width: int) -> Floats:
    return np.pad(energies, ((0, 0), (0, width - energies.shape[1])), constant_values=np.nan)
