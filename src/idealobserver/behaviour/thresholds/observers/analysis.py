"""The threshold of any observer on any family of ensembles."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from idealobserver.behaviour.thresholds.observers.accuracy import Probe
from idealobserver.behaviour.thresholds.summary import threshold_name, threshold_text
from idealobserver.behaviour.thresholds.tables import level_table
from idealobserver.core.errors import InputError, NotMeasurableError, check_count, unmeasured
from idealobserver.core.findings import Findings
from idealobserver.core.parallel import Jobs
from idealobserver.core.protocols import Ensemble, Observer
from idealobserver.core.result import Result
from idealobserver.core.status import OK
from idealobserver.stats.intervals import UNKNOWN, Estimate, ratio_limits

# The search looks no closer to the lowest level than the range halved this many times.
_HALVINGS = 24
_FEWEST = 50
# Standard errors by which the highest level's accuracy must exceed the criterion.
_SURE = 2.5
# The shares of the trials that each round spends at the threshold, and at each flank.
# Flanks give the slope, but let the curve's bend bias the threshold, so they get few.
_ROUNDS = ((0.02, 0.02), (0.03, 0.02), (0.08, 0.02), (0.18, 0.02), (0.26, 0.01))
_SPARE_ROUNDS = ((0.1, 0.05),) * 6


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
        probe = Probe(ensemble_at, observer, seed, jobs)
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
        row = {**level.row("threshold"), "exact": exact, "n_trials": np.sum(points["n_trials"])}
        tables = {"thresholds": pd.DataFrame([{**row, "status": status}]), "levels": pd.DataFrame(points)}
        return Findings(tables, unmeasured("The threshold", status))

    def _level(self, power: float) -> float:
        return float(self.levels[0] + (self.levels[1] - self.levels[0]) * 2.0**power)

    def _outside(self, accuracy: float, level: float, fault: str) -> NotMeasurableError:
        return NotMeasurableError(
            f"criterion {fault}: the accuracy, which is taken to rise with the level, is "
            f"{accuracy:.3f} at {level:g}"
        )

    def _solve(self, probe: Probe) -> Estimate:
        """Double the level until the criterion is passed, and then close in on it."""

        def excess(level: float) -> float:
            if (accuracy := probe.compute(level)) is None:
                raise InputError(
                    f"The accuracy is exact at some levels, but not at {level:g}. Use `exact=False`."
                )
            return accuracy - self.criterion

        steps = [self._level(power) for power in range(-_HALVINGS, 1)]
        if (first := excess(steps[0])) >= 0:
            raise self._outside(first + self.criterion, steps[0], "already reached")
        ends = next((pair for pair in pairwise(steps) if excess(pair[1]) >= 0), None)
        if ends is None:
            raise self._outside(excess(steps[-1]) + self.criterion, steps[-1], "never reached")
        from scipy.optimize import brentq  # slow to import, and needed only here

        level = float(brentq(excess, *ends, xtol=1e-12 * (ends[1] - ends[0])))
        for factor in (0.25, 0.5, 0.75, 1.25, 1.5):  # for the figure
            excess(min(self.levels[0] + factor * (level - self.levels[0]), self.levels[1]))
        return Estimate(level, level, level)

    def _simulate(self, probe: Probe) -> Estimate:
        """Spend rounds at the estimate, and at two flanks that give the slope."""
        lowest, highest = self.levels
        centre = self._bisect(probe)
        flank, gap = 0.3 * (centre - lowest), min(0.09, self.criterion / 2, (1 - self.criterion) / 2)
        for done, (middle, side) in enumerate([*_ROUNDS, *_SPARE_ROUNDS], start=1):
            places = np.clip(centre + flank * np.array([-1, 0, 1]), self._level(-_HALVINGS), highest)
            probe.run(
                places.tolist(), [max(int(share * self.n_trials), _FEWEST) for share in (side, middle, side)]
            )
            levels, successes, sizes = probe.tally()
            near, close = (np.abs(levels - centre) <= reach * flank for reach in (1.5, 0.4))
            offsets = (levels - np.average(levels[near], weights=sizes[near])) * near
            variance, spread = self.criterion * (1 - self.criterion), sizes @ offsets**2
            slope = successes @ offsets / spread
            # The flanks give the slope. Only the trials close to the threshold say where it lies.
            shortfall = self.criterion - successes[close].sum() / sizes[close].sum()
            noise = np.diag([variance / sizes[close].sum(), variance / spread])
            step, _, low, high = ratio_limits(
                np.eye(2)[:1], np.eye(2)[1], np.array([shortfall, slope]), noise
            )[:, 0]
            base = np.average(levels[close], weights=sizes[close])
            if done >= len(_ROUNDS) and slope > 4 * np.sqrt(noise[1, 1]) and abs(step) < flank / 2:
                return Estimate(*np.clip(base + np.array([step, low, high]), lowest, highest).tolist())
            if np.isnan(step):
                step, growth = flank * np.clip(shortfall / gap, -1, 1), 1.6
            else:
                step, growth = np.clip(step, -2 * flank, 2 * flank), np.clip(gap / (slope * flank), 0.5, 1.6)
            centre, flank = float(np.clip(base + step, (lowest + centre) / 2, highest)), flank * growth
        raise NotMeasurableError(
            "no steady rise: near the criterion, the accuracy is too flat for these trials, or jumps. Raise "
            "`n_trials`, or see the table `levels`"
        )

    def _bisect(self, probe: Probe) -> float:
        """Make sure that the highest level passes the criterion, then find the threshold roughly."""
        size, highest = max(self.n_trials // 40, _FEWEST), self.levels[1]
        for times in (1, 3, 12):
            probe.run([highest], [times * size])
            _, successes, sizes = probe.tally()
            share, error = successes[0] / sizes[0], np.sqrt(self.criterion * (1 - self.criterion) / sizes[0])
            if abs(share - self.criterion) > _SURE * error:
                break
        if share <= self.criterion + _SURE * error:
            raise self._outside(share, highest, "never reliably reached")
        below, above = -float(_HALVINGS), 0.0
        for step in range(9):
            middle = -3.0 if step == 0 else max((below + above) / 2, above - 4)
            successes, sizes = probe.run([self._level(middle)], [size])
            below, above = (below, middle) if successes[0] >= self.criterion * sizes[0] else (middle, above)
        if below == -_HALVINGS:
            raise self._outside(successes[0] / sizes[0], self._level(above), "already reached")
        return self._level((below + above) / 2)
