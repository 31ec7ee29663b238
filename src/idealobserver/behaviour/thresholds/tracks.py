"""The order of a curve's trials: how they hang together, and whether the levels followed the responses."""

from typing import NamedTuple

import numpy as np

from idealobserver.behaviour.thresholds.reading import Rows
from idealobserver.core.arrays import Bools, Floats, Ints, sums_by
from idealobserver.core.trials import Trials
from idealobserver.io.long_files import ROWS
from idealobserver.model.goodness import equal_bins
from idealobserver.stats.dependence import TrialOrder

# A track turns at least this often each way.
_FEWEST_STEPS = 2
# Under an up-down rule this share of the steps obeys it, and the level moves on this share of the trials.
_OBEYING = 0.9
_MOVING = 0.2
# Under any other, an outcome turns the next step: by this much of the range from −1 (down) to 1 (up), and by
# this many standard errors, which levels in random order reach once in a thousand times.
_LEAST_TURN = 0.5
_TURN_Z = 3.2
# Steps are compared within bins of the level: at most this many, of at least about this many trials.
_MOST_BINS = 30
_BIN_SIZE = 8
# Fewer trials than this say next to nothing of a cell's own share.
_BLOCK_SIZE = 5


class Course(NamedTuple):
    """Trials in the order of their rows. ``blocks`` may be interleaved tracks."""

    levels: Floats
    success: Bools
    blocks: Ints | None
    rows: Rows

    @staticmethod
    def of(trials: Trials, which: Ints | slice = slice(None)) -> "Course":
        """From trials with a context, whose one feature is the level and whose response is 1 or 0."""
        assert trials.context is not None and trials.response is not None
        blocks = trials.context.blocks
        return Course(
            trials.features[which, 0],
            trials.response[which] == 1,
            None if blocks is None else blocks[which],
            trials.source.get(ROWS, "trials"),
        )

    def counts(self) -> tuple[Floats, Floats, Floats]:
        """The distinct levels, with the successes and the trials at each."""
        levels, codes = np.unique(self.levels, return_inverse=True)
        successes, sizes = sums_by(codes, 1.0 * self.success, np.ones(len(codes)))
        return levels, successes, sizes

    def order(self) -> TrialOrder:
        """Neighbours at one level are one unit."""
        if self.rows == "frequencies":  # rows that each hold one outcome cannot be in order of time
            return TrialOrder()
        return TrialOrder.of(self.success, alike=self.levels, blocks=self.blocks)

    def is_adaptive(self, *, log: bool) -> bool:
        """Whether the level tends to fall after a success and to rise after a failure, within blocks."""
        if self.rows != "trials":
            return False
        # Catch trials are no part of a track.
        kept = np.flatnonzero(self.levels > 0) if log else np.arange(len(self.levels))
        tracks = np.zeros(len(self.levels)) if self.blocks is None else self.blocks
        kept = kept[np.argsort(tracks[kept], kind="stable")]
        ranks = np.unique(self.levels[kept], return_inverse=True)[1]
        steps = np.diff(ranks)
        # A leap from one end of the range to the other begins a new track, or a new sorted session.
        within = (np.diff(tracks[kept]) == 0) & (np.abs(steps) < ranks.max(initial=0))
        steps = steps[within]
        if min((steps > 0).sum(), (steps < 0).sum()) < _FEWEST_STEPS:
            return False
        ranks = ranks[:-1][within]
        success = self.success[kept][:-1][within]
        return _obeys_rule(ranks, steps, success) or _outcomes_turn(ranks, np.sign(steps), success)


def are_blocks(sizes: Ints) -> bool:
    """Whether most trials are in cells of several, as they are not in a staircase."""
    return bool(sizes[sizes >= _BLOCK_SIZE].sum() > sizes.sum() / 2)


def _obeys_rule(ranks: Ints, steps: Ints, success: Bools) -> bool:
    """In random order too, a steep curve's successes are at high levels and so come before falls.

    But the mean squared step is then twice the levels' variance, and on a track it is less than once.
    """
    moved = steps != 0
    obeying = ((steps < 0) == success)[moved]
    return bool(obeying.mean() >= _OBEYING and moved.mean() >= _MOVING and (steps**2).mean() < ranks.var())


def _outcomes_turn(ranks: Ints, directions: Ints, success: Bools) -> bool:
    """Regress the step's direction on the outcome, at equal levels. This also finds Bayesian placement."""
    n_bins = int(np.clip(len(ranks) // _BIN_SIZE, 1, _MOST_BINS))
    bins = np.unique(equal_bins(1.0 * ranks, np.ones(len(ranks)), n_bins), return_inverse=True)[1]
    level, direction, failure = (
        values - (np.bincount(bins, values) / np.bincount(bins))[bins]
        for values in (ranks, directions, 1.0 * ~success)
    )
    if level.any():
        direction -= level * (level @ direction) / (level @ level)
        failure -= level * (level @ failure) / (level @ level)
    df = len(ranks) - bins.max() - 3
    spread = failure @ failure
    if df < 1 or spread < 1 / 2:  # less than one pair of trials at a level with unlike outcomes
        return False
    turn = failure @ direction / spread
    residuals = direction - turn * failure
    return bool(turn >= max(_LEAST_TURN, _TURN_Z * np.sqrt(residuals @ residuals / (df * spread))))
