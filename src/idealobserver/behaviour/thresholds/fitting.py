"""Fitting a psychometric curve: its threshold, confidence intervals and goodness of fit."""

from itertools import product
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from scipy.special import stdtrit

from idealobserver.behaviour.thresholds.checks import check_counts, check_rise
from idealobserver.behaviour.thresholds.curves import Counts, CurveModel, Guess, Slope
from idealobserver.core.arrays import Floats, Ints, sums_by
from idealobserver.core.errors import NotMeasurableError
from idealobserver.core.options import option
from idealobserver.model.goodness import LEAST_VARIANCE, Goodness, equal_bins, offset_test
from idealobserver.model.lapses import LAPSE
from idealobserver.model.newton import maximise
from idealobserver.model.objective import Mapped
from idealobserver.model.observer_model import Model
from idealobserver.model.profile import Profile
from idealobserver.model.terms import Bias
from idealobserver.stats.intervals import UNKNOWN, Z95, Estimate

Overdispersion: TypeAlias = Literal["auto", "always", "never"]

# Beyond this many levels, the search and the intervals pool neighbours, so their cost does not grow.
_MOST_LEVELS = 100
# Goodness of fit has at most this many bins of blocks, or ten of single trials.
_MOST_BINS = 300
_BLOCK_SIZE = 5
# Positions run from −1 to 1. A threshold beyond the first of these is not reported, and a limit beyond the
# second is no limit.
_OUT_OF_RANGE = 3
_FAR = 50.0
# A curve's profiles are far from quadratic, and its few cells make more points nearly free.
_FAN = (0.4, 0.65, 0.85, 1.0, 1.2, 1.5, 2.2)
# A shallow curve without lapses and a steep one with many can fit alike: a factor on the slope, and a rate.
_RIVALS = ((0.5, 0.002), (2.5, 0.12))
# Student's quantile for eight degrees of freedom. With fewer, intervals would be too wide to use.
_MOST_QUANTILE = 2.3


class CurveEstimates(NamedTuple):
    """The slope is b, per unit of the level or of its natural logarithm. A fixed rate has no interval."""

    threshold: Estimate = UNKNOWN
    slope: Estimate = UNKNOWN
    lapse: Estimate = UNKNOWN
    guess: Estimate = UNKNOWN


class CurveFit:
    """A curve fitted to cells of trials, each with a level, its successes and its size.

    Cells may repeat a level, as blocks do. Raises `NotMeasurableError` where performance does not rise.

    Attributes
    ----------
    goodness : Goodness
    dispersion : float
        The variance of the cells over the binomial's, by which intervals are widened. 1 where they are not.
    """

    def __init__(
        self,
        levels: Floats,
        successes: Floats,
        sizes: Floats,
        curve: CurveModel,
        overdispersion: Overdispersion = "auto",
    ) -> None:
        self.curve = curve
        distinct, codes = np.unique(levels, return_inverse=True)
        level_successes, level_sizes = sums_by(codes, successes, sizes)
        check_counts(distinct, level_successes, level_sizes, curve)

        axis = self._on_axis(distinct)
        ends = axis[np.isfinite(axis)][[0, -1]]
        self._centre = float(ends.mean())
        self._half_range = float(np.ptp(ends)) / 2
        counts = Counts(self._positions(distinct), level_successes, level_sizes)
        self._steepest = _steepest(counts, curve)
        exact = curve.of(counts, self._steepest)
        self.model = exact if len(distinct) <= _MOST_LEVELS else curve.of(_pooled(counts), self._steepest)
        self.parameters = self._peak(counts, exact)
        self.log_likelihood = float(exact.log_likelihood(self.parameters[None])[0])

        self.goodness = self._goodness(Counts(counts.positions[codes], successes, sizes), codes)
        self.dispersion = 1.0
        self._radius = Z95
        chi2, df, p = self.goodness
        wanted = overdispersion == "always" or (overdispersion == "auto" and p <= 0.05)
        if wanted and chi2 > df and _are_blocks(sizes):  # single trials cannot vary more than the binomial
            self.dispersion = chi2 / df
            # A dispersion that is itself estimated calls for Student's quantile.
            self._radius = float(min(stdtrit(df, 0.975), _MOST_QUANTILE) * np.sqrt(self.dispersion))
        misfit = self.dispersion if p < 0.001 else 1.0
        check_rise(successes.sum(), sizes.sum(), curve, self.log_likelihood, misfit)

    def probability(self, levels: Floats) -> Floats:
        """The fitted curve."""
        return self._probability(self._positions(levels))

    @property
    def too_steep(self) -> bool:
        """Whether the curve rises between neighbouring levels, so that its slope is not measured."""
        return bool(self.parameters[self.model.index(Slope.name)] > self._steepest)

    def level_at(self, criterion: float | None) -> float:
        """The level at which the curve reaches a criterion, or with None its midpoint."""
        return float(self._level(self._position_at(criterion)))

    def estimates(self, criterion: float | None) -> CurveEstimates:
        """The threshold, the slope and the rates, with profile-likelihood intervals."""
        position = self._reported_position(criterion)
        # The threshold's position takes the place of the intercept a, so that it can be profiled.
        model = self.model
        at = model.index(Bias.name)
        peak = self.parameters.copy()
        peak[at] = position
        objective = Mapped(model, lambda ours: self._from_threshold(ours, criterion), peak)
        objective.lower[at] = -_FAR
        objective.upper[at] = _FAR
        profile = Profile(objective, peak, model.free, elsewhere=self._rivals(peak), most_steps=10)
        limits = np.full((2, len(peak)), np.nan)
        limits[:, model.free] = profile.limits(
            np.flatnonzero(model.free).tolist(), radius=self._radius, fan=_FAN
        )

        limits[:, at] = self._open_limits(limits[:, at], np.where(model.free, limits[1], peak), criterion)
        slope = model.index(Slope.name)
        if limits[1, slope] > 2 * self._steepest:
            limits[1, slope] = np.inf  # only the cost of steepness held it
        found = {
            name: np.append(peak[model.index(name)], limits[:, model.index(name)]) for name in model.terms
        }
        return CurveEstimates(
            Estimate(*self._level(found[Bias.name])),
            Estimate(*found[Slope.name] / self._half_range),
            Estimate(*found[LAPSE]),
            Estimate(*found.get(Guess.name, UNKNOWN)),
        )

    def _on_axis(self, levels: Floats) -> Floats:
        with np.errstate(divide="ignore"):
            return np.log(levels) if self.curve.log else levels

    def _positions(self, levels: Floats) -> Floats:
        return (self._on_axis(levels) - self._centre) / self._half_range

    def _level(self, positions: Floats) -> Floats:
        axis = self._centre + self._half_range * positions
        if not self.curve.log:
            return axis
        return np.exp(np.where(np.isinf(axis), axis, np.minimum(axis, 700)))  # a finite limit stays finite

    def _probability(self, positions: Floats) -> Floats:
        ones = np.ones(len(positions))
        successes = self.curve.of(Counts(positions, ones, ones), self._steepest)
        probability: Floats = successes.probability(self.parameters[None]).value[0]
        return probability

    def _rates(self, parameters: Floats) -> tuple[Floats, Floats]:
        """λ and γ, at one point or for a batch."""
        lapse = parameters[..., self.model.index(LAPSE)]
        if self.curve.chance is None:
            return lapse, np.zeros_like(lapse)
        return lapse, parameters[..., self.model.index(Guess.name)]

    def _position_at(self, criterion: float | None) -> Floats:
        mean, _, _ = self.curve.crossing(criterion, *self._rates(self.parameters[None]))
        intercept = self.parameters[self.model.index(Bias.name)]
        position: Floats = (mean[0] - intercept) / self.parameters[self.model.index(Slope.name)]
        return position

    def _reported_position(self, criterion: float | None) -> float:
        """The threshold's position, if the curve reaches the criterion near the tested levels."""
        lowest, highest = self.curve.asymptotes(*map(float, self._rates(self.parameters)))
        if criterion is not None and not lowest < criterion < highest:
            raise NotMeasurableError(
                "criterion never reached",
                f"the fitted curve runs from {lowest:.3f} to {highest:.3f}. Choose a {option('criterion')} "
                "between those",
            )
        position = float(self._position_at(criterion))
        if abs(position) > _OUT_OF_RANGE:
            side = "above" if position > 0 else "below"
            raise NotMeasurableError(
                "out of range", f"the threshold lies far {side} the tested levels. Test there"
            )
        return position

    def _from_threshold(self, ours: Floats, criterion: float | None) -> tuple[Floats, Floats]:
        """The model's parameters and their derivatives, from those with the threshold's position for a."""
        index = self.model.index
        at = index(Bias.name)
        position = ours[:, at]
        slope = ours[:, index(Slope.name)]
        mean, in_lapse, in_guess = self.curve.crossing(criterion, *self._rates(ours))
        theirs = ours.copy()
        theirs[:, at] = mean - slope * position

        jacobian = np.tile(np.eye(ours.shape[1]), (len(ours), 1, 1))
        jacobian[:, at, at] = -slope
        jacobian[:, at, index(Slope.name)] = -position
        jacobian[:, at, index(LAPSE)] = in_lapse
        if self.curve.chance is not None:
            jacobian[:, at, index(Guess.name)] = in_guess
        return theirs, jacobian

    def _rivals(self, peak: Floats) -> list[Floats]:
        if self.curve.lapse != "fit":
            return []
        rivals = np.tile(peak, (len(_RIVALS), 1))
        factors, rates = np.transpose(_RIVALS)
        rivals[:, self.model.index(Slope.name)] *= factors
        rivals[:, self.model.index(LAPSE)] = rates
        return list(rivals)

    def _open_limits(self, limits: Floats, most_rates: Floats, criterion: float | None) -> Floats:
        """The threshold has no limit on a side where plausible rates keep the curve from the criterion."""
        is_open = np.abs(limits) >= _FAR
        if criterion is not None:
            lowest, highest = self.curve.asymptotes(*map(float, self._rates(most_rates)))
            is_open |= [criterion <= lowest, criterion >= highest]
        if is_open.all():
            raise NotMeasurableError(
                "no limits",
                "the responses allow a threshold at any level. Collect more trials, over a wider "
                "range of levels",
            )
        return np.where(is_open, [-np.inf, np.inf], limits)

    def _peak(self, counts: Counts, exact: Model) -> Floats:
        """Climb from the four best points of a grid, each with its own slope and lapse rate."""
        model = self.model
        positions = counts.positions if model is exact else _pooled(counts).positions
        middles = np.quantile(positions[np.isfinite(positions)], np.linspace(0, 1, 9))
        slopes = np.geomspace(1, 0.7 * self._steepest, 4)
        lapses = (0.005, 0.1) if self.curve.lapse == "fit" else (self.curve.lapse,)
        slope, lapse, middle = np.transpose(list(product(slopes, lapses, middles)))
        grid = np.tile(model.start, (len(slope), 1))
        grid[:, model.index(Bias.name)] = -slope * middle
        grid[:, model.index(Slope.name)] = slope
        grid[:, model.index(LAPSE)] = lapse
        if self.curve.chance == "fit":
            at_lowest = (counts.successes[0] + 0.5) / (counts.sizes[0] + 1)
            grid[:, model.index(Guess.name)] = min(at_lowest, 0.5)

        values = model.log_likelihood(grid).reshape(-1, len(middles))  # (shape, middle)
        best_middles = np.arange(len(values)) * len(middles) + values.argmax(axis=1)
        best_shapes = np.argsort(-values.max(axis=1))[:4]
        best = _climb(model, grid[best_middles[best_shapes]])
        return best if model is exact else _climb(exact, best[None])

    def _goodness(self, cells: Counts, codes: Ints) -> Goodness:
        """A score test of whether cells need offsets in log odds. Those of little variance are pooled."""
        probability = self._probability(cells.positions)
        per_trial = probability * (1 - probability)
        variance = cells.sizes * per_trial
        if _are_blocks(cells.sizes):
            least = max(1.0, variance.sum() / _MOST_BINS)
        else:
            least = max(LEAST_VARIANCE, variance.sum() / 10.5)  # ten bins, and what is left over
        order = np.argsort(codes, kind="stable")
        bins = _runs(variance[order], least)[np.argsort(order)]
        if bins.max() < 1:
            return Goodness()
        model = self.curve.of(cells, self._steepest)
        fitted = model.free & model.interior(self.parameters)
        cell_of, _, _ = cells.rows()
        return offset_test(model, self.parameters, fitted, bins[cell_of], per_trial[cell_of])


def _climb(model: Model, starts: Floats) -> Floats:
    """The highest end. The penalties keep it finite, and a start that has not settled by then is lost."""
    found = maximise(model, starts, model.free, tolerance=1e-9, most_steps=50)
    best: Floats = found.parameters[found.value.argmax()]
    return best


def _steepest(counts: Counts, curve: CurveModel) -> float:
    """The slope at which F rises from 5% to 95% between neighbouring levels.

    Levels that are closer than a tenth of their interquartile range count as that far apart.
    """
    on_axis = np.isfinite(counts.positions)
    positions = counts.positions[on_axis]
    sizes = counts.sizes[on_axis]
    quartiles = np.interp([0.25, 0.75], np.cumsum(sizes) / sizes.sum(), positions)
    gap = max(np.median(np.diff(positions)), np.ptp(quartiles) / 10)
    return float(np.ptp(curve.family.quantile(np.array([0.05, 0.95]))) / gap)


def _pooled(counts: Counts) -> Counts:
    """About `_MOST_LEVELS` bins. They end at equal steps of both level and trials, so none is wide."""
    positions, successes, sizes = counts
    finite = np.where(np.isfinite(positions), positions, -2)  # a level of zero keeps a bin of its own
    steps = equal_bins(finite, sizes, _MOST_LEVELS // 2) + np.floor(finite * _MOST_LEVELS / 4)
    bins = np.unique(steps, return_inverse=True)[1]
    summed_positions, successes, sizes = sums_by(bins, positions * sizes, successes, sizes)
    return Counts(summed_positions / sizes, successes, sizes)


def _are_blocks(sizes: Floats) -> bool:
    """Whether most trials are in cells of several, as they are not in a staircase."""
    return bool(sizes[sizes >= _BLOCK_SIZE].sum() > sizes.sum() / 2)


def _runs(variance: Floats, least: float) -> Ints:
    """Number runs of neighbours that each hold at least this much variance. What is left joins the last."""
    totals = np.append(0, np.cumsum(variance))
    ends = [0]
    while (end := int(np.searchsorted(totals, least + totals[ends[-1]]))) < len(totals):
        ends.append(end)
    return np.searchsorted(ends[1:-1], np.arange(len(variance)), side="right")
