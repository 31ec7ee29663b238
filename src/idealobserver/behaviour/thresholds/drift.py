"""The threshold over time, and the slope where the trials can follow it."""

from dataclasses import replace

import numpy as np

from idealobserver.behaviour.drift import Paths, attempted, measure_drift
from idealobserver.behaviour.thresholds.curves import Slope
from idealobserver.behaviour.thresholds.fitting import CurveFit
from idealobserver.core.findings import Findings
from idealobserver.core.status import Reason
from idealobserver.model.drift import Walk, random_walk
from idealobserver.model.terms import Bias
from idealobserver.stats.dependence import runs
from idealobserver.stats.intervals import Z95

# The threshold is a ratio with the slope below. That is near normal if the slope is this many SDs above zero.
_SURE_SLOPE = 3
# Rows that were sorted by level turn from rising to falling less often than this.
_FEWEST_TURNS = 4
_SORTED = Reason("rows not in order of time", "they seem to be sorted by level")


def measure_curve_drift(fit: CurveFit | Reason, criterion: float | None) -> Findings:
    """Let the intercept at the steady threshold walk, so that a change of slope alone does not move that."""
    if isinstance(fit, Reason):
        return measure_drift(fit)
    steps = np.diff(fit.course.levels)
    if runs(steps[steps != 0] > 0)[-1] < _FEWEST_TURNS:
        return measure_drift(_SORTED)
    origin = float(fit.positions(fit.on_axis(criterion)[fit.model.index(Bias.name)]))
    steady = fit.of_trials(origin)
    blocks = fit.course.blocks

    walk: Walk | Reason | None = None
    if not (fit.adaptive or fit.too_steep or Slope.name in fit.held):
        walk = attempted(lambda: random_walk(steady, [Bias.name, Slope.name], blocks=blocks))
    if not (isinstance(walk, Walk) and _follows_slope(walk)):
        with_slope = walk
        walk = attempted(lambda: random_walk(steady, [Bias.name], blocks=blocks))
        if isinstance(walk, Walk) and isinstance(with_slope, Walk):
            # A slope that starts near zero, as a learner's does, has no path but still counts in the test.
            walk = replace(walk, statistic=with_slope.statistic, steps=with_slope.steps)
    return measure_drift(walk, lambda found: _paths(found, fit, origin))


def _follows_slope(walk: Walk) -> bool:
    """Whether the slope walked too, and stayed well above zero throughout."""
    if len(walk.names) != 2:
        return False
    slope_sd = np.sqrt(walk.covariances[:, 1, 1])
    return bool((walk.means[:, 1] > _SURE_SLOPE * slope_sd).all())


def _paths(walk: Walk, fit: CurveFit, origin: float) -> Paths:
    """The threshold's band is by the delta method."""
    covariances = np.zeros((len(walk.means), 2, 2))  # of the intercept and the slope
    n_walking = len(walk.names)
    slope_walks = n_walking == 2
    covariances[:, :n_walking, :n_walking] = walk.covariances
    if slope_walks:
        slope = walk.means[:, 1]
    else:
        slope, covariances[:, 1:, 1:] = walk.steady(Slope.name)
    shift = (walk.fit.estimate(Bias.name) - walk.means[:, 0]) / slope
    gradient = np.array([np.ones_like(shift), shift]) / slope
    error = np.sqrt(np.einsum("it,tij,jt->t", gradient, covariances, gradient))

    band = Z95 * np.array([[0], [-1], [1]])
    paths = {"threshold": fit.curve.off_axis(fit.centre + fit.half_range * (origin + shift + band * error))}
    if slope_walks:
        paths["slope"] = (slope + band * np.sqrt(covariances[:, 1, 1])) / fit.half_range
    return paths
