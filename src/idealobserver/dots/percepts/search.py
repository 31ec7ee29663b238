"""The search for the slow-and-smooth parameters that best explain a person's responses.

A setting is a point (ln σ, ln λ, ln T, ξ/T) for a display 10° across, and is scaled to the real one. Settings
from the whole range first race on a few trials, and Gauss–Newton steps then improve the winner.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from idealobserver.core.arrays import Bools, Floats, Ints
from idealobserver.core.parallel import Jobs, run_each
from idealobserver.dots.percepts.em import Solver
from idealobserver.dots.percepts.evidence import evidence_of
from idealobserver.dots.percepts.rivals import display_scale
from idealobserver.dots.percepts.scoring import scorer_of
from idealobserver.dots.percepts.slow_smooth import LENGTH_POWERS, PARAMETERS, PRESETS, SlowSmooth
from idealobserver.dots.stimulus.trials import DotTrials
from idealobserver.stats.intervals import Estimate

# The range that is searched, and the index of each of a point's entries.
_LOWEST = np.array([np.log(1.5), np.log(0.1), np.log(0.005), 0])
_HIGHEST = np.array([np.log(20), np.log(300), np.log(0.4), 7])
_RANGE = _HIGHEST - _LOWEST
_SIGMA, _STIFFNESS, _TEMPERATURE, _COST = range(4)
# The variance of a uniform distribution over the range, in shares of it. Its inverse damps the steps.
_RANGE_VARIANCE = 1 / 12
# The share of the settings that enter the race. Gauss–Newton tries about as many as are left.
_RACING_SHARE = 0.64
# The trials of each heat, after which a third of the settings go on.
_HEAT_TRIALS = (24, 60, 150, 400)
_SURVIVING_SHARE = 1 / 3
# The first Gauss–Newton rounds only have to come near, and this many trials are enough for that.
_EARLY_ROUND_TRIALS = 200
_EARLY_ROUNDS = 2
_TRAINING_ROUNDS = 2
# A step of one standard error gains half a nat. After a smaller one, the peak is near enough.
_SETTLED_NATS = 0.5
_MOST_FINAL_ROUNDS = 5
# A choice tells less than a report, so those counts of trials are this many times as large.
_CHOICES_PER_REPORT = 2
# Differences span this many standard errors each way, within these shares of the range. Narrower ones would
# measure the likelihood's roughness, and not its shape.
_PROBE_ERRORS = 1.5
_PROBE_SHARES = (0.005, 0.12)
# In simulations, 1.96 standard errors held the truth only 93% of the time.
INTERVAL_ERRORS = 2.2
# With more than this share of the range's own variance, the range sets an interval as much as the data do.
_UNDETERMINED_SHARE = 0.25
# Fewer than the model's default, so that slow settings do not hold up the search.
_MOST_ITERATIONS = 300


@dataclass(frozen=True)
class _RoughModel(SlowSmooth):
    """The model as the search runs it."""

    def solver(self) -> Solver:
        return replace(super().solver(), rough=True)


@dataclass(eq=False)
class _Setting:
    """A point, and its evidence on those trials on which it has been run."""

    point: Floats
    evidence: Floats
    is_run: Bools


class _Probes(NamedTuple):
    """A setting, and one to each side of it along each of four axes."""

    centre: _Setting
    above: list[_Setting]
    below: list[_Setting]


class Search:
    """A search that holds its best setting so far, and that setting's covariance in shares of the range."""

    def __init__(self, trials: DotTrials, jobs: Jobs) -> None:
        self.trials = trials
        self.jobs = jobs
        self.scorer = scorer_of(trials)
        self.scale = display_scale(trials)
        self.best = self._setting((_LOWEST + _HIGHEST) / 2)
        self.covariance: Floats = _RANGE_VARIANCE * np.eye(len(PARAMETERS))
        self.probes = self._probes()

    def train(self, training: Ints, n_settings: int, rng: np.random.Generator) -> None:
        """Search the whole range on these trials, which are in random order."""
        settings = [self._setting(point) for point in _spread(round(_RACING_SHARE * n_settings), rng)]
        multiple = 1 if self.trials.task == "report" else _CHOICES_PER_REPORT
        for n_trials in _HEAT_TRIALS:
            rows = training[: multiple * n_trials]
            ranks = self.scorer.take(rows).ranks(self._evidence(settings, rows))
            n_survivors = int(np.ceil(_SURVIVING_SHARE * len(settings)))
            settings = [settings[index] for index in np.argsort(-ranks, kind="stable")[:n_survivors]]
        self.best = settings[0]
        early = training[: multiple * _EARLY_ROUND_TRIALS]
        for rows in [early] * _EARLY_ROUNDS + [training] * _TRAINING_ROUNDS:
            self.probes = self._probes()
            self._improve(rows)

    def refine(self) -> None:
        """Go on with all the trials: from the last probes, which are mostly run, and then from new ones.

        It stops when a round gains little. Intervals about a point short of the peak would miss too often.
        """
        rows = np.arange(len(self.trials))
        self._improve(rows)
        for _ in range(_MOST_FINAL_ROUNDS):
            self.probes = self._probes()
            if self._improve(rows) < _SETTLED_NATS:
                break

    def evidence(self) -> Floats:
        """The best setting's evidence on every trial."""
        evidence: Floats = self._evidence([self.best], np.arange(len(self.trials)))[0]
        return evidence

    def parameters(self) -> dict[str, float]:
        """The best σ, λ, T and ξ for the real display, by name."""
        return dict(zip(PARAMETERS, self._values(self.best.point), strict=True))

    def at_ends(self) -> list[str]:
        """Those of σ, λ and T that lie at an end of the range."""
        return [PARAMETERS[index] for index in np.flatnonzero(self._is_at_end()[:_COST])]

    def estimates(self) -> dict[str, Estimate]:
        """Each parameter with its confidence interval, which is NaN where the responses do not bound it."""
        values = self._values(self.best.point)
        covariance = self.covariance * np.outer(_RANGE, _RANGE)
        factors = np.exp(INTERVAL_ERRORS * np.sqrt(np.diag(covariance)))
        limits = np.column_stack([values / factors, values * factors])
        # ξ is T times the point's last entry, and so varies with both.
        slopes = np.zeros(len(PARAMETERS))
        slopes[_TEMPERATURE] = values[_COST]
        slopes[_COST] = values[_TEMPERATURE]
        margin = INTERVAL_ERRORS * np.sqrt(slopes @ covariance @ slopes)
        limits[_COST] = max(values[_COST] - margin, 0), values[_COST] + margin

        unbounded = self._is_at_end() | (np.diag(self.covariance) > _UNDETERMINED_SHARE * _RANGE_VARIANCE)
        unbounded[_COST] |= unbounded[_TEMPERATURE]
        limits[unbounded] = np.nan
        return {name: Estimate(values[index], *limits[index]) for index, name in enumerate(PARAMETERS)}

    def _is_at_end(self) -> Bools:
        at_bottom = np.isclose(self.best.point, _LOWEST)
        at_bottom[_COST] = False  # the model itself ends at ξ = 0
        at_end: Bools = at_bottom | np.isclose(self.best.point, _HIGHEST)
        return at_end

    def _probes(self) -> _Probes:
        """Settings about the best one, along the covariance's axes."""
        variances, axes = np.linalg.eigh(self.covariance)
        shares = np.clip(_PROBE_ERRORS * np.sqrt(variances), *_PROBE_SHARES)
        offsets = (axes * shares).T * _RANGE  # (probe, parameter)
        above = [self._setting(self.best.point + offset) for offset in offsets]
        below = [self._setting(self.best.point - offset) for offset in offsets]
        return _Probes(self.best, above, below)

    def _improve(self, rows: Ints) -> float:
        """Take a Gauss–Newton step from the probes, and keep the best setting. Returns the gain in nats."""
        centre, above, below = self.probes
        probed = [centre, *above, *below]
        evidence = self._evidence(probed, rows)
        scorer = self.scorer.take(rows)
        along_probes = scorer.quadratic(evidence[0], *np.split(evidence[1:], 2))

        # The probes' true spans, which the range's ends may have cut, lead back to shares of the range.
        spans = np.array([(up.point - down.point) / 2 for up, down in zip(above, below, strict=True)])
        to_shares = np.linalg.pinv(spans / _RANGE)
        information = to_shares @ along_probes.information @ to_shares.T
        self.covariance = np.linalg.inv(information + np.eye(len(PARAMETERS)) / _RANGE_VARIANCE)
        step = self.covariance @ to_shares @ along_probes.gradient
        tried = [self.best, *probed, self._setting(centre.point + step * _RANGE)]
        ranks = scorer.ranks(self._evidence(tried, rows), noise_of=evidence[0])
        self.best = tried[ranks.argmax()]
        return float(ranks.max() - ranks[0])

    def _setting(self, point: Floats) -> _Setting:
        n_trials = len(self.trials)
        return _Setting(np.clip(point, _LOWEST, _HIGHEST), np.zeros(n_trials), np.zeros(n_trials, dtype=bool))

    def _values(self, point: Floats) -> list[float]:
        """A point's σ, λ, T and ξ for the real display."""
        sigma, stiffness, temperature = (np.exp(point[:_COST]) * self.scale ** LENGTH_POWERS[:_COST]).tolist()
        return [sigma, stiffness, temperature, temperature * float(point[_COST])]

    def _evidence(self, settings: list[_Setting], rows: Ints) -> Floats:
        """The settings' evidence on these trials, (n_settings, n_rows). No trial is run twice."""
        waiting = [setting for setting in dict.fromkeys(settings) if not setting.is_run[rows].all()]
        tasks = [(self._values(setting.point), rows[~setting.is_run[rows]]) for setting in waiting]
        trials = self.trials  # so that a worker is sent these, and not the whole search
        found = run_each(lambda task: _run(trials, *task), tasks, jobs=self.jobs, description="Fitting")
        for setting, (_, new_rows), evidence in zip(waiting, tasks, found, strict=True):
            setting.evidence[new_rows] = evidence
            setting.is_run[new_rows] = True
        return np.array([setting.evidence[rows] for setting in settings])


def _run(trials: DotTrials, values: list[float], rows: Ints) -> Floats:
    shown = trials.take(rows)
    return evidence_of(shown, _RoughModel(*values, max_iterations=_MOST_ITERATIONS).mean_velocity(shown))


def _spread(n_points: int, rng: np.random.Generator) -> Floats:
    """The presets' parameters, and a Latin hypercube over the range."""
    presets = [
        [*np.log([sigma, stiffness, temperature]), outlier_cost / temperature]
        for sigma, stiffness, temperature, outlier_cost in PRESETS.values()
    ]
    n_drawn = n_points - len(presets)
    strata = rng.permuted(np.tile(np.arange(n_drawn), (len(PARAMETERS), 1)), axis=1).T
    cube = (strata + rng.random(strata.shape)) / n_drawn
    return np.vstack([presets, _LOWEST + cube * _RANGE])
