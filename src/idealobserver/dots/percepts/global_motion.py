"""Observers who judge dots by one mean velocity."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from idealobserver.core.arrays import Floats, Labels
from idealobserver.core.errors import InputError
from idealobserver.core.options import on_command_line, option
from idealobserver.core.seeds import generator
from idealobserver.core.trials import Trials
from idealobserver.dots.ideal.practice import practised_criterion
from idealobserver.dots.percepts.flow import direction_of, mean_over_steps
from idealobserver.dots.stimulus.display import Display
from idealobserver.dots.stimulus.trials import DotTrials, dot_trials
from idealobserver.stats.decisions import decide

# Fewer than the ideal observers take, since each trial costs a fit.
_PRACTICE_TRIALS = 400


@dataclass(frozen=True, kw_only=True)
class GlobalMotionObserver(ABC):
    """The decisions that follow from a velocity at each dot. `SlowSmooth` describes the settings."""

    criterion: float | None = None
    decision_noise: float = 0.0
    report_noise_deg: float = 0.0

    def __post_init__(self) -> None:
        settings = (self.criterion or 0, self.decision_noise, self.report_noise_deg)
        if not all(0 <= value < np.inf for value in settings):
            # On the command line `criterion` is another setting, and only the late noise can be given.
            names = "`criterion`, `decision_noise` and `report_noise_deg`"
            raise InputError(
                f"{option('decision_noise') if on_command_line() else names} must not be negative."
            )

    @abstractmethod
    def velocity(self, first: Floats, second: Floats) -> Floats:
        """The velocity at each dot of the first frame: (..., n_dots, 2)."""

    def mean_velocity(self, trials: Trials) -> Floats:
        """The mean over the dots and over every step: shape (n_trials, n_intervals, 2).

        For a rotation or an expansion, x is the mean of v·pattern(position), and y is 0.
        """
        shown = dot_trials(trials)
        return mean_over_steps(shown.along_pattern(self.velocity(*shown.steps)))

    def percepts(self, trials: Trials) -> Floats:
        """The vectors on which responses rest, shaped like `mean_velocity`, which by default they are."""
        return self.mean_velocity(trials)

    def respond(self, trials: Trials, *, seed: int = 0) -> Labels:
        """Give one response per trial, in the coding of the task's states."""
        return self.responses(trials, self.percepts(trials), seed)

    def responses(self, trials: Trials, velocity: Floats, seed: int) -> Labels:
        """The responses that follow from these `percepts`."""
        shown = dot_trials(trials)
        rng = generator(seed, "late noise")
        if shown.task == "report":
            return self._reports(direction_of(velocity[:, 0]), rng)
        support = strengths(shown, velocity)
        support += rng.normal(0, self.decision_noise, support.shape)
        if shown.task == "yes-no":
            criterion = self.criterion
            if criterion is None:
                criterion = _practised_criterion(self, shown.stimulus)
            support = np.column_stack([np.full(len(support), criterion), support])
        # Only the signs, so that speeds tie only if they are equal, however small they are.
        return decide(np.sign(support - support.max(axis=1, keepdims=True)), seed=seed)

    def _reports(self, seen_deg: Floats, rng: np.random.Generator) -> Floats:
        """The directions that were seen, or a guess where none was, with the noise of reporting them."""
        guesses = rng.uniform(0, 360, len(seen_deg))
        errors = rng.normal(0, self.report_noise_deg, len(seen_deg))
        reports: Floats = (np.where(np.isnan(seen_deg), guesses, seen_deg) + errors) % 360
        return reports


def strengths(trials: DotTrials, velocity: Floats) -> Floats:
    """The speed in each interval, or in a direction task the velocity along each alternative."""
    if trials.stimulus is None or trials.task != "direction":
        speeds: Floats = np.linalg.norm(velocity, axis=-1)
        return speeds
    angles = np.radians(trials.stimulus.directions)
    along: Floats = velocity[:, 0] @ np.array([np.cos(angles), np.sin(angles)])
    return along


@lru_cache(maxsize=256)
def _practised_criterion(observer: GlobalMotionObserver, stimulus: Display) -> float:
    rng = generator(0, "practice")

    def speeds(trials: DotTrials) -> Floats:
        noise = rng.normal(0, observer.decision_noise, len(trials))
        return strengths(trials, observer.percepts(trials))[:, 0] + noise

    return practised_criterion(stimulus, speeds, _PRACTICE_TRIALS)


@dataclass(frozen=True, kw_only=True)
class NearestNeighbour(GlobalMotionObserver):
    """The observer who matches each dot to the nearest in the next frame, and averages those steps.

    It has no prior about motion, and so is a baseline for `SlowSmooth`.

    Parameters
    ----------
    criterion : float, optional
        In a yes/no task, the speed above which it says yes, in degrees per step. By default it is set on
        practice trials.
    decision_noise : float
        The standard deviation of noise on the speed that each choice rests on, in degrees per step.
    report_noise_deg : float
        The standard deviation of the noise on a reported direction, in degrees.

    See Also
    --------
    SlowSmooth : An observer who prefers slow and smooth motion.

    Examples
    --------
    A dot at the origin is matched to the nearer of two dots, at (0, 1):

    >>> NearestNeighbour().velocity(np.array([[0.0, 0.0]]), np.array([[3.0, 0.0], [0.0, 1.0]])).tolist()
    [[0.0, 1.0]]
    """

    def velocity(self, first: Floats, second: Floats) -> Floats:
        """The step to the nearest dot."""
        from scipy.spatial import KDTree  # slow to import, and needed only here

        steps = np.full(first.shape, np.nan)
        for pair in np.ndindex(first.shape[:-2]):
            present = np.isfinite(first[pair]).all(axis=1)
            dots = first[pair][present]
            partners = second[pair][np.isfinite(second[pair]).all(axis=1)]
            if len(partners):
                _, nearest = KDTree(partners).query(dots)
                steps[pair][present] = partners[nearest] - dots
        return steps
