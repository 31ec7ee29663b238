"""An observer's accuracy at any level: computed where that is possible, or simulated."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from idealobserver.behaviour.coding import is_correct
from idealobserver.behaviour.simulation import simulate
from idealobserver.core.arrays import Floats, blocks, sums_by
from idealobserver.core.errors import InputError
from idealobserver.core.parallel import Jobs, run_each
from idealobserver.core.seeds import child_seed
from idealobserver.core.trials import Ensemble, Observer

# Each batch of trials has a random stream of its own, so a change here changes the results of every seed.
_BATCH = 250
# A computed accuracy may pass 0 or 1 by this much, through rounding.
_ROUNDING = 1e-9


class Tally(NamedTuple):
    """Simulated trials, counted at each level."""

    levels: Floats
    n_correct: Floats
    n_trials: Floats


class Probe:
    """Tries an observer at levels, and keeps a record of all that was tried.

    Attributes
    ----------
    computed : dict
        The exact accuracy at each level where it was asked for.
    """

    def __init__(
        self, ensemble_at: Callable[[float], Ensemble], observer: Observer | None, seed: int, jobs: Jobs
    ) -> None:
        self.ensemble_at = ensemble_at
        self.observer = observer
        self.seed = seed
        self.jobs = jobs
        self.computed: dict[float, float] = {}
        self._batches: list[tuple[float, int, int]] = []  # level, correct trials, trials

    def compute(self, level: float) -> float | None:
        """The exact accuracy, if the observer knows it for the ensemble, or the ensemble for the observer."""
        if level in self.computed:
            return self.computed[level]
        ensemble, observer = self._pair(level)
        for owner, other in ((observer, ensemble), (ensemble, observer)):
            method = getattr(owner, "accuracy", None)
            accuracy = method(other) if callable(method) else None
            if accuracy is None:
                continue
            if not -_ROUNDING <= accuracy <= 1 + _ROUNDING:
                raise InputError(
                    f"`accuracy` gave {accuracy} at the level {level:g}. Give a proportion, or None."
                )
            self.computed[level] = float(accuracy)
            return self.computed[level]
        return None

    def run(self, levels: list[float], sizes: list[int]) -> int:
        """Simulate so many trials at each level, and count those of them all that were correct."""
        batches = [
            (level, rows.stop - rows.start)
            for level, size in zip(levels, sizes, strict=True)
            for rows in blocks(size, _BATCH)
        ]
        # A batch's stream depends on its number, and not on its worker.
        work = [
            (*self._pair(level), size, child_seed(self.seed, f"batch {number}"))
            for number, (level, size) in enumerate(batches, start=len(self._batches))
        ]
        counts = run_each(_count_correct, work, jobs=self.jobs, description="Simulating")
        for (level, size), n_correct in zip(batches, counts, strict=True):
            self._batches.append((level, n_correct, size))
        return sum(counts)

    def is_ideal(self, level: float) -> bool:
        """Whether the observer is known to be ideal at a level.

        It is if it says so, is the ensemble's own ideal, or has exactly the accuracy of that ideal.
        """
        ensemble, observer = self._pair(level)
        ideal = getattr(ensemble, "ideal", None)
        if self.observer is None:
            return True
        if hasattr(observer, "why_not_ideal"):
            if observer.why_not_ideal(ensemble) is None:
                return True
        elif observer == ideal:
            return True
        own = self.compute(level) if self.computed else None
        if ideal is None or own is None or own > 1 - _ROUNDING:  # any observer may be perfect at a high level
            return False
        best = Probe(self.ensemble_at, ideal, self.seed, self.jobs).compute(level)
        return best is not None and abs(best - own) <= _ROUNDING

    def tally(self) -> Tally:
        """All that has been simulated, in order of level."""
        levels, n_correct, n_trials = np.array(self._batches).T
        levels, codes = np.unique(levels, return_inverse=True)
        return Tally(levels, *sums_by(codes, n_correct, n_trials))

    def _pair(self, level: float) -> tuple[Ensemble, Observer]:
        ensemble = self.ensemble_at(level)
        observer = getattr(ensemble, "ideal", None) if self.observer is None else self.observer
        if observer is None:
            raise InputError("This ensemble has no known ideal observer. Give an observer.")
        if isinstance(observer, type):
            raise InputError(f"Give an observer, not its class: `{observer.__name__}()`.")
        return ensemble, observer


def _count_correct(work: tuple[Ensemble, Observer, int, int]) -> int:
    ensemble, observer, n_trials, seed = work
    return int(is_correct(simulate(ensemble, observer, n_trials=n_trials, seed=seed)).sum())
