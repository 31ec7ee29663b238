"""The threshold of any observer on any family of ensembles."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from idealobserver.behaviour.thresholds.observers.accuracy import Probe
from idealobserver.behaviour.thresholds.observers.search import (
    LevelRange,
    exact_threshold,
    simulated_threshold,
)
from idealobserver.behaviour.thresholds.summary import threshold_name, threshold_text
from idealobserver.behaviour.thresholds.tables import level_table
from idealobserver.core.errors import InputError, NotMeasurableError, check_count, unmeasured
from idealobserver.core.findings import Findings
from idealobserver.core.options import option
from idealobserver.core.parallel import Jobs
from idealobserver.core.result import Result
from idealobserver.core.status import OK, Status
from idealobserver.core.trials import Ensemble, Observer
from idealobserver.stats.intervals import UNKNOWN

_CRITERIA = (0.02, 0.98)  # the search needs room for accuracies on both sides of the criterion
_FEWEST_TRIALS = 1000
_MOST_TRIALS = 10**8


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
        Takes a signal level and gives the `Ensemble` of stimuli at that level. Accuracy must rise with the
        level.
    observer : Observer, optional
        By default each ensemble's own ideal observer.
    levels : (lowest, highest)
        The range of signal levels in which to look for the threshold.
    criterion : float
        The proportion correct at threshold.
    n_trials : int
        About how many trials to simulate. The confidence interval narrows as their square root.
    exact : bool
        False simulates in any case.
    seed : int
        Sets the random draws. The same seed gives the same result.
    jobs : int, optional
        The number of parallel workers, by default one. The result does not depend on it.

    Returns
    -------
    Result
        With the tables ``thresholds`` and ``levels``. The first says whether the observer is known to be
        ``ideal``, as `efficiency` needs of its reference.

    See Also
    --------
    threshold : The threshold of recorded trials.
    efficiency : Compare the two.

    References
    ----------
    - Barlow and Tripathy (1997), for an ideal observer's threshold as the benchmark of a person's.
    - Lu, H. Motion perception under uncertainty. Lecture slides, on ideal observers.

    Examples
    --------
    The ideal observer of a yes/no task is 75% correct at d′ = 1.35:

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
        least, most = _CRITERIA
        if not least <= self.criterion <= most:
            raise InputError(
                f"{option('criterion')} is {self.criterion}. Give an accuracy from {least} to {most}."
            )
        check_count("n_trials", self.n_trials, least=_FEWEST_TRIALS, most=_MOST_TRIALS)

    def run(
        self, ensemble_at: Callable[[float], Ensemble], observer: Observer | None, seed: int, jobs: Jobs
    ) -> Findings:
        """The tables ``thresholds`` and ``levels``."""
        if not callable(ensemble_at):
            raise InputError("Give a function from a level to an ensemble, such as a `RandomDots`'s `at`.")
        probe = Probe(ensemble_at, observer, seed, jobs)
        span = LevelRange(*self.levels)
        exact = self.exact and probe.compute(span.floor) is not None
        status: Status = OK
        try:
            if exact:
                threshold = exact_threshold(probe, span, self.criterion)
            else:
                threshold = simulated_threshold(probe, span, self.criterion, self.n_trials)
        except NotMeasurableError as error:
            threshold = UNKNOWN
            status = error.reason
        tried = _computed_table(probe) if exact else pd.DataFrame(level_table(*probe.tally()))
        row = {
            **threshold.row("threshold"),
            "exact": exact,
            "n_trials": tried["n_trials"].sum(),
            "ideal": probe.is_ideal(span.highest if np.isnan(threshold.value) else threshold.value),
            "status": status,
        }
        tables = {"thresholds": pd.DataFrame([row]), "levels": tried}
        return Findings(tables, unmeasured("The threshold", status))


def _computed_table(probe: Probe) -> pd.DataFrame:
    """Exact accuracies, in the columns that simulated ones have."""
    levels, accuracy = np.array(sorted(probe.computed.items())).T
    return pd.DataFrame(
        {"level": levels, "n_trials": 0, "observed": accuracy, "low": accuracy, "high": accuracy}
    )
