"""The level at which an accuracy reaches a criterion: solved for, or found by simulated trials."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from idealobserver.behaviour.thresholds.observers.accuracy import Probe, Tally
from idealobserver.core.errors import InputError, NotMeasurableError
from idealobserver.core.options import option
from idealobserver.stats.intervals import Estimate, ratio_limits

# The search looks no closer to the lowest level than the range halved this many times.
_HALVINGS = 24
# An exact threshold is solved to this share of the bracket that holds it.
_EXACT_TOLERANCE = 1e-12
# Multiples of an exact threshold at which the accuracy is computed too, for the figure.
_FIGURE_MULTIPLES = (0.25, 0.5, 0.75, 1.25, 1.5)

# The fewest trials that are simulated at a level at once.
_FEWEST_TRIALS = 50
# Each step of the rough search takes one part in this many of the trials.
_ROUGH_PARTS = 40
# The highest level gets these multiples of such a part, until its accuracy is this many standard errors
# from the criterion.
_TRIES_AT_HIGHEST = (1, 3, 12)
_SURE = 2.5
# The rough search bisects the number of halvings. It starts at an eighth of the range, and never goes more
# than a few halvings below a level that passed.
_N_BISECTIONS = 9
_FIRST_HALVINGS = 3.0
_MOST_HALVINGS_PER_STEP = 4

# The shares of the trials that each round spends at the threshold, and at each flank.
# Flanks give the slope, but let the curve's bend bias the threshold, so they get few.
_ROUNDS = ((0.02, 0.02), (0.03, 0.02), (0.08, 0.02), (0.18, 0.02), (0.26, 0.01))
# Rounds that are run only until the estimate settles.
_SPARE_ROUNDS = ((0.1, 0.05),) * 6
# The flanks start at this share of the threshold's distance from the lowest level. They then move towards
# where the accuracy is this far from the criterion, by a factor in this range per round.
_FIRST_FLANK = 0.3
_FLANK_GAP = 0.09
_LEAST_GROWTH = 0.5
_MOST_GROWTH = 1.6
# In flanks from the estimate: the trials that give the slope, and those that give the accuracy there.
_SLOPE_REACH = 1.5
_CENTRE_REACH = 0.4
# The estimate has settled when it moves by under half a flank, on a slope of this many standard errors.
_SURE_SLOPE = 4
# Trials are placed by the responses so far, and the curve bends, which a straight line's variances leave
# out. Without this factor, 95% intervals cover 93 to 94% of simulated thresholds.
_VARIANCE_INFLATION = 1.12


class LevelRange(NamedTuple):
    """The levels among which a threshold is sought."""

    lowest: float
    highest: float

    def halved(self, times: float) -> float:
        """The top of the range, once that has been halved so many times towards the lowest level."""
        return float(self.lowest + (self.highest - self.lowest) * 2.0**-times)

    @property
    def floor(self) -> float:
        """The lowest level that is ever tried."""
        return self.halved(_HALVINGS)


def exact_threshold(probe: Probe, span: LevelRange, criterion: float) -> Estimate:
    """Double the level until the criterion is passed, and then close in on it."""
    from scipy.optimize import brentq  # slow to import, and needed only here

    def accuracy(level: float) -> float:
        found = probe.compute(level)
        if found is None:
            raise InputError(
                f"The accuracy is exact at some levels, but not at {level:g}. Use {option('exact', False)}."
            )
        return found

    if accuracy(span.floor) >= criterion:
        raise _outside("criterion already reached", accuracy(span.floor), span.floor)
    doublings = [span.halved(times) for times in range(_HALVINGS, -1, -1)]
    for below, above in pairwise(doublings):
        if accuracy(above) >= criterion:
            tolerance = _EXACT_TOLERANCE * (above - below)
            threshold = float(brentq(lambda level: accuracy(level) - criterion, below, above, xtol=tolerance))
            break
    else:
        raise _outside("criterion never reached", accuracy(doublings[-1]), doublings[-1])
    for multiple in _FIGURE_MULTIPLES:
        accuracy(min(span.lowest + multiple * (threshold - span.lowest), span.highest))
    return Estimate(threshold, threshold, threshold)


def simulated_threshold(probe: Probe, span: LevelRange, criterion: float, n_trials: int) -> Estimate:
    """Find the threshold roughly, then spend rounds of trials at the estimate and at a flank on each side."""
    rough_trials = max(n_trials // _ROUGH_PARTS, _FEWEST_TRIALS)
    _check_highest_passes(probe, span.highest, criterion, rough_trials)
    centre = _bisect(probe, span, criterion, rough_trials)
    flank = _FIRST_FLANK * (centre - span.lowest)
    gap = min(_FLANK_GAP, criterion / 2, (1 - criterion) / 2)

    for n_rounds, (centre_share, flank_share) in enumerate([*_ROUNDS, *_SPARE_ROUNDS], start=1):
        levels = np.clip([centre - flank, centre, centre + flank], span.floor, span.highest)
        shares = (flank_share, centre_share, flank_share)
        probe.run(levels.tolist(), [max(int(share * n_trials), _FEWEST_TRIALS) for share in shares])
        line = _local_line(probe.tally(), centre, flank, criterion)

        settled = line.slope > _SURE_SLOPE * line.slope_se and abs(line.step.value) < flank / 2
        if settled and n_rounds >= len(_ROUNDS):
            threshold = np.clip(line.level + np.array(line.step), span.lowest, span.highest)
            return Estimate(*threshold.tolist())
        if np.isnan(line.step.value):
            # No reliable slope yet: step as if the flanks were where they should be, and widen them.
            step = flank * np.clip(line.shortfall / gap, -1, 1)
            growth = _MOST_GROWTH
        else:
            step = np.clip(line.step.value, -2 * flank, 2 * flank)
            growth = np.clip(gap / (line.slope * flank), _LEAST_GROWTH, _MOST_GROWTH)
        halfway_down = (span.lowest + centre) / 2
        centre = float(np.clip(line.level + step, halfway_down, span.highest))
        flank *= growth
    raise NotMeasurableError(
        "no steady rise",
        "near the criterion, the accuracy is too flat for these trials, or jumps. Raise "
        f"{option('n_trials')}, or see the table `levels`",
    )


class _Line(NamedTuple):
    """The accuracy near the threshold, as a straight line.

    At ``level`` it is ``shortfall`` below the criterion, which it reaches ``step`` further on. That step has
    Fieller's interval, and is NaN unless the slope is reliably positive.
    """

    level: float
    shortfall: float
    slope: float
    slope_se: float
    step: Estimate


def _local_line(tally: Tally, centre: float, flank: float, criterion: float) -> _Line:
    """The flanks give the slope. Only the trials close to the threshold say where it lies."""
    levels, n_correct, n_trials = tally
    variance = criterion * (1 - criterion)  # of one trial at threshold

    near = np.abs(levels - centre) <= _SLOPE_REACH * flank
    offsets = (levels - np.average(levels[near], weights=n_trials[near])) * near
    sum_of_squares = n_trials @ offsets**2
    slope = n_correct @ offsets / sum_of_squares
    slope_variance = variance / sum_of_squares

    close = np.abs(levels - centre) <= _CENTRE_REACH * flank
    level = np.average(levels[close], weights=n_trials[close])
    shortfall = criterion - n_correct[close].sum() / n_trials[close].sum()
    shortfall_variance = variance / n_trials[close].sum()

    step, _, low, high = ratio_limits(
        above=np.array([[1.0, 0.0]]),
        below=np.array([0.0, 1.0]),
        estimates=np.array([shortfall, slope]),
        covariance=_VARIANCE_INFLATION * np.diag([shortfall_variance, slope_variance]),
    )[:, 0]
    return _Line(level, shortfall, slope, np.sqrt(slope_variance), Estimate(step, low, high))


def _check_highest_passes(probe: Probe, highest: float, criterion: float, size: int) -> None:
    n_correct = 0
    n_trials = 0
    for multiple in _TRIES_AT_HIGHEST:
        n_correct += probe.run([highest], [multiple * size])
        n_trials += multiple * size
        accuracy = n_correct / n_trials
        margin = _SURE * np.sqrt(criterion * (1 - criterion) / n_trials)
        if accuracy > criterion + margin:
            return
        if accuracy < criterion - margin:
            break
    raise _outside("criterion never reliably reached", accuracy, highest)


def _bisect(probe: Probe, span: LevelRange, criterion: float, size: int) -> float:
    """Find the threshold roughly, on a logarithmic scale of levels."""
    # The halvings of the range at which the observer last passed the criterion, and last failed it.
    passed = 0.0
    failed = float(_HALVINGS)
    halvings = _FIRST_HALVINGS
    for _ in range(_N_BISECTIONS):
        n_correct = probe.run([span.halved(halvings)], [size])
        if n_correct >= criterion * size:
            passed = halvings
        else:
            failed = halvings
        halvings = min((passed + failed) / 2, passed + _MOST_HALVINGS_PER_STEP)
    if failed == _HALVINGS:
        raise _outside("criterion already reached", n_correct / size, span.halved(passed))
    return span.halved((passed + failed) / 2)


def _outside(cause: str, accuracy: float, level: float) -> NotMeasurableError:
    return NotMeasurableError(
        cause, f"the accuracy, which is taken to rise with the level, is {accuracy:.3f} at {level:g}"
    )
