"""Who was tested in which conditions, and the comparisons that this allows.

A *cell* holds one participant's trials in one *condition*, which is a level of every factor.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
import scipy

from idealobserver.core.arrays import Bools, Floats, Ints
from idealobserver.core.labels import combined

# The levels of a factor are compared in pairs up to this many: 28 pairs are the most to read.
MOST_COMPARED = 8
# A singular value, or a residual, below this share of the largest is rounding error.
_ROUNDING = 1e-8


class Comparison(NamedTuple):
    """Weighted sums of the conditions' means, or of their slopes on a covariate, that are tested together.

    Attributes
    ----------
    factors : tuple of int
    pair : tuple of int, or None
        For one factor of which two levels are compared: the earlier and the later.
    covariate : int or None
    weights : array, shape (n_sums, n_conditions)
        It has no rows where the design lacks the conditions that it needs.
    """

    factors: tuple[int, ...]
    pair: tuple[int, ...] | None
    covariate: int | None
    weights: Floats


class Design:
    """The cells of a study.

    Parameters
    ----------
    participants : int array, shape (n_cells,)
        Numbered from 0.
    levels : int array, shape (n_cells, n_factors)
        Each factor's, numbered from 0.
    covariates : array, shape (n_participants, n_covariates), optional

    Attributes
    ----------
    is_between : bool array, shape (n_factors,)
        Whether each participant had one level of it.
    conditions : int array, shape (n_conditions, n_factors)
        Those that occur, in sort order.
    condition, within : int array, shape (n_cells,)
        Each cell's row of ``conditions``, and of ``within_coding``.
    group : int array, shape (n_participants,)
        Each one's combination of the factors between participants.
    predictors : array, shape (n_participants, n_predictors)
        The groups, coded to sum to zero, and then the covariates in standard deviations.
    within_coding : array, shape (n_within, n_within)
        The same for the combinations of the factors within participants.
    """

    def __init__(self, participants: Ints, levels: Ints, covariates: Floats | None = None) -> None:
        self.participants = participants
        first_cells = np.unique(participants, return_index=True)[1]
        self.is_between: Bools = (levels == levels[first_cells[participants]]).all(axis=0)
        self.conditions, self._first_cells, self.condition = np.unique(
            levels, axis=0, return_index=True, return_inverse=True
        )
        self.group = combined(len(levels), *levels.T[self.is_between])[first_cells]
        self.within = combined(len(levels), *levels.T[~self.is_between])
        self.within_coding = _summing_to_zero(self.within.max() + 1)
        self._group_coding = _summing_to_zero(self.group.max() + 1)

        if covariates is None:
            covariates = np.zeros((len(first_cells), 0))
        self._spreads = covariates.std(axis=0)
        standardised = (covariates - covariates.mean(axis=0)) / self._spreads
        self.predictors = np.hstack([self._group_coding[self.group], standardised])
        self._supported: dict[tuple[bytes, int | None], Bools] = {}

    @property
    def n_participants(self) -> int:
        """The number of participants."""
        return len(self.predictors)

    def of_conditions(self, covariate: int | None = None) -> tuple[Floats, Ints]:
        """Each condition's predictors, and its row of ``within_coding``.

        They give its mean at the covariates' means, or its change per unit of one covariate.
        """
        n_groups = len(self._group_coding)
        predictors = np.zeros((len(self.conditions), self.predictors.shape[1]))
        if covariate is None:
            predictors[:, :n_groups] = self._group_coding[self.group[self.participants[self._first_cells]]]
        else:
            predictors[:, n_groups + covariate] = 1 / self._spreads[covariate]
        return predictors, self.within[self._first_cells]

    def supported(self, measured: Bools, covariate: int | None = None) -> Bools:
        """Which rows of `of_conditions` the ``measured`` cells determine, without anyone fitted exactly.

        A participant who is fitted exactly, as in a group of one, shows nothing of how people differ.
        """
        key = (measured.tobytes(), covariate)
        if key not in self._supported:
            wanted, within = self.of_conditions(covariate)
            supported = np.zeros(len(wanted), dtype=bool)
            for code in range(len(self.within_coding)):
                present = self.predictors[self.participants[measured & (self.within == code)]]
                leverages = (present * np.linalg.pinv(present, rtol=_ROUNDING).T).sum(axis=1)
                spare = present[leverages < 1 - _ROUNDING]
                own = wanted[within == code]
                missed = own - own @ np.linalg.pinv(spare, rtol=_ROUNDING) @ spare
                supported[within == code] = np.abs(missed).max(axis=1) < _ROUNDING * np.abs(own).max(axis=1)
            self._supported[key] = supported
        return self._supported[key]

    def comparisons(self) -> Iterator[Comparison]:
        """Main effects with their pairs, interactions, and each covariate with its change within people."""
        n_levels = self.conditions.max(axis=0) + 1
        varying = np.flatnonzero(n_levels > 1).tolist()
        for factors in _subsets(varying):
            joint = [scipy.linalg.helmert(n_levels[factor]) for factor in factors]
            if (n_levels[list(factors)] == 2).all():
                joint = [np.array([[-1.0, 1.0]])] * len(factors)
            if len(factors) > 1 or len(joint[0]) > 1:
                yield Comparison(factors, None, None, self._averaged(factors, joint))
            if len(factors) == 1 and n_levels[factors[0]] <= MOST_COMPARED:
                each = np.eye(n_levels[factors[0]])
                for earlier, later in combinations(range(len(each)), 2):
                    weights = self._averaged(factors, [each[[later]] - each[[earlier]]])
                    yield Comparison(factors, (earlier, later), None, weights)

        for covariate in range(len(self._spreads)):
            yield Comparison((), None, covariate, self._averaged((), []))
            for factor in np.flatnonzero(~self.is_between).tolist():
                steps = np.diff(np.eye(n_levels[factor]), axis=0)
                yield Comparison((factor,), None, covariate, self._averaged((factor,), [steps]))

    def _averaged(self, factors: tuple[int, ...], sums: Sequence[Floats]) -> Floats:
        """The product of each factor's weighted sums, averaged over the other factors.

        Only those levels of the others count at which every condition that the sums need was tested.
        """
        n_conditions = len(self.conditions)
        weights = np.ones((1, n_conditions))
        n_needed = 1
        for factor, own in zip(factors, sums, strict=True):
            weights = (weights[:, None] * own[:, self.conditions[:, factor]]).reshape(-1, n_conditions)
            n_needed *= own.any(axis=0).sum()
        others = combined(n_conditions, *np.delete(self.conditions, factors, axis=1).T)
        is_whole = np.bincount(others, weights.any(axis=0)) == n_needed
        if not is_whole.any():
            return weights[:0]
        averaged: Floats = weights * is_whole[others] / is_whole.sum()
        return averaged


def _summing_to_zero(n_levels: int) -> Floats:
    """A column of ones, and then orthogonal contrasts of the same length."""
    coding: Floats = scipy.linalg.helmert(n_levels, full=True).T * np.sqrt(n_levels)
    return coding


def _subsets(items: Sequence[int]) -> Iterator[tuple[int, ...]]:
    for size in range(1, len(items) + 1):
        yield from combinations(items, size)
