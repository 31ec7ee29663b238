"""Simpler observers than slow and smooth, each at the setting that best explains the training trials."""

from collections.abc import Mapping
from itertools import product
from typing import NamedTuple

import numpy as np

from idealobserver.core.arrays import Floats, Ints
from idealobserver.core.errors import NotMeasurableError
from idealobserver.core.parallel import Jobs
from idealobserver.core.status import Reason
from idealobserver.dots.percepts import pair_sums
from idealobserver.dots.percepts.evidence import evidence_of, ideal_evidence
from idealobserver.dots.percepts.pair_sums import EVERYWHERE, Window
from idealobserver.dots.percepts.scoring import scorer_of
from idealobserver.dots.percepts.slow_smooth import PRESET_SIZE
from idealobserver.dots.stimulus.trials import DotTrials

# The settings for a display 10° across. Lengths run from under a usual step to most of the rings' reach.
_FILTER_LENGTHS = np.geomspace(0.2, 3, 32)
_RADII = np.geomspace(0.1, 2, 48)
_STEEPNESSES = (1, 2, 4, 64)  # from an exponential to a sharp edge
_POWERS = (0, 1)  # unit vectors, or the steps themselves
# The coldest, without outliers, is the match of each dot to its very nearest neighbour.
_TEMPERATURES = np.geomspace(1, 0.001, 10)
_OUTLIER_COSTS = np.array([0, 1.5, 3, 6, 12, 30, np.inf])  # ξ/T
# A stiff slow-and-smooth model is nearly the nearest-neighbour rival, and would beat a coarse grid on that
# rival's own responses. So the grid is refined about its best, over these spans of ln T and ln(1 + ξ/T).
_REFINEMENTS = (0.6, 0.2, 0.07)
_REFINED_STEPS = np.linspace(1, -1, 5)
# People favour the middle of the display, and so does a smooth field, since dots there have more neighbours.
# A rival without such a window would lose to slow and smooth on a person who has no prior. These are the
# windows' standard deviations: from one that barely dims the rim to one that hardly sees it.
_WINDOW_SDS = (6, 4, 3, 2.2, 1.5)
# This many trials choose a setting well enough, and bound the memory.
_MOST_TRAINING_TRIALS = 3000


class Tuned(NamedTuple):
    """A model's evidence on every trial, and its setting in words."""

    evidence: Floats
    setting: str


def tuned_rivals(trials: DotTrials, training: Ints, jobs: Jobs) -> dict[str, Tuned | Reason]:
    """Each rival, simplest first, or why it cannot be run. ``training`` indexes trials in random order."""
    tuner = _Tuner(trials, training[:_MOST_TRAINING_TRIALS], jobs)
    pair_sum, window = tuner.pair_sum()
    return {
        "ideal": tuner.ideal(),
        "motion_energy": tuner.motion_energy(window),
        "pair_sum": pair_sum,
        "nearest_neighbour": tuner.nearest_neighbour(),
    }


def display_scale(trials: DotTrials) -> float:
    """The display's size over that for which settings are given."""
    return (trials.extent or PRESET_SIZE) / PRESET_SIZE


class _Tuner:
    """Chooses each rival's setting on the ``training`` trials, and gives its evidence on all trials."""

    def __init__(self, trials: DotTrials, training: Ints, jobs: Jobs) -> None:
        self.trials = trials
        self.training = training
        self.scorer = scorer_of(trials).take(training)
        self.scale = display_scale(trials)
        self.jobs = jobs
        self.single_steps = {pair_sums.step_lag(trials): 1.0}
        x, y = np.moveaxis(trials.positions, -1, 0)
        middle_x, middle_y = (float(np.nanmin(each) + np.nanmax(each)) / 2 for each in (x, y))
        self.windows = [EVERYWHERE, *(Window(middle_x, middle_y, sd * self.scale) for sd in _WINDOW_SDS)]

    def ideal(self) -> Tuned | Reason:
        try:
            settings = ideal_evidence(self.trials)
        except NotMeasurableError as error:
            return error.reason
        candidates = [Tuned(evidence, setting) for setting, evidence in settings.items()]
        return candidates[self._best(candidates)]

    def motion_energy(self, window: Window) -> Tuned:
        """In a movie the filters see every lag. Single steps are tried too, as they need no frame rate.

        Every lag is costly, so only the given window is tried, and none.
        """
        filters = {f"a = {a * self.scale:.3g}°": pair_sums.energy_weights(a) for a in _FILTER_LENGTHS}
        n_frames = self.trials.positions.shape[2]
        tries = [(self.single_steps, filters)]
        if n_frames > 2 and self.trials.stimulus is not None:
            stepwise = {f"{setting}, single steps": weights for setting, weights in filters.items()}
            lags = pair_sums.energy_lags(self.trials.stimulus.frame_rate, n_frames)
            tries = [(lags, filters), (self.single_steps, stepwise)]
        windows = dict.fromkeys([EVERYWHERE, window])
        candidates = [
            self._best_weights(lags, weights, each) for each, (lags, weights) in product(windows, tries)
        ]
        return candidates[self._best(candidates)]

    def pair_sum(self) -> tuple[Tuned, Window]:
        weights = {
            f"R = {radius * self.scale:.3g}°, p = {p}, q = {q}": pair_sums.pair_weights(radius, p, q)
            for radius, p, q in product(_RADII, _STEEPNESSES, _POWERS)
        }
        candidates = [self._best_weights(self.single_steps, weights, window) for window in self.windows]
        best = self._best(candidates)
        return candidates[best], self.windows[best]

    def nearest_neighbour(self) -> Tuned:
        training = self.trials.take(self.training)

        def best_of(temperatures: Floats, costs: Floats, window: Window) -> tuple[float, float]:
            percepts = pair_sums.nearest_steps(training, temperatures, costs, self.jobs, window)
            ranks = self.scorer.ranks(evidence_of(training, percepts).reshape(-1, len(training)))
            row, column = np.unravel_index(ranks.argmax(), percepts.shape[:2])
            return temperatures[row], costs[column]

        temperature, cost = best_of(_TEMPERATURES * self.scale**2, _OUTLIER_COSTS, EVERYWHERE)
        in_each_window = [self._nearest(temperature, cost, each) for each in self.windows]
        window = self.windows[self._best(in_each_window)]
        for span in _REFINEMENTS:
            factors = np.exp(span * _REFINED_STEPS)
            costs = np.unique(np.maximum((1 + cost) * factors - 1, 0))
            temperature, cost = best_of(temperature * factors, costs, window)
        return self._nearest(temperature, cost, window)

    def _nearest(self, temperature: float, cost: float, window: Window) -> Tuned:
        percepts = pair_sums.nearest_steps(
            self.trials, np.array([temperature]), np.array([cost]), self.jobs, window
        )
        outliers = f"ξ = {cost * temperature:.3g}" if np.isfinite(cost) else "no outliers"
        setting = f"T = {temperature:.3g}, {outliers}{_window_text(window)}"
        return Tuned(evidence_of(self.trials, percepts[0, 0]), setting)

    def _best_weights(
        self, lags: Mapping[int, float], weights: Mapping[str, Floats], window: Window
    ) -> Tuned:
        rings = pair_sums.ring_sums(self.trials, lags, pair_sums.RING_WIDTH * self.scale, self.jobs, window)
        percepts = np.tensordot(np.array(list(weights.values())), rings[self.training], axes=(1, -1))
        ranks = self.scorer.ranks(evidence_of(self.trials, percepts))
        setting = list(weights)[ranks.argmax()]
        return Tuned(evidence_of(self.trials, rings @ weights[setting]), setting + _window_text(window))

    def _best(self, candidates: list[Tuned]) -> int:
        """The index of the candidate that best explains the training trials."""
        evidence = np.array([each.evidence[self.training] for each in candidates])
        return int(self.scorer.ranks(evidence).argmax())


def _window_text(window: Window) -> str:
    return "" if window == EVERYWHERE else f", in a window of {window.sd:.3g}°"
