"""Observers who judge dots by one mean velocity."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from idealobserver.core.arrays import Floats, Labels
from idealobserver.core.errors import InputError
from idealobserver.core.seeds import generator
from idealobserver.core.trials import Trials
from idealobserver.dots.ideal.practice import practised_criterion
from idealobserver.dots.percepts.flow import direction_of, mean_over_dots
from idealobserver.dots.stimulus.display import Display
from idealobserver.dots.stimulus.trials import dot_trials
from idealobserver.stats.decisions import decide

_PRACTICE_TRIALS = 400


def task_of(trials: Trials) -> str:
    """The stimulus's task. Without one, two intervals are compared, and one's direction is reported."""
    dots = dot_trials(trials)
    if dots.stimulus is None:
        return "2afc" if dots.positions.shape[1] == 2 else "report"
    if dots.positions.shape[1] != dots.stimulus.n_intervals:
        raise InputError(
            f"The task `{dots.stimulus.task}` does not have {dots.positions.shape[1]} intervals. Check "
            "`task`."
        )
    return dots.stimulus.task


@dataclass(frozen=True, kw_only=True)
class GlobalMotionObserver(ABC):
    """The decisions that follow from a velocity at each dot. `SlowSmooth` describes the settings."""

    criterion: float | None = None
    decision_noise: float = 0.0
    report_noise_deg: float = 0.0

    def __post_init__(self) -> None:
        if not all(
            0 <= value < np.inf for value in (self.criterion or 0, self.decision_noise, self.report_noise_deg)
        ):
            raise InputError("`criterion`, `decision_noise` and `report_noise_deg` must not be negative.")

    @abstractmethod
    def velocity(self, first: Floats, second: Floats) -> Floats:
        """The velocity at each dot of the first frame: (..., n_dots, 2)."""

    def mean_velocity(self, trials: Trials) -> Floats:
        """The mean over the dots and over every step: shape (n_trials, n_intervals, 2)."""
        velocity = self.velocity(*dot_trials(trials).steps)
        return mean_over_dots(velocity.reshape(*velocity.shape[:2], -1, 2))

    def respond(self, trials: Trials, *, seed: int = 0) -> Labels:
        """Give one response a trial, in the coding of the task's states."""
        return self.responses(trials, self.mean_velocity(trials), seed)

    def responses(self, trials: Trials, velocity: Floats, seed: int) -> Labels:
        """The responses that follow from these mean velocities."""
        rng, task, stimulus = generator(seed, "late noise"), task_of(trials), dot_trials(trials).stimulus
        if task == "report":
            angles = direction_of(velocity[:, 0])
            angles = np.where(np.isnan(angles), rng.uniform(0, 360, len(angles)), angles)
            reports: Floats = (angles + rng.normal(0, self.report_noise_deg, len(angles))) % 360
            return reports
        support = strengths(trials, velocity)
        support += rng.normal(0, self.decision_noise, support.shape)
        if task == "yes-no":
            assert stimulus is not None
            limit = _practised_criterion(self, stimulus) if self.criterion is None else self.criterion
            support = np.column_stack([np.full(len(support), limit), support])
        return decide(np.sign(support - support.max(axis=1, keepdims=True)), seed=seed)


def strengths(trials: Trials, velocity: Floats) -> Floats:
    """The speed in each interval, or in a direction task the velocity along each alternative."""
    stimulus = dot_trials(trials).stimulus
    if stimulus is None or task_of(trials) != "direction":
        speeds: Floats = np.linalg.norm(velocity, axis=-1)
        return speeds
    angles = np.radians(stimulus.directions)
    along: Floats = velocity[:, 0] @ np.array([np.cos(angles), np.sin(angles)])
    return along


@lru_cache(maxsize=256)
def _practised_criterion(observer: GlobalMotionObserver, stimulus: Display) -> float:
    rng = generator(0, "practice")

    def speeds(trials: Trials) -> Floats:
        noise = rng.normal(0, observer.decision_noise, len(trials))
        return strengths(trials, observer.mean_velocity(trials))[:, 0] + noise

    return practised_criterion(stimulus, speeds, _PRACTICE_TRIALS)


@dataclass(frozen=True, kw_only=True)
class NearestNeighbour(GlobalMotionObserver):
    """The observer who matches each dot to the nearest in the next frame, and averages those steps.

    Examples
    --------
    >>> NearestNeighbour().velocity(np.array([[0.0, 0.0]]), np.array([[3.0, 0.0], [0.0, 1.0]])).tolist()
    [[0.0, 1.0]]
    """

    def velocity(self, first: Floats, second: Floats) -> Floats:
        """The step to the nearest dot."""
        from scipy.spatial import KDTree  # slow to import, and needed only here

        steps = np.full(first.shape, np.nan)
        for pair in np.ndindex(first.shape[:-2]):
            own = np.isfinite(first[pair]).all(axis=1)
            others = second[pair][np.isfinite(second[pair]).all(axis=1)]
            if len(others):
                steps[pair][own] = others[KDTree(others).query(first[pair][own])[1]] - first[pair][own]
        return steps
