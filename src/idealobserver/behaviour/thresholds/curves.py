"""Psychometric curves as observer models: P = lower + (upper − lower)·F(a + b·u).

u is a level's *position*: the level or its logarithm, scaled to run from −1 to 1 over the tested range. With
a guess rate γ the curve runs from γ to 1 − λ. Without one it runs from λ/2 to 1 − λ/2, as `credit`'s does.
"""

from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from idealobserver.core.arrays import Bools, Floats, Ints
from idealobserver.model.families import Binary, Logistic, Probit, Weibull
from idealobserver.model.lapses import Lapse
from idealobserver.model.observer_model import Model
from idealobserver.model.terms import Bias, Penalty, Term

CurveName: TypeAlias = Literal["weibull", "normal", "logistic"]

FAMILIES: dict[str, type[Binary]] = {"weibull": Weibull, "normal": Probit, "logistic": Logistic}
MOST_GUESS = 0.75
# Unless high levels were tested, any shallow curve fits as well as a steep one with many lapses. This cost,
# in log-likelihood for a lapse rate of 1, settles such ties and little else.
_LAPSE_COST = 10.0
# The mean at a level of zero on a log axis. Every F is exactly 0 there, and its square is still finite.
_NO_STIMULUS = -1e30


class Guess(Lapse):
    """The guess rate γ: a share of trials that succeed whatever the level."""

    name = "guess"
    upper = MOST_GUESS


class Slope(Term):
    """The slope b.

    Levels cannot show a curve that rises between two neighbours, and its likelihood may have no peak. So a
    slope beyond ``steepest`` costs half the square of the log of its excess. Shallower ones cost nothing.
    """

    name = "slope"
    standardised = False
    lower = 1e-3  # flat over the whole range

    def __init__(self, positions: Floats, steepest: float) -> None:
        super().__init__(positions)
        self.steepest = steepest
        self.upper = 1e3 * steepest  # which costs 24, and so is never within an interval

    def penalty(self, values: Floats) -> Penalty:
        """The cost of steepness. Its curvature is Gauss and Newton's, which stays positive."""
        excess = np.log(np.maximum(values / self.steepest, 1))
        return Penalty(excess**2 / 2, excess / values, (excess > 0) / values**2)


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
    def lapses_below(self) -> float:
        """The share of the lapse rate that raises the lower asymptote."""
        return 0.5 if self.chance is None else 0.0

    def asymptotes(self, lapse: float, guess: float) -> tuple[float, float]:
        """The lowest and the highest value of the curve."""
        return guess + self.lapses_below * lapse, 1 - (1 - self.lapses_below) * lapse

    def of(self, counts: Counts, steepest: float) -> Model:
        """The observer model of these counts."""
        cells, success, numbers = counts.rows()
        positions = counts.positions[cells]
        blank = ~np.isfinite(positions)
        terms = [Bias(), Slope(np.where(blank, 0, positions), steepest)]
        if self.chance is None:
            terms.append(Lapse(self.lapse, cost=_LAPSE_COST))
        else:
            terms.append(Lapse(self.lapse, guesses=1.0 - success, cost=_LAPSE_COST))
            terms.append(Guess(self.chance, guesses=1.0 * success))
        offset = _NO_STIMULUS * blank if blank.any() else None
        return Model(self.family(success), terms, frequencies=numbers, offset=offset)

    def crossing(
        self, criterion: float | None, lapse: Floats, guess: Floats
    ) -> tuple[Floats, Floats, Floats]:
        """The value of a + b·u at which P is the criterion, and its derivatives in λ and γ.

        None stands for the point midway between the asymptotes.
        """
        if criterion is None:
            zeros = np.zeros_like(lapse)
            return self.family.quantile(zeros + 0.5), zeros, zeros
        span = 1 - guess - lapse
        wanted = (criterion - guess - self.lapses_below * lapse) / span
        share = np.clip(wanted, 1e-9, 1 - 1e-9)  # rates at which the criterion is never reached stay finite
        mean = self.family.quantile(share)
        per_probability = (share == wanted) / (span * self.family.slope_at(mean))
        return mean, (share - self.lapses_below) * per_probability, (share - 1) * per_probability
