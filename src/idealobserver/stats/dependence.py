"""One rule for confidence intervals and tests where trials are not independent.

People drift and repeat themselves, and a stimulus that is shown again brings back whatever in it the model
lacks. Both show in each trial's *influence* on an estimate, its score times the covariance: influences then
add up over neighbouring trials, or over the passes of a stimulus, to more than independent ones would. The
*design effect* is the factor by which the estimate's variance exceeds the model's.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.special import chdtri, fdtrc, stdtr, stdtrit

from idealobserver.core.arrays import Floats, Ints, Labels, blocks
from idealobserver.stats.design import TINY
from idealobserver.stats.intervals import Z95

# Few long batches hold slow drift within them. Many short ones detect quick dependence more surely.
_N_BATCHES = 10
_N_SHORT_BATCHES = 40
# Whole blocks serve as the batches only if they make at least this many.
_FEWEST_BLOCKS = 5
# With fewer, a short batch would hold under two units.
_FEWEST_UNITS = 80
# Rows that were sorted by their outcome, within one or two states, step against that order fewer times than
# this.
_FEWEST_TURNS = 2
# An estimate that rests on so few batches gets no variance from them.
_FEWEST_DF = 3
# Among many estimates a few seem dependent by chance, but only one in 700 with a design effect above this.
_BEYOND_CHANCE = 3
# For a known variance: Student's and Fisher's distributions are then the normal and χ² to six digits.
_KNOWN = 1e7
# Bounds the memory of the influences that are held at once: 16 MB.
_CELLS_AT_ONCE = 2**21


@dataclass(frozen=True)
class TrialOrder:
    """How trials hang together. Each array numbers the trials' groups from 0.

    Attributes
    ----------
    stimuli : int array or None
        None unless stimuli were repeated.
    units, batches, short_batches : int array or None
        Runs of consecutive trials. A unit holds neighbours that may have been put together by sorting. All
        three are None where the order of the rows cannot be that of time, or says too little.
    conditions : int array or None
        Sets of trials that have parameters of their own, so that influences sum to zero within each.
    """

    stimuli: Ints | None = None
    units: Ints | None = None
    batches: Ints | None = None
    short_batches: Ints | None = None
    conditions: Ints | None = None

    @staticmethod
    def of(
        outcomes: Labels, *, alike: Labels, stimuli: Ints | None = None, blocks: Ints | None = None
    ) -> "TrialOrder":
        """The order of trials with these outcomes.

        Parameters
        ----------
        outcomes : array, shape (n_trials,)
        alike : array, shape (n_trials,)
            Equal for rows of one stimulus, level or count. Neighbours that are alike make one unit.
        stimuli : int array, optional
        blocks : int array, optional
            Batches are made of whole blocks, if those are many and follow one another.
        """
        if not len(outcomes):
            return TrialOrder()
        units = runs(alike)
        if units[-1] + 1 < _FEWEST_UNITS or seem_sorted(outcomes):
            return TrialOrder(stimuli)
        batches = _batches(units, _N_BATCHES)
        if blocks is not None and are_consecutive(blocks):
            of_blocks = _batches(runs(blocks), _N_BATCHES)
            if of_blocks[-1] + 1 >= _FEWEST_BLOCKS:
                batches = of_blocks
        return TrialOrder(stimuli, units, batches, _batches(units, _N_SHORT_BATCHES))

    def with_conditions(self, conditions: Sequence[Ints]) -> "TrialOrder":
        """The same order, with the positions of each condition's trials."""
        if self.units is None:
            return self
        codes = np.zeros_like(self.units)
        for code, own in enumerate(conditions):
            codes[own] = code
        return replace(self, conditions=codes)

    def n_stimuli(self, n_trials: int) -> int:
        """The number of different stimuli among these trials."""
        return n_trials if self.stimuli is None else int(self.stimuli.max()) + 1

    def clusters(self, inflation: "Inflation") -> Ints | None:
        """What a bootstrap of these estimates must keep together: the batches, the stimuli, or nothing."""
        serial = inflation.serial
        beyond_chance = serial.mean() > 0.5 or (inflation.design_effect[serial] > _BEYOND_CHANCE).any()
        return self.batches if beyond_chance else self.stimuli


class Inflation(NamedTuple):
    """Each estimate's design effect, and the degrees of freedom of its variance."""

    design_effect: Floats
    df: Floats

    @staticmethod
    def none(n_estimates: int) -> "Inflation":
        """No inflation, as for independent trials."""
        return Inflation(np.ones(n_estimates), np.full(n_estimates, _KNOWN))

    def of(self, estimates: Any) -> "Inflation":
        """The inflation of some of the estimates."""
        return Inflation(self.design_effect[estimates], self.df[estimates])

    def at_least(self, other: "Inflation") -> "Inflation":
        """For each estimate, whichever of the two gives the wider interval."""
        wider = other.radius > self.radius
        design_effect = np.where(wider, other.design_effect, self.design_effect)
        return Inflation(design_effect, np.where(wider, other.df, self.df))

    @property
    def serial(self) -> Any:
        """Which estimates showed serial dependence."""
        return self.df < _KNOWN

    @property
    def radius(self) -> Floats:
        """The half width of a 95% interval, in the model's own standard errors."""
        quantile = np.where(self.serial, stdtrit(self.df, 0.975), Z95)
        radius: Floats = quantile * np.sqrt(self.design_effect)
        return radius

    def widened(self, covariance: Floats) -> Floats:
        """The estimates' covariance, scaled so that normal 95% intervals have their `radius`."""
        factors = self.radius / Z95
        return covariance * np.outer(factors, factors)

    def p(self, z: Floats) -> Floats:
        """The two-sided p-value of each estimate, from its distance in the model's own standard errors."""
        p: Floats = 2 * stdtr(self.df, -np.abs(z) / np.sqrt(self.design_effect))
        return p

    def ratio_test(self, chi2: float, df: int) -> tuple[float, float]:
        """A likelihood ratio about these estimates, over their mean design effect, and its p-value by F."""
        statistic = max(chi2, 0) / float(self.design_effect.mean())
        # Satterthwaite's degrees of freedom for that mean.
        denominator_df = self.design_effect.sum() ** 2 / (self.design_effect**2 / self.df).sum()
        # Where some design effects outweigh the others, the ratio rests on fewer (Rao and Scott, 1981).
        numerator_df = df * self.design_effect.mean() ** 2 / (self.design_effect**2).mean()
        return statistic, float(fdtrc(numerator_df, denominator_df, statistic / df))


def inflation(
    influence: Floats,
    order: TrialOrder,
    *,
    gradients: Floats | None = None,
    variances: Floats | None = None,
    found: bool = False,
) -> Inflation:
    """Each estimate's design effect. Where batches show no serial dependence, only repeated stimuli count.

    Parameters
    ----------
    influence : array, shape (n_estimates, n_trials)
        Without ``variances``, it need be right only up to a factor.
    order : TrialOrder
    gradients : array, optional
        Then the estimates' influences are ``gradients @ influence``, which is never held whole.
    variances : array, shape (n_estimates,), optional
        The model's own.
    found : bool
        Whether a more sensitive estimate has shown dependence already.
    """
    result = Inflation.none(len(influence if gradients is None else gradients))
    for some in blocks(len(result.df), _CELLS_AT_ONCE // max(influence.shape[1], 1)):
        own = influence[some] if gradients is None else gradients[some] @ influence
        expected = None if variances is None else variances[some]
        result.design_effect[some], result.df[some] = _by_the_rule(own, order, expected, found=found)
    return result


def _by_the_rule(influence: Floats, order: TrialOrder, variances: Floats | None, *, found: bool) -> Inflation:
    influence = influence - influence.mean(axis=1, keepdims=True)
    total = np.einsum("en,en->e", influence, influence)
    total[total == 0] = np.inf  # a fixed parameter

    def share(groups: Ints) -> Floats:
        """The variance that these groups' sums show, over that of independent trials."""
        sums = np.array([np.bincount(groups, row) for row in influence])
        ratio: Floats = (sums**2).sum(axis=1) / total
        return ratio

    plain = Inflation.none(len(influence))
    if order.stimuli is not None:
        of_stimuli = share(order.stimuli)
        plain = Inflation(np.maximum(of_stimuli, 1), plain.df)
    if order.units is None or order.batches is None or order.short_batches is None:
        return plain

    between = partial(_between_batches, influence, order.units, order.conditions)
    long, long_df, long_found = between(order.batches)
    short, short_df, short_found = between(order.short_batches)
    variance, df = long, long_df
    # A condition that fills only a part of the session has too few of the long batches.
    if ((df < _FEWEST_DF) & np.isfinite(total)).any():
        for finer in (between(order.short_batches // 2)[:2], (short, short_df)):
            variance, df = np.where(df < _FEWEST_DF, finer, (variance, df))
    design_effect = variance / total
    if order.stimuli is not None:
        # Passes within one batch are counted already.
        within = np.unique(order.stimuli * _N_BATCHES + order.batches, return_inverse=True)[1]
        design_effect += of_stimuli - share(within)
    if variances is not None:
        # A noise level that wanders also gives single trials more influence than the model expects.
        known = np.isfinite(total) & (variances > 0)
        design_effect[known] *= np.maximum(total[known] / variances[known], 1)
    serial = Inflation(np.maximum(design_effect, 0), np.maximum(df, _FEWEST_DF))
    applies = (found | long_found | short_found) & (serial.radius > plain.radius)
    return Inflation(*np.where(applies, serial, plain))


class Part(NamedTuple):
    """One condition among several: the estimates that it shares with none, its trials, and their order."""

    estimates: Ints
    trials: Ints
    order: TrialOrder


def judged_apart(together: Inflation, influence: Floats, parts: Sequence[Part]) -> Inflation:
    """Judge each condition's own estimates by its own trials, which may fill too few of all the batches."""
    apart = np.array(together)
    for own, trials, order in parts:
        if order.units is not None and len(own):
            apart[:, own] = inflation(influence[np.ix_(own, trials)], order)
    return Inflation(*apart)


def turning_inflation(
    direction: Floats, influence: Floats, order: TrialOrder, gradients: Floats | None = None
) -> Inflation:
    """The inflation of weights at unit length, from the influences on them. One weight keeps its own."""
    turning = np.eye(len(direction))
    if len(direction) > 1:
        unit = direction / max(float(np.linalg.norm(direction)), TINY)
        turning -= np.outer(unit, unit)
    return inflation(influence, order, gradients=turning if gradients is None else turning @ gradients)


def runs(values: Labels) -> Ints:
    """Number the runs of equal neighbours."""
    return np.append(0, np.cumsum(values[1:] != values[:-1]))


def seem_sorted(outcomes: Labels) -> bool:
    """Whether the rows were put in order of their outcome, and so are not in that of time."""
    n_rises = int(np.count_nonzero(outcomes[1:] > outcomes[:-1]))
    return min(n_rises, int(runs(outcomes)[-1]) - n_rises) < _FEWEST_TURNS


def are_consecutive(blocks: Ints) -> bool:
    """Whether blocks follow one another, unlike interleaved tracks. A label may return, but seldom."""
    return bool(runs(blocks)[-1] < 2 * len(np.unique(blocks)))


def _batches(units: Ints, n_batches: int) -> Ints:
    """At most this many batches of about equally many trials, each made of whole units."""
    sizes = np.bincount(units)
    middles = np.cumsum(sizes) - sizes / 2
    return runs((middles * n_batches // len(units)).astype(int))[units]


def _between_batches(
    influence: Floats, units: Ints, conditions: Ints | None, batches: Ints
) -> tuple[Floats, Floats, Any]:
    """Each estimate's variance between batches, its degrees of freedom, and whether it exceeds chance."""
    starts = np.searchsorted(batches, np.arange(batches[-1] + 1))
    sums = np.add.reduceat(influence, starts, axis=1)  # (estimate, batch)
    lost = 0.0 if conditions is None else _lost_to_conditions(influence, conditions, batches)
    # What each batch's squared sum would be on average, if its units were independent.
    if units[-1] + 1 < len(units):
        pieces = units + batches  # a batch of whole blocks may begin inside a unit, which is then cut there
        squares = np.array([np.bincount(pieces, row) for row in influence]) ** 2
        starts = pieces[starts]
    else:
        squares = influence**2
    expected = np.add.reduceat(squares, starts, axis=1) + TINY
    shares = expected / expected.sum(axis=1, keepdims=True)
    # All influences sum to zero, which takes this part of the variance: 1/G, for G equal batches.
    concentration = np.minimum((shares**2).sum(axis=1), 0.5)
    left = 1 - np.clip(lost, concentration, 0.5)
    variance = (sums**2).sum(axis=1) / left
    df = left / concentration
    exceeds = variance / expected.sum(axis=1) > chdtri(df, 0.05) / df
    return variance, df, exceeds & (df >= _FEWEST_DF)


def _lost_to_conditions(influence: Floats, conditions: Ints, batches: Ints) -> Floats:
    """The part of the variance between batches that fitting takes: k/G, for k conditions run in turn."""
    shape = (conditions.max() + 1, batches[-1] + 1)
    cells = conditions * shape[1] + batches
    squares = np.array([np.bincount(cells, row**2, np.prod(shape)).reshape(shape) for row in influence])
    totals = squares.sum(axis=2) + TINY  # (estimate, condition)
    lost: Floats = ((squares**2).sum(axis=2) / totals).sum(axis=1) / totals.sum(axis=1)
    return lost
