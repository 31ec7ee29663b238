"""Ratings: the decision variable plus Gaussian noise falls between two criteria."""

import numpy as np
from scipy.special import ndtr, ndtri

from idealobserver.core.arrays import Bools, Floats, Ints
from idealobserver.model.derivatives import Derivatives, pair
from idealobserver.model.families import MEAN, Family, Predictors, Rows, normal_density
from idealobserver.model.terms import Branch, Term

UPPER = "upper"
LOWER = "lower"
# Where the end categories end. Φ is exactly 0 or 1 there.
_FAR = 1e3


class Ordinal(Family):
    """P(category k) = Φ(cₖ₊₁ − mean) − Φ(cₖ − mean), with the criteria c from a term `Criteria`.

    ``categories`` are numbered from 0, and all occur. The criterion below the category ``middle`` is zero.
    """

    lapse_price = -np.inf

    def __init__(self, categories: Ints, middle: int) -> None:
        super().__init__(categories)
        self.categories = categories
        self.n_categories = int(categories.max()) + 1
        self.guessing = 1 / self.n_categories
        self.middle = middle
        self._ends = np.array([-_FAR * (categories == 0), _FAR * (categories == self.n_categories - 1)])

    @property
    def steady_criteria(self) -> Floats:
        """The criteria that give the categories' shares where the mean is always zero."""
        return ndtri(np.cumsum(np.bincount(self.categories))[:-1] / len(self.categories))

    def probability(self, predictors: Predictors, rows: Rows) -> Derivatives:
        """The area between the two criteria of the rating that was given."""
        below = predictors.get(LOWER, 0) + self._ends[0][rows] - predictors[MEAN]
        above = predictors.get(UPPER, 0) + self._ends[1][rows] - predictors[MEAN]
        side = np.copysign(1, -below)  # the nearer tail keeps its digits
        value = side * (ndtr(side * above) - ndtr(side * below))
        at_lower = normal_density(below)
        at_upper = normal_density(above)
        bend_lower = -below * at_lower
        bend_upper = above * at_upper
        found = Derivatives(value, {MEAN: at_lower - at_upper}, {(MEAN, MEAN): bend_lower + bend_upper})
        if UPPER in predictors:
            found.slopes.update({LOWER: -at_lower, UPPER: at_upper})
            for name, bend in ((LOWER, bend_lower), (UPPER, bend_upper)):
                found.curvatures.update({(name, name): bend, pair(MEAN, name): -bend})
        return found

    def shows_lapses(self, predictors: Predictors) -> Bools:
        """Where an end category is unlikely. A middle one can be so just by being narrow."""
        mean = np.ravel(predictors[MEAN])
        lowest = np.min(predictors.get(UPPER, 0))
        highest = np.max(predictors.get(LOWER, 0))
        shows: Bools = ndtr(np.minimum(lowest - mean, mean - highest)) < self.unlikely
        return shows


class Criteria(Term):
    """The gaps between the criteria of three categories or more."""

    name = "criteria"
    channel = name
    standardised = False
    lower = 1e-9  # at zero, rounding leaves the likelihood no slope by which a fit could come back
    is_positive = True
    tabled = False

    def __init__(self, family: Ordinal) -> None:
        n_gaps = family.n_categories - 2
        super().__init__(parameters=[f"gap_{number + 1}" for number in range(n_gaps)])
        self.start = np.diff(family.steady_criteria)
        summing = np.tri(n_gaps + 1, n_gaps, -1)
        self.to_criteria = summing - summing[family.middle - 1]
        each = np.pad(self.to_criteria, ((1, 1), (0, 0))).T  # the ends have no parameter
        self.branches = {
            LOWER: Branch(np.arange(n_gaps), each[:, family.categories]),
            UPPER: Branch(np.arange(n_gaps), each[:, family.categories + 1]),
        }
