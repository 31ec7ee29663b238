"""An observer's accuracy at any level: computed where that is possible, or simulated."""

from collections.abc import Callable

import numpy as np

from idealobserver.behaviour.coding import is_correct
from idealobserver.behaviour.simulation import simulate
from idealobserver.core.arrays import Floats, blocks, sums_by
from idealobserver.core.errors import InputError
from idealobserver.core.parallel import Jobs, run_each
from idealobserver.core.protocols import Ensemble, Observer
from idealobserver.core.seeds import child_seed

_BATCH = 250


class Probe:
    """Tries an observer at levels, and keeps a record of all that was tried."""

    def __init__(
        self, ensemble_at: Callable[[float], Ensemble], observer: Observer | None, seed: int, jobs: Jobs
    ) -> None:
        self.ensemble_at, self.observer, self.seed, self.jobs = ensemble_at, observer, seed, jobs
        self.computed: dict[float, float] = {}
        self._batches: list[tuple[float, float, float]] = []

    def compute(self, level: float) -> float | None:
        """The exact accuracy, from whichever of the two knows it."""
        if level not in self.computed:
            ensemble, observer = self._pair(level)
            for own, other in ((observer, ensemble), (ensemble, observer)):
                method = getattr(own, "accuracy", None)
                if callable(method) and (found := method(other)) is not None:
                    if not -1e-9 <= found <= 1 + 1e-9:
                        raise InputError(
                            f"`accuracy` gave {found} at the level {level:g}. Give a proportion, or None."
                        )
                    self.computed[level] = float(found)
                    break
        return self.computed.get(level)

    def run(self, levels: list[float], sizes: list[int]) -> tuple[Floats, Floats]:
        """Simulate, in batches whose streams do not depend on the workers. Gives each level's totals."""
        plan = [
            (place, rows.stop - rows.start)
            for place, size in enumerate(sizes)
            for rows in blocks(size, _BATCH)
        ]
        work = [
            (*self._pair(levels[place]), size, child_seed(self.seed, f"batch {len(self._batches) + index}"))
            for index, (place, size) in enumerate(plan)
        ]
        successes = run_each(_successes, work, jobs=self.jobs, description="Simulating")
        self._batches += [
            (levels[place], won, size) for (place, size), won in zip(plan, successes, strict=True)
        ]
        places, totals = np.array(plan).T
        won, tried = sums_by(places, np.array(successes, dtype=float), totals)
        return won, tried

    def tally(self) -> tuple[Floats, Floats, Floats]:
        """Every level that was simulated, with its successes and trials."""
        levels, successes, sizes = np.array(self._batches).T
        levels, codes = np.unique(levels, return_inverse=True)
        won, tried = sums_by(codes, successes, sizes)
        return levels, won, tried

    def _pair(self, level: float) -> tuple[Ensemble, Observer]:
        ensemble = self.ensemble_at(level)
        observer = getattr(ensemble, "ideal", None) if self.observer is None else self.observer
        if observer is None:
            raise InputError("This ensemble has no known ideal observer. Give an observer.")
        if isinstance(observer, type):
            raise InputError(f"Give an observer, not its class: `{observer.__name__}()`.")
        return ensemble, observer


def _successes(work: tuple[Ensemble, Observer, int, int]) -> int:
    ensemble, observer, n_trials, seed = work
    return int(is_correct(simulate(ensemble, observer, n_trials=n_trials, seed=seed)).sum())
