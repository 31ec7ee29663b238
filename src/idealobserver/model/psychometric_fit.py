"""Fitting a psychometric curve: its threshold, intervals and goodness of fit."""

from itertools import product
from typing import Literal, TypeAlias

import numpy as np
from scipy.special import stdtrit, xlogy

from idealobserver.core.arrays import Floats, Ints, sums_by
from idealobserver.core.errors import NotMeasurableError
from idealobserver.model.goodness import equal_bins, offset_test
from idealobserver.model.likelihood import Mapped, maximise
from idealobserver.model.profile import profile_limits
from idealobserver.model.psychometric import GUESS, LAPSE, PLACE, SIGMOIDS, SLOPE, CurveLikelihood, CurveModel
from idealobserver.stats.design import FEWEST_TRIALS, check_trial_count
from idealobserver.stats.intervals import Z95, Estimate

Overdispersion: TypeAlias = Literal["auto", "always", "never"]

_MOST_LEVELS = 100
_MOST_BINS = 300
# Deviances that noise exceeds once in a hundred times: with one degree of freedom and one side, and with two.
_RISE, _ABOVE_CHANCE = 5.41, 9.21
# Places run from −1 to 1. A limit this far out is no limit.
_FAR = 50.0
_FAN = (0.4, 0.65, 0.85, 1.0, 1.2, 1.5, 2.2)


class CurveFit:
    """A curve fitted to cells of trials, each with a level, its successes and its size.

    Cells may repeat a level, as blocks do. Raises `NotMeasurableError` where performance does not rise.

    Attributes
    ----------
    goodness : (chi-square, degrees of freedom, p)
    dispersion : float
        The variance of the cells over the binomial's, by which intervals are widened. 1 where they are not.
    """

    def __init__(
        self,
        levels: Floats,
        successes: Floats,
        sizes: Floats,
        model: CurveModel,
        overdispersion: Overdispersion = "auto",
    ) -> None:
        self.model = model
        self.levels, codes = np.unique(levels, return_inverse=True)
        self.successes, self.sizes = sums_by(codes, successes, sizes)
        self._check()
        with np.errstate(divide="ignore"):
            axis = np.log(self.levels) if model.log else self.levels
        ends = axis[np.isfinite(axis)][[0, -1]]
        self._centre, self._half = float(ends.mean()), float(np.ptp(ends)) / 2
        self._places = (axis - self._centre) / self._half
        exact, self.likelihood = self._likelihoods()
        self.parameters, self.log_likelihood = self._peak(exact)
        self.goodness = self._goodness(codes, successes, sizes)
        chi2, freedom, p = self.goodness
        wide = overdispersion != "never" and (p <= 0.05 or overdispersion == "always") and chi2 > freedom
        wide &= _are_blocks(sizes)  # single trials cannot vary more than the binomial
        self.dispersion = chi2 / freedom if wide else 1.0
        # A dispersion that is itself estimated calls for Student's quantile. With few cells that is capped.
        self._radius = float(min(stdtrit(freedom, 0.975), 2.3) * np.sqrt(self.dispersion)) if wide else Z95
        self._check_rise()

    def probability(self, levels: Floats) -> Floats:
        """The fitted curve."""
        with np.errstate(divide="ignore"):
            places = ((np.log(levels) if self.model.log else levels) - self._centre) / self._half
        none = np.zeros(len(places))
        curve: Floats = CurveLikelihood(self.model, places, none, none, 1).curve(self.parameters[None])[0][0]
        return curve

    @property
    def asymptotes(self) -> tuple[float, float]:
        """The lowest and the highest value of the curve."""
        return self._asymptotes(self.parameters[LAPSE], self.parameters[GUESS])

    @property
    def too_steep(self) -> bool:
        """Whether the curve rises between neighbouring levels, so that its slope is not measured."""
        return bool(self.parameters[SLOPE] > self.likelihood.steepest)

    def level_at(self, criterion: float | None) -> float:
        """The level at which the curve reaches a criterion, or with None its midpoint."""
        return float(self._level(self._as_threshold(self.parameters, criterion)[PLACE]))

    def estimates(self, criterion: float | None) -> tuple[Estimate, Estimate, Estimate, Estimate]:
        """The threshold, slope, lapse rate and guess rate, with profile intervals where they were fitted.

        The slope is b, per unit of the level or of its natural logarithm.
        """
        lowest, highest = self.asymptotes
        if criterion is not None and not lowest < criterion < highest:
            raise NotMeasurableError(
                f"criterion never reached: the fitted curve runs from {lowest:.3f} to {highest:.3f}. "
                "Choose a `--criterion` between those"
            )
        peak, free = self._as_threshold(self.parameters, criterion), self.likelihood.free
        if abs(peak[PLACE]) > 3:
            side = "above" if peak[PLACE] > 0 else "below"
            raise NotMeasurableError(
                f"out of range: the threshold lies far {side} the tested levels. Test there"
            )
        objective = Mapped(self.likelihood, lambda ours: self._from_threshold(ours, criterion), peak)
        objective.lower, objective.upper = self.likelihood.lower.copy(), self.likelihood.upper.copy()
        objective.lower[PLACE], objective.upper[PLACE] = -_FAR, _FAR
        # A shallow curve without lapses and a steep one with many can fit alike.
        rivals = (
            [self._varied(peak, *change) for change in ((0.5, 0.002), (2.5, 0.12))] if free[LAPSE] else []
        )
        limits = np.full((2, 4), np.nan)
        limits[:, free] = profile_limits(
            objective,
            peak,
            free,
            np.flatnonzero(free).tolist(),
            radius=self._radius,
            fan=_FAN,
            elsewhere=rivals,
            most_steps=10,
        )
        unsure = np.where(free, limits[1], peak)
        lowest, highest = self._asymptotes(unsure[LAPSE], unsure[GUESS])
        unreached = [
            criterion is not None and criterion <= lowest,
            criterion is not None and criterion >= highest,
        ]
        limits[:, PLACE] = np.where(
            unreached | (np.abs(limits[:, PLACE]) >= _FAR), [-np.inf, np.inf], limits[:, PLACE]
        )
        if np.isinf(limits[:, PLACE]).all():
            raise NotMeasurableError(
                "no limits: the responses allow a threshold at any level. Collect more trials, over a wider "
                "range of levels"
            )
        if limits[1, SLOPE] > 2 * self.likelihood.steepest:
            limits[1, SLOPE] = np.inf  # only the cost of steepness held it
        place, slope, lapse, guess = np.vstack([peak, limits]).T
        return (
            Estimate(*self._level(place)),
            Estimate(*slope / self._half),
            Estimate(*lapse),
            Estimate(*guess),
        )

    def _asymptotes(self, lapse: float, guess: float) -> tuple[float, float]:
        return guess + self.model.lapses_below * lapse, 1 - (1 - self.model.lapses_below) * lapse

    def _level(self, places: Floats) -> Floats:
        axis = self._centre + self._half * places
        return np.exp(np.minimum(axis, np.where(np.isinf(axis), np.inf, 700))) if self.model.log else axis

    def _as_threshold(self, parameters: Floats, criterion: float | None) -> Floats:
        """Parameters with the threshold's place instead of a."""
        z = self.likelihood.crossing(parameters[None], criterion)[0][0]
        return np.array([(z - parameters[PLACE]) / parameters[SLOPE], *parameters[SLOPE:]])

    def _from_threshold(self, ours: Floats, criterion: float | None) -> tuple[Floats, Floats]:
        z, in_lapse, in_guess = self.likelihood.crossing(ours, criterion)
        theirs, jacobian = ours.copy(), np.tile(np.eye(4), (len(ours), 1, 1))
        theirs[:, PLACE] = z - ours[:, SLOPE] * ours[:, PLACE]
        jacobian[:, PLACE] = np.array([-ours[:, SLOPE], -ours[:, PLACE], in_lapse, in_guess]).T
        return theirs, jacobian

    @staticmethod
    def _varied(peak: Floats, factor: float, lapse: float) -> Floats:
        return np.array([peak[PLACE], peak[SLOPE] * factor, lapse, peak[GUESS]])

    def _check(self) -> None:
        n_trials = int(self.sizes.sum())
        hits, misses = self.levels[self.successes > 0], self.levels[self.successes < self.sizes]
        if (self.levels[self.levels > 0] if self.model.log else self.levels).size < 2:
            raise NotMeasurableError(
                "too few levels: a curve needs two or more, not counting a zero on a log axis"
            )
        if not len(hits) or not len(misses):
            outcome = "wrong or negative" if len(misses) else "correct or positive"
            raise NotMeasurableError(f"one outcome only: every response was {outcome}. Test other levels")
        guessing = (
            isinstance(self.model.chance, float) and self.model.chance > 0 and n_trials >= FEWEST_TRIALS
        )
        if misses.max() <= hits.min() and not guessing:
            raise NotMeasurableError(
                f"separation: the responses switch all at once, between the levels {misses.max():g} and "
                f"{hits.min():g}, so the curve has no finite slope. Collect more trials near there"
            )
        check_trial_count(n_trials)
        if self._trend() < -2.33:
            raise NotMeasurableError(
                "decreasing: the share of correct or positive responses falls as the level rises. Check the "
                "coding (`--positive`), or give levels that grow as the task gets easier"
            )

    def _trend(self) -> float:
        """Cochran and Armitage's z, on the levels' ranks."""
        ranks, mean = np.cumsum(self.sizes) - self.sizes / 2, self.successes.sum() / self.sizes.sum()
        ranks -= self.sizes.sum() / 2
        return float(ranks @ self.successes / np.sqrt(mean * (1 - mean) * self.sizes @ ranks**2))

    def _check_rise(self) -> None:
        def deviance(share: float) -> float:
            flat = xlogy(self.successes.sum(), share) + xlogy((self.sizes - self.successes).sum(), 1 - share)
            return float(2 * (self.log_likelihood - flat))

        mean, chance = self.successes.sum() / self.sizes.sum(), self.model.chance
        if isinstance(chance, float) and deviance(chance) < _ABOVE_CHANCE:
            raise NotMeasurableError(
                f"at chance: {mean:.0%} correct is not reliably above the guess rate. Test higher "
                "levels, and check `--chance`"
            )
        if deviance(mean) < _RISE:
            raise NotMeasurableError(
                f"no reliable rise: the share is {mean:.0%} overall, and any rise could be chance. Test "
                "a wider range of levels, and give signed ones without their sign if the outcome is "
                "correctness"
            )
        if deviance(mean) < _RISE * self.dispersion and self.goodness[2] < 0.001:
            raise NotMeasurableError(
                "misfit: the share changes with the level, but not along a rising curve. Leave out "
                "the levels at which it falls again"
            )

    def _likelihoods(self) -> tuple[CurveLikelihood, CurveLikelihood]:
        """The likelihood, and one for searches and intervals in which very many levels are pooled."""
        places, successes, sizes = self._places, self.successes, self.sizes
        live = np.isfinite(places)
        quartiles = np.interp([0.25, 0.75], np.cumsum(sizes[live]) / sizes[live].sum(), places[live])
        gap = max(np.median(np.diff(places[live])), np.ptp(quartiles) / 10)
        steepest = float(np.ptp(SIGMOIDS[self.model.curve].inverse(np.array([0.05, 0.95]))) / gap)
        exact = CurveLikelihood(self.model, places, successes, sizes, steepest)
        if len(places) > _MOST_LEVELS:
            finite = np.where(live, places, -2)
            # Bins end at equal steps of both level and trials, so that sparse levels are not pooled widely.
            steps = equal_bins(finite, sizes, _MOST_LEVELS // 2) + np.floor(finite * _MOST_LEVELS / 4)
            bins = np.unique(steps, return_inverse=True)[1]
            places, successes, sizes = sums_by(bins, places * sizes, successes, sizes)
            places = places / sizes
        return exact, CurveLikelihood(self.model, places, successes, sizes, steepest)

    def _peak(self, exact: CurveLikelihood) -> tuple[Floats, float]:
        """Climb from the best place on a grid, for each of a few slopes and lapse rates."""
        likelihood, model = self.likelihood, self.model
        lowest = (self.successes[0] + 0.5) / (self.sizes[0] + 1)
        guess = min(lowest, 0.5) if model.chance == "fit" else model.chance or 0.0
        lapses = (0.005, 0.1) if model.lapse == "fit" else (model.lapse,)
        middles = np.quantile(likelihood.places[likelihood.live], np.linspace(0, 1, 9))
        shapes = product(np.geomspace(1, 0.7 * likelihood.steepest, 4), lapses, middles)
        grid = np.array([[-slope * middle, slope, lapse, guess] for slope, lapse, middle in shapes])
        values = likelihood.terms(grid, slice(None)).value.sum(axis=1).reshape(-1, len(middles))
        starts = grid.reshape(-1, len(middles), 4)[np.arange(len(values)), values.argmax(axis=1)]
        starts = starts[np.argsort(-values.max(axis=1))[:4]]
        found = maximise(likelihood, starts, likelihood.free, tolerance=1e-9, most_steps=50)
        best = found.parameters[[found.value.argmax()]]
        if len(exact.places) > len(likelihood.places):
            best = maximise(exact, best, exact.free, tolerance=1e-9, most_steps=50).parameters
        return best[0], float(exact.terms(best, slice(None)).value.sum())

    def _goodness(self, codes: Ints, successes: Floats, sizes: Floats) -> tuple[float, float, float]:
        """A score test of whether cells need offsets of their own. Those of little variance are pooled."""
        cells = CurveLikelihood(self.model, self._places[codes], successes, sizes, 1)
        success, failure, first = (
            np.array(part)[..., 0, :] for part in cells.curve(self.parameters[None])[:3]
        )
        variance, order = sizes * success * failure, np.argsort(codes, kind="stable")
        blocks = _are_blocks(sizes)
        least = max(1.0 if blocks else 3.0, variance.sum() / (_MOST_BINS if blocks else 10.5))
        bins = _pooled(variance[order], least)[np.argsort(order)]
        if (n_bins := int(bins.max()) + 1) < 2:
            return np.nan, np.nan, np.nan
        fitted = self.likelihood.interior(self.parameters)[cells.free]
        change = np.vstack([first[0], first[0] * cells.places, *first[1:]])[fitted] / (success * failure)
        residuals, own = successes - sizes * success, np.bincount(bins, variance)
        across = np.array([np.bincount(bins, each * variance) for each in change]).reshape(-1, n_bins)
        information = np.block([[np.diag(own), across.T], [across, (change * variance) @ change.T]])
        return offset_test(np.append(np.bincount(bins, residuals), change @ residuals), information, n_bins)


def _are_blocks(sizes: Floats) -> bool:
    """Whether most trials are in cells of several, as they are not in a staircase."""
    return bool(sizes[sizes >= 5].sum() > sizes.sum() / 2)


def _pooled(variance: Floats, least: float) -> Ints:
    """Number runs of neighbours that each hold at least this much variance. What is left joins the last."""
    totals, ends = np.append(0, np.cumsum(variance)), [0]
    while (end := int(np.searchsorted(totals, least + totals[ends[-1]]))) < len(totals):
        ends.append(end)
    return np.searchsorted(ends[1:-1], np.arange(len(variance)), side="right")
