"""The threshold of any observer on any family of ensembles."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from idealobserver.behaviour.coding import is_correct
from idealobserver.behaviour.simulation import simulate
from idealobserver.behaviour.threshold_summary import threshold_name, threshold_text
from idealobserver.behaviour.threshold_tables import level_table
from idealobserver.core.arrays import Floats, blocks, sums_by
from idealobserver.core.errors import OK, InputError, NotMeasurableError, NotMeasurableWarning, check_count
from idealobserver.core.grouping import Findings
from idealobserver.core.parallel import Jobs, run_each
from idealobserver.core.protocols import Ensemble, Observer
from idealobserver.core.result import Result
from idealobserver.core.seeds import child_seed
from idealobserver.stats.intervals import UNKNOWN, Estimate, proportion
from idealobserver.stats.psychometric import CurveModel
from idealobserver.stats.psychometric_fit import CurveFit

# The search looks no closer to the lowest level than the range halved this many times.
_HALVINGS = 24
_BATCH = 250
# The shares of the trials that each round spends at the threshold, and at each flank.
# Flanks give the slope, but let the curve's bend bias the threshold, so they get few.
_ROUNDS = ((0.02, 0.02), (0.03, 0.02), (0.08, 0.02), (0.18, 0.02), (0.26, 0.01))


def observer_threshold(
    ensemble_at: Callable[[float], Ensemble],
    observer: Observer | None = None,
    *,
    levels: tuple[float, float] = (0.0, 1.0),
    criterion: float = 0.75,
    n_trials: int = 4000,
    exact: bool = True,
    seed: int = 0,
    jobs: Jobs = None,
) -> Result:
    """Find the signal level at which an observer's accuracy reaches a criterion.

    The threshold is exact where the observer or the ensemble can compute that accuracy. Otherwise trials are
    simulated, mostly close to the threshold, so that it does not rest on the shape of any curve.

    Parameters
    ----------
    ensemble_at : function
        Gives the ensemble at a level. Accuracy must rise with the level.
    observer : Observer, optional
        By default each ensemble's own ideal observer.
    levels : (lowest, highest)
        Where to look.
    criterion : float
    n_trials : int
        About how many trials to simulate. The interval narrows as their square root.
    exact : bool
        False simulates in any case.
    seed, jobs : int

    Returns
    -------
    Result
        With the tables ``thresholds`` and ``levels``.

    Examples
    --------
    >>> import idealobserver as ido
    >>> observer_threshold(lambda d_prime: ido.cues.GaussianTask([d_prime]), levels=(0, 5))
    The 75% threshold was 1.34898 (exact).
    """
    found = ThresholdSearch(levels, criterion, n_trials, exact).run(ensemble_at, observer, seed, jobs)
    settings = {
        "observer": "the ideal observer" if observer is None else type(observer).__name__,
        "by": [],
        "level": "level",
        "levels": levels,
        "criterion": criterion,
    }
    summary = f"The {threshold_name(settings)} was {threshold_text(found.tables['thresholds'])}."
    return Result(
        "observer_threshold", summary, found.tables, warnings=found.warn(), settings=settings, seed=seed
    )


@dataclass(frozen=True)
class ThresholdSearch:
    """The settings of `observer_threshold`."""

    levels: tuple[float, float]
    criterion: float
    n_trials: int
    exact: bool

    def __post_init__(self) -> None:
        if np.shape(self.levels) != (2,) or not -np.inf < self.levels[0] < self.levels[1] < np.inf:
            raise InputError(f"`levels` is {self.levels}. Give the lowest and the highest level to try.")
        if not 0.02 <= self.criterion <= 0.98:
            raise InputError(f"`criterion` is {self.criterion}. Give an accuracy from 0.02 to 0.98.")
        check_count("n_trials", self.n_trials, least=1000, most=10**8)

    def run(
        self, ensemble_at: Callable[[float], Ensemble], observer: Observer | None, seed: int, jobs: Jobs
    ) -> Findings:
        """The tables ``thresholds`` and ``levels``."""
        if not callable(ensemble_at):
            raise InputError("Give a function from a level to an ensemble, such as a `RandomDots`'s `at`.")
        probe = _Probe(ensemble_at, observer, seed, jobs)
        exact = self.exact and probe.compute(self._level(-_HALVINGS)) is not None
        try:
            level, status = self._solve(probe) if exact else self._simulate(probe), OK
        except NotMeasurableError as error:
            level, status = UNKNOWN, str(error)
        if exact:
            levels, shares = np.array(sorted(probe.computed.items())).T
            points = {"level": levels, "n_trials": 0, "observed": shares, "low": shares, "high": shares}
        else:
            points = level_table(*probe.tally())
        row = dict(zip(("threshold", "low", "high"), level, strict=True))
        table = pd.DataFrame(
            [{**row, "exact": exact, "n_trials": np.sum(points["n_trials"]), "status": status}]
        )
        doubts = (
            [] if status == OK else [NotMeasurableWarning(f"The threshold could not be measured: {status}.")]
        )
        return Findings({"thresholds": table, "levels": pd.DataFrame(points)}, [*doubts])

    def _level(self, power: float) -> float:
        return float(self.levels[0] + (self.levels[1] - self.levels[0]) * 2.0**power)

    def _outside(self, accuracy: float, end: int) -> NotMeasurableError:
        where = ("already reached", "never reached")[end]
        return NotMeasurableError(
            f"criterion {where}: the accuracy is {accuracy:.3f} at the level {self.levels[end]:g}"
        )

    def _solve(self, probe: "_Probe") -> Estimate:
        """Double the level until the criterion is passed, and then close in on it."""

        def excess(level: float) -> float:
            if (accuracy := probe.compute(level)) is None:
                raise InputError(
                    f"The accuracy is exact at some levels, but not at {level:g}. Use `exact=False`."
                )
            return accuracy - self.criterion

        steps = [self._level(power) for power in range(-_HALVINGS, 1)]
        if (first := excess(steps[0])) >= 0:
            raise self._outside(first + self.criterion, 0)
        ends = next((pair for pair in pairwise(steps) if excess(pair[1]) >= 0), None)
        if ends is None:
            raise self._outside(excess(steps[-1]) + self.criterion, 1)
        from scipy.optimize import brentq  # slow to import, and needed only here

        level = float(brentq(excess, *ends, xtol=1e-12 * (ends[1] - ends[0])))
        for factor in (0.25, 0.5, 0.75, 1.25, 1.5):  # for the figure
            excess(min(self.levels[0] + factor * (level - self.levels[0]), self.levels[1]))
        return Estimate(level, level, level)

    def _simulate(self, probe: "_Probe") -> Estimate:
        """Bisect roughly, then spend rounds at the estimate and at two flanks that give the slope."""
        size, (lowest, highest) = self.n_trials // 40, self.levels
        _, _, ceiling = proportion(*probe.run([highest], [size]))
        if ceiling[0] < self.criterion:
            raise self._outside(probe.share(highest), 1)
        below, above = -float(_HALVINGS), 0.0
        for step in range(9):
            middle = -3.0 if step == 0 else max((below + above) / 2, above - 4)
            successes, sizes = probe.run([self._level(middle)], [size])
            below, above = (below, middle) if successes[0] >= self.criterion * sizes[0] else (middle, above)
        if below == -_HALVINGS:
            raise self._outside(probe.share(self._level(above)), 0)
        centre, found = self._level((below + above) / 2), UNKNOWN
        fit, width, rise = None, 0.0, 1.0
        flank, gap = 0.3 * (centre - lowest), min(0.09, self.criterion / 2, (1 - self.criterion) / 2)
        for middle, side in _ROUNDS:
            places = np.clip(centre + flank * np.array([-1, 0, 1]), self._level(-_HALVINGS), highest)
            probe.run(places.tolist(), [int(share * self.n_trials) for share in (side, middle, side)])
            levels, successes, sizes = probe.tally()
            near = np.abs(levels - centre) <= 1.5 * flank
            try:
                fit = CurveFit(
                    levels[near],
                    successes[near],
                    sizes[near],
                    CurveModel("normal", False, None, 0.0),
                    "never",
                )
                found = fit.estimates(self.criterion)[0]
            except NotMeasurableError:
                rise = np.ptp(successes[near] / sizes[near])
                flank, found = flank * (0.4 if rise > 4 * gap else 2), UNKNOWN
                continue
            width, rise = flank, np.ptp(fit.probability(found.value + flank * np.array([-1, 1]))) / 2
            centre, flank = (
                float(np.clip(found.value, lowest, highest)),
                flank * float(np.clip(gap / rise, 0.4, 2)),
            )
        if fit is not None and (close := np.abs(levels - found.value) <= 0.4 * flank).any():
            # The flanks have given the slope. Only the trials close to the threshold say where it lies.
            excess = (successes - sizes * fit.probability(levels))[close].sum() / sizes[close].sum()
            widening = max(np.sqrt(sizes[near].sum() / sizes[close].sum()), 1)
            shift = excess * width / rise
            found = Estimate(*(found.value - shift + widening * (np.array(found) - found.value)).tolist())
        if found.value > highest or (np.isnan(found.value) and probe.share(highest) < self.criterion + gap):
            raise self._outside(probe.share(highest), 1)
        if not found.value >= lowest:
            raise NotMeasurableError(
                "no steady rise: near the criterion, the accuracy is flat or jumps. See `levels`"
            )
        return Estimate(found.value, max(found.low, lowest), found.high)


class _Probe:
    """An observer's accuracy at any level, with a record of all that was tried."""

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
                if (
                    callable(method := getattr(own, "accuracy", None))
                    and (found := method(other)) is not None
                ):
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

    def share(self, level: float) -> float:
        """The simulated accuracy at a level that was tried."""
        levels, successes, sizes = self.tally()
        return float((successes / sizes)[levels == level][0])

    def _pair(self, level: float) -> tuple[Ensemble, Observer]:
        ensemble = self.ensemble_at(level)
        observer = getattr(ensemble, "ideal", None) if self.observer is None else self.observer
        if observer is None:
            raise InputError("This ensemble has no known ideal observer. Give an observer.")
        return ensemble, observer


def _successes(work: tuple[Ensemble, Observer, int, int]) -> int:
    ensemble, observer, n_trials, seed = work
    return int(is_correct(simulate(ensemble, observer, n_trials=n_trials, seed=seed)).sum())
