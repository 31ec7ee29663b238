"""The search for the slow-and-smooth parameters that best explain a person's responses.

A setting is a point (ln σ, ln λ, ln T, ξ/T) for a display 10° across, and is scaled to the real one.
"""

import numpy as np

from idealobserver.core.arrays import Bools, Floats
from idealobserver.core.parallel import Jobs, run_each
from idealobserver.dots.percepts.scoring import Scorer, model_evidence
from idealobserver.dots.percepts.slow_smooth import (
    LENGTH_POWERS,
    PARAMETERS,
    PRESET_SIZE,
    PRESETS,
    SlowSmooth,
)
from idealobserver.dots.stimulus.trials import DotTrials

_LOWEST = np.array([np.log(1.5), np.log(0.5), np.log(0.01), 0])
_HIGHEST = np.array([np.log(20), np.log(300), np.log(0.4), 7])
# The shares of the settings that close in on the best: for the training trials, and then for all. A further
# third is first spread over the whole range.
_TRAINING_SHARE = 0.45
_FINAL_SHARE = 0.2
# Each round draws this many settings, as widely as this many of the best so far lie.
_ROUND = 20
_N_BEST = 8
# Lest they collapse to a point, they also scatter by a share of the range, which shrinks each round.
_SCATTER = 0.04
_SHRINKAGE = 0.7
# Of many trials, these are enough to find where the best settings lie.
_PILOT_TRIALS = 400
# Fewer than the model's default, so that slow settings do not hold up the search.
_MOST_ITERATIONS = 1000


class Search:
    """Settings that were tried, with their evidence on every trial, which no response enters.

    Attributes
    ----------
    points : list of arrays
    evidence : list of arrays
        Each point's `model_evidence`. The methods name a setting by its index in both lists.
    """

    def __init__(self, trials: DotTrials, scorer: Scorer, rng: np.random.Generator, jobs: Jobs) -> None:
        self.trials = trials
        self.scorer = scorer
        self.rng = rng
        self.jobs = jobs
        extent = trials.extent
        self.scale = extent / PRESET_SIZE if extent else 1.0
        self.points: list[Floats] = []
        self.evidence: list[Floats] = []

    def train(self, training: Bools, n_settings: int) -> int:
        """Search the whole range, and give the best setting for these trials."""
        n_spread = n_settings // 3
        n_rounds = round(_TRAINING_SHARE * n_settings / _ROUND)
        if training.sum() < 2 * _PILOT_TRIALS:
            self._spread_out(n_spread)
            return self._close_in(training, n_rounds)[0]

        few = np.sort(self.rng.choice(np.flatnonzero(training), _PILOT_TRIALS, replace=False))
        scorer = Scorer(self.scorer.responses[few], self.scorer.continuous)
        pilot = Search(self.trials.take(few), scorer, self.rng, self.jobs)
        pilot._spread_out(n_spread)
        _, best_points = pilot._close_in(np.ones(_PILOT_TRIALS, dtype=bool), n_rounds - 1)
        self._try(best_points)
        return self._close_in(training, n_rounds=1)[0]

    def refine(self, n_settings: int) -> int:
        """Go on from there, and give the best setting for all the trials."""
        n_rounds = round(_FINAL_SHARE * n_settings / _ROUND)
        return self._close_in(np.ones(len(self.trials), dtype=bool), n_rounds)[0]

    def parameters(self, setting: int) -> dict[str, float]:
        """σ, λ, T and ξ for the real display, by name."""
        point = self.points[setting]
        sigma, stiffness, temperature = (np.exp(point[:3]) * self.scale ** LENGTH_POWERS[:3]).tolist()
        outlier_cost = temperature * float(point[3])
        return dict(zip(PARAMETERS, (sigma, stiffness, temperature, outlier_cost), strict=True))

    def model(self, setting: int) -> SlowSmooth:
        """The model as the search runs it."""
        return SlowSmooth(*self.parameters(setting).values(), max_iterations=_MOST_ITERATIONS)

    def at_ends(self, setting: int) -> list[str]:
        """Those of σ, λ and T that lie at an end of the range."""
        at_an_end = np.isclose(self.points[setting], _LOWEST) | np.isclose(self.points[setting], _HIGHEST)
        return [name for index, name in enumerate(PARAMETERS[:3]) if at_an_end[index]]

    def _spread_out(self, n_points: int) -> None:
        """Try the presets, and a Latin hypercube over the range."""
        presets = [
            [*np.log([sigma, stiffness, temperature]), outlier_cost / temperature]
            for sigma, stiffness, temperature, outlier_cost in (PRESETS["tracking"], PRESETS["human"])
        ]
        strata = self.rng.permuted(np.tile(np.arange(n_points), (len(PARAMETERS), 1)), axis=1).T
        cube = (strata + self.rng.random(strata.shape)) / n_points
        self._try(np.vstack([presets, _LOWEST + cube * (_HIGHEST - _LOWEST)]))

    def _close_in(self, fitted: Bools, n_rounds: int) -> tuple[int, Floats]:
        """Draw rounds of settings about the best so far. Gives the best setting, and the best few points."""
        scores = self._scores(self.evidence, fitted)
        for n_done in range(n_rounds):
            self._try(self._near(self._best_points(scores), n_done))
            scores += self._scores(self.evidence[len(scores) :], fitted)
        return int(np.argmax(scores)), self._best_points(scores)

    def _scores(self, evidence: list[Floats], fitted: Bools) -> list[float]:
        return [self.scorer.gains(each, fitted)[fitted].sum() for each in evidence]

    def _best_points(self, scores: list[float]) -> Floats:
        best_first = np.argsort(scores)[::-1]
        points: Floats = np.array(self.points)[best_first[:_N_BEST]]
        return points

    def _near(self, best_points: Floats, n_done: int) -> Floats:
        """One round's points about the first of these, spread as the others are about it."""
        centre = best_points[0]
        offsets = best_points[1:] - centre
        steps = self.rng.normal(size=(_ROUND, len(offsets))) @ offsets / np.sqrt(len(offsets))
        steps += self.rng.normal(size=steps.shape) * (_HIGHEST - _LOWEST) * _SCATTER * _SHRINKAGE**n_done
        points: Floats = np.clip(centre + steps, _LOWEST, _HIGHEST)
        return points

    def _try(self, points: Floats) -> None:
        n_tried = len(self.points)
        self.points += list(points)
        models = [self.model(setting) for setting in range(n_tried, len(self.points))]
        trials = self.trials  # so that a worker is sent these, and not the whole search
        self.evidence += run_each(
            lambda model: model_evidence(model, trials), models, jobs=self.jobs, description="Fitting"
        )
