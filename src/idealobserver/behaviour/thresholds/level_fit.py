"""What the fits of rising and of peaked curves share: positions, the climb, and goodness of fit."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Literal, TypeAlias

import numpy as np

from idealobserver.behaviour.thresholds.curves import (
    Counts,
    CurveModel,
    Steepness,
    at_rows,
    covariate_columns,
)
from idealobserver.behaviour.thresholds.tracks import Course, are_blocks
from idealobserver.core.arrays import Floats, Ints, sums_by
from idealobserver.core.errors import NotMeasurableError
from idealobserver.core.labels import combined
from idealobserver.model.fitting import SEPARATION
from idealobserver.model.goodness import LEAST_VARIANCE, Goodness, equal_bins, offset_test
from idealobserver.model.newton import maximise
from idealobserver.model.observer_model import Model
from idealobserver.model.terms import Term
from idealobserver.stats.dependence import Inflation
from idealobserver.stats.design import collinear

Overdispersion: TypeAlias = Literal["auto", "always", "never"]

# Beyond this many levels, the search and the intervals pool neighbours, so their cost does not grow.
_MOST_LEVELS = 100
# Goodness of fit has at most this many bins of blocks, or ten of single trials.
_MOST_BINS = 300
# A dispersion is given at least these degrees of freedom. With fewer, intervals would be too wide to use.
_FEWEST_DF = 8
# A track stays on the curve's rise, which is taken to be twice as wide as the tested range.
_TRACK_RISE = 4
# A second start has next to no lapses. At exactly zero it would begin on the bound.
_FEW_LAPSES = 0.002
# A climb ends when its step's squared length, in standard errors, is under this: 0.00003 of one. A start
# that has not settled within these steps is given up.
_TOLERANCE = 1e-9
_MOST_STEPS = 50


class LevelFit(ABC):
    """A curve of any shape, fitted to trials, with its goodness of fit.

    Parameters
    ----------
    course : Course
    curve : CurveModel
    overdispersion : {"auto", "always", "never"}
    covariates : sequence of Term
        With a row for each trial. The curve is that where they are zero.

    Attributes
    ----------
    model, pooled : Model
        The model with one row per cell of equal trials, and a quicker one for very many levels.
    rows : int array
        Each trial's row of ``model``.
    scatter : Inflation
        The variance of levels and blocks over the binomial's, where intervals are widened by it.
    """

    far = 50.0  # a confidence interval that reaches this position is open on that side

    def __init__(
        self,
        course: Course,
        curve: CurveModel,
        overdispersion: Overdispersion = "auto",
        covariates: Sequence[Term] = (),
    ) -> None:
        self.course = course
        self.curve = curve
        self.covariates = covariates
        distinct, codes = np.unique(course.levels, return_inverse=True)
        successes, sizes = sums_by(codes, 1.0 * course.success, np.ones(len(codes)))
        self._check(distinct, successes, sizes)
        self.order = course.order()
        self.adaptive = course.is_adaptive(log=curve.log)

        axis = curve.on_axis(distinct)
        self.ends = axis[np.isfinite(axis)][[0, -1]]
        self.centre = float(self.ends.mean())
        self.half_range = float(np.ptp(self.ends)) / 2
        counts = Counts(self.positions(axis), successes, sizes)
        self._positions = counts.positions[codes]
        usual = curve.rise / _TRACK_RISE if self.adaptive else None
        self._steepness = Steepness(_steepest(counts, curve), usual)

        self.model = self.pooled = curve.of(counts, self._steepness)
        self.rows = counts.row_of(codes, course.success)
        searched = counts
        if len(distinct) > _MOST_LEVELS:
            searched = _pooled(counts)
            self.pooled = curve.of(searched, self._steepness)
        self.parameters = self._peak(searched)
        self._of_levels_alone = self.log_likelihood
        if covariates:
            self._add_covariates(codes)

        cells = codes
        if course.blocks is not None:
            cells = np.unique(codes * (course.blocks.max() + 1) + course.blocks, return_inverse=True)[1]
        self.goodness = self._goodness(cells)
        self.scatter = Inflation.none(1)
        chi2, df, p = self.goodness
        wanted = overdispersion == "always" or (overdispersion == "auto" and p <= 0.05)
        # Single trials cannot vary more than the binomial.
        if wanted and chi2 > df and are_blocks(np.bincount(cells)):
            self.scatter = Inflation(np.array([chi2 / df]), np.array([max(df, _FEWEST_DF)]))

    @property
    def log_likelihood(self) -> float:
        """The log-likelihood at the fit, without the penalties."""
        return float(self.model.log_likelihood(self.parameters[None])[0])

    @property
    def dispersion(self) -> float:
        """The factor on the variance for overdispersion. 1 where there is none."""
        return float(self.scatter.design_effect[0])

    @property
    def steepest(self) -> float:
        """The steepest slope that the levels can show, per unit of the axis."""
        return self._steepness.most / self.half_range

    def positions(self, on_axis: Floats) -> Floats:
        """Rescale levels (on a log scale, their logarithms) so that the tested range runs from −1 to 1."""
        return (on_axis - self.centre) / self.half_range

    def probability(self, levels: Floats) -> Floats:
        """The fitted curve."""
        probability: Floats = self.probabilities(levels, self.parameters[None])[0]
        return probability

    def probabilities(self, levels: Floats, parameters: Floats) -> Floats:
        """The curve of each row of parameters."""
        positions = self.positions(self.curve.on_axis(levels))
        model = self.curve.of_rows(positions, np.ones(len(levels), dtype=bool), self._steepness, ())
        return model.probability(parameters[:, [self.model.index(name) for name in model.terms]]).value

    @abstractmethod
    def _check(self, levels: Floats, successes: Floats, sizes: Floats) -> None:
        """Refuse counts that determine no such curve."""

    @abstractmethod
    def _peak(self, counts: Counts) -> Floats:
        """The parameters of greatest likelihood."""

    def _climbed(self, starts: Floats) -> Floats:
        """The best end of these starts, which are compared on the pooled levels."""
        best, _ = _climb(self.pooled, starts)
        if self.pooled is not self.model:
            best, _ = _climb(self.model, best[None])
        return best

    def _add_covariates(self, codes: Ints) -> None:
        """Climb on from the curve of the levels alone, with its lapses and with next to none."""
        success = self.course.success
        columns = covariate_columns(self.covariates)
        on_axis = np.isfinite(self._positions)
        predictors = np.array([self._positions, *columns])[:, on_axis]
        level_is_redundant = collinear(np.atleast_2d(np.cov(predictors)))[0]
        if level_is_redundant:
            raise NotMeasurableError(
                "collinear control", "the level follows from the controls or the history. Leave those out"
            )
        cells = combined(len(codes), codes, *columns)
        first = np.unique(cells, return_index=True)[1]
        counts = Counts(self._positions[first], *sums_by(cells, 1.0 * success, np.ones(len(cells))))
        model = self.curve.of(counts, self._steepness, at_rows(self.covariates, first))
        starts = np.tile(model.start, (2, 1))
        starts[:, [model.index(name) for name in self.model.terms]] = self.parameters
        if self.curve.lapse == "fit":
            starts[1, [model.index(name) for name in self.curve.lapse_terms]] = _FEW_LAPSES
        self.model = self.pooled = model
        self.rows = counts.row_of(cells, success)
        self.parameters, diverged = _climb(model, starts)
        if diverged:
            raise NotMeasurableError(
                SEPARATION,
                "the history or a control predicts some responses perfectly. Leave it out",
            )

    def _goodness(self, cells: Ints) -> Goodness:
        """A score test of whether cells need offsets in log odds. Small ones join their neighbours."""
        made = self.model.probability(self.parameters[None]).value[0]
        per_row = made * (1 - made)
        (variance,) = sums_by(cells, per_row[self.rows])
        if are_blocks(np.bincount(cells)):
            least = max(1.0, variance.sum() / _MOST_BINS)
        else:
            least = max(LEAST_VARIANCE, variance.sum() / 10.5)  # ten bins, and what is left over
        bins = _runs(variance, least)[cells]
        if bins.max() < 1:
            return Goodness()
        # The model's rows, each split among the bins that its trials are in.
        _, first, numbers = np.unique(bins * len(made) + self.rows, return_index=True, return_counts=True)
        covariates = at_rows(self.covariates, first)
        success = self.course.success[first]
        model = self.curve.of_rows(
            self._positions[first], success, self._steepness, covariates, 1.0 * numbers
        )
        fitted = model.free & model.interior(self.parameters)
        return offset_test(model, self.parameters, fitted, bins[first], per_row[self.rows[first]])


def _climb(model: Model, starts: Floats) -> tuple[Floats, bool]:
    """The best parameters reached from these starts, and whether that fit diverged."""
    found = maximise(model, starts, model.free, tolerance=_TOLERANCE, most_steps=_MOST_STEPS)
    best = found.value.argmax()
    return found.parameters[best], bool(found.diverged[best])


def _steepest(counts: Counts, curve: CurveModel) -> float:
    """The slope at which F rises from 5% to 95% between neighbouring levels.

    Levels that are closer than a tenth of their interquartile range count as that far apart.
    """
    on_axis = np.isfinite(counts.positions)
    positions = counts.positions[on_axis]
    sizes = counts.sizes[on_axis]
    quartiles = np.interp([0.25, 0.75], np.cumsum(sizes) / sizes.sum(), positions)
    gap = max(np.median(np.diff(positions)), np.ptp(quartiles) / 10)
    return float(curve.rise / gap)


def _pooled(counts: Counts) -> Counts:
    """About `_MOST_LEVELS` bins. They end at equal steps of both level and trials, so none is wide."""
    positions, successes, sizes = counts
    finite = np.where(np.isfinite(positions), positions, -2)  # a level of zero keeps a bin of its own
    by_trials = equal_bins(finite, sizes, _MOST_LEVELS // 2)
    by_level = np.floor(finite * _MOST_LEVELS / 4)  # as many again, since positions span 2
    bins = np.unique(by_trials + by_level, return_inverse=True)[1]
    summed_positions, successes, sizes = sums_by(bins, positions * sizes, successes, sizes)
    return Counts(summed_positions / sizes, successes, sizes)


def _runs(variance: Floats, least: float) -> Ints:
    """Number runs of neighbours that each hold at least this much variance. What is left joins the last."""
    totals = np.append(0, np.cumsum(variance))
    ends = [0]
    while (end := int(np.searchsorted(totals, least + totals[ends[-1]]))) < len(totals):
        ends.append(end)
    return np.searchsorted(ends[1:-1], np.arange(len(variance)), side="right")
