"""Psychometric curves as observer models: P = γ + (1 − γ − λ)·F(a + b·u + history + controls).

u is a level's *position*: the level or its logarithm, scaled to run from −1 to 1 over the tested range. The
term ``guess`` is the floor γ, and ``lapse`` is the gap λ above the ceiling. A yes/no curve without a guess
rate lapses at both ends, and the user's ``lapse`` is then γ + λ.
"""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from idealobserver.core.arrays import Bools, Floats, Ints
from idealobserver.model.families import Binary, Logistic, Probit, Weibull
from idealobserver.model.lapses import MOST_LAPSE, Lapse
from idealobserver.model.observer_model import Model
from idealobserver.model.terms import Bias, Penalty, Term

CurveName: TypeAlias = Literal["weibull", "normal", "logistic"]

FAMILIES: dict[str, type[Binary]] = {"weibull": Weibull, "normal": Probit, "logistic": Logistic}
MOST_GUESS = 0.75
# Unless high levels were tested, any shallow curve fits as well as a steep one with many lapses. This cost,
# in log-likelihood for a lapse rate of 1, settles such ties and little else.
LAPSE_COST = 10.0
# The mean at a level of zero on a log axis. Every F is exactly 0 there, and its square is still finite.
_NO_STIMULUS = -1e30
# A slope is at most this many times the steepest that the levels can show. That costs 24 in log-likelihood,
# and so is never within a confidence interval.
MOST_EXCESS = 1e3
# The exponential of a number above about 709 overflows.
_LARGEST_LOG = 700
# The SD of the prior on an adaptive track's log slope: 95% of it lies within a factor of about four.
_TRACK_SLOPE_SD = 0.75


class Guess(Lapse):
    """The floor γ: a share of trials that succeed whatever the level."""

    name = "guess"
    upper = MOST_GUESS


class Steepness(NamedTuple):
    """The steepest slope that the levels' spacing can show, and the one that an adaptive track suggests."""

    most: float
    usual: float | None = None


class Slope(Term):
    """The slope b.

    Levels cannot show a curve that rises between two neighbours, and its likelihood may have no peak. So a
    slope beyond the steepest costs half the square of the log of its excess. Shallower ones cost nothing.
    Levels that follow the responses make any curve look too steep, so there the slope has a log-normal prior.
    """

    name = "slope"
    standardised = False
    lower = 1e-3  # flat over the whole range

    def __init__(self, positions: Floats, steepness: Steepness) -> None:
        super().__init__(positions)
        self.steepness = steepness
        self.upper = MOST_EXCESS * steepness.most

    def penalty(self, values: Floats) -> Penalty:
        """The cost of steepness. Its curvature is Gauss and Newton's, which stays positive."""
        most, usual = self.steepness
        if usual is None:
            excess = np.log(np.maximum(values / most, 1))
            return Penalty(excess**2 / 2, excess / values, (excess > 0) / values**2)
        z = np.log(values / usual) / _TRACK_SLOPE_SD
        per_slope = 1 / (_TRACK_SLOPE_SD * values)
        return Penalty(z**2 / 2, z * per_slope, per_slope**2)


class Counts(NamedTuple):
    """Cells of trials. A level of zero on a log axis has the position −inf."""

    positions: Floats
    successes: Floats
    sizes: Floats

    def rows(self) -> tuple[Ints, Bools, Floats]:
        """A row for each cell's successes and one for its failures, if it has any: cell, outcome, number."""
        numbers = np.concatenate([self.successes, self.sizes - self.successes])
        filled = np.flatnonzero(numbers)
        return filled % len(self.sizes), filled < len(self.sizes), numbers[filled]

    def row_of(self, cells: Ints, success: Bools) -> Ints:
        """The row of each trial, from its cell and its outcome."""
        filled = np.concatenate([self.successes > 0, self.successes < self.sizes])
        return (np.cumsum(filled) - 1)[cells + len(self.sizes) * ~success]


@dataclass(frozen=True)
class CurveModel:
    """The user's choice of curve. ``chance`` is the guess rate, or None for lapses at both ends."""

    curve: CurveName
    log: bool
    chance: Literal["fit"] | float | None
    lapse: Literal["fit"] | float

    @property
    def family(self) -> type[Binary]:
        """The curve F."""
        return FAMILIES[self.curve]

    @property
    def fixed_floor(self) -> float:
        """The guess rate if the user or the task gives it, and otherwise zero."""
        return self.chance if isinstance(self.chance, float) else 0.0

    @property
    def lapse_terms(self) -> list[str]:
        """The terms whose sum is the user's lapse rate."""
        return [Guess.name, Lapse.name] if self.chance is None else [Lapse.name]

    @property
    def rise(self) -> float:
        """The change in F's argument that takes it from 5% to 95%."""
        return float(np.ptp(self.family.quantile(np.array([0.05, 0.95]))))

    def on_axis(self, levels: Floats) -> Floats:
        """The levels or their logarithms."""
        with np.errstate(divide="ignore"):
            return np.log(levels) if self.log else levels

    def off_axis(self, values: Floats) -> Floats:
        """The inverse of `on_axis`. A finite value stays finite."""
        if not self.log:
            return values
        return np.exp(np.where(np.isinf(values), values, np.minimum(values, _LARGEST_LOG)))

    def of(self, counts: Counts, steepness: Steepness, covariates: Sequence[Term] = ()) -> Model:
        """The observer model of these counts. ``covariates`` have a row for each cell."""
        cells, success, numbers = counts.rows()
        return self.of_rows(counts.positions[cells], success, steepness, at_rows(covariates, cells), numbers)

    def of_rows(
        self,
        positions: Floats,
        success: Bools,
        steepness: Steepness,
        covariates: Sequence[Term],
        numbers: Floats | None = None,
    ) -> Model:
        """The observer model of single trials, or of rows that each stand for a number of equal trials."""
        gap = self.lapse if self.lapse == "fit" else self.lapse / len(self.lapse_terms)
        if self.chance is None:
            floor = Guess(gap, guesses=1.0 * success, cost=LAPSE_COST)
            floor.upper = MOST_LAPSE
        else:
            floor = Guess(self.chance, guesses=1.0 * success)
        ceiling = Lapse(gap, guesses=1.0 - success, cost=LAPSE_COST)
        blank = ~np.isfinite(positions)
        terms = [Bias(), Slope(np.where(blank, 0, positions), steepness), *covariates, floor, ceiling]
        offset = _NO_STIMULUS * blank if blank.any() else None
        return Model(self.family(success), terms, frequencies=numbers, offset=offset)

    def crossing(
        self, criterion: float | None, guess: Floats, lapse: Floats
    ) -> tuple[Floats, Floats, Floats]:
        """The value of a + b·u at which P is the criterion, and its derivatives in γ and λ.

        None stands for the point midway between the asymptotes.
        """
        if criterion is None:
            zeros = np.zeros_like(lapse)
            return self.family.quantile(zeros + 0.5), zeros, zeros
        span = 1 - guess - lapse
        wanted = (criterion - guess) / span
        share = np.clip(wanted, 1e-9, 1 - 1e-9)  # rates at which the criterion is never reached stay finite
        mean = self.family.quantile(share)
        per_probability = (share == wanted) / (span * self.family.slope_at(mean))
        return mean, (share - 1) * per_probability, share * per_probability


def at_rows(covariates: Sequence[Term], rows: Ints) -> list[Term]:
    """The terms on these rows. They are not standardised, so that a is the intercept where they are zero."""
    taken = [copy(term) for term in covariates]
    for term in taken:
        assert term.columns is not None
        term.columns = term.columns[rows]
        term.standardised = False
    return taken


def covariate_columns(covariates: Sequence[Term]) -> list[Floats]:
    """Every column of these terms."""
    return [column for term in covariates if term.columns is not None for column in term.columns.T]
