"""One contrast over participants in each of many pixels, corrected by the maximum t."""

from typing import NamedTuple

import numpy as np
import scipy

from idealobserver.core.arrays import Floats, Ints, blocks
from idealobserver.core.errors import NotMeasurableError
from idealobserver.stats.block_permutations import block_labellings, sign_labellings
from idealobserver.stats.design import TINY_SINGLE

_ALPHA = 0.05
_ROUNDING = 1e-6  # the values may have been summed in single precision
# Statistics are found for this many labellings and columns at a time, to stay in the processor's cache.
_VALUES_AT_ONCE = 2**16
_FEWEST_COLUMNS = 64  # at a time, or the matrix products are slow
# Columns' and participants' variances are estimated in turn, and hardly change after this many rounds.
_SPREAD_ROUNDS = 3
_LEAST_VARIANCE = 1e-6  # of the most variable participant's, which keeps a logarithm finite
_TOO_FEW = "too few participants"


class PeakTest(NamedTuple):
    """Each column's t and corrected p, and the degrees of freedom of the highest t."""

    t: Floats
    p_corrected: Floats
    df: float


class ParticipantContrast:
    """A weighted sum of the groups' means and of the slopes on covariates, with its null labellings.

    A difference between people, or a slope, is tested by permuting their labels. Anything else is a mean,
    which is tested by flipping their signs. Both act on the residuals of the model that lacks the contrast
    (Freedman and Lane, 1983). The standard error is the sandwich HC2, so t is Student's for one group and
    Welch's for two.

    That is exact where people are alike. But a small group of variable people gives t long tails, which it
    loses once they are permuted among the others, and the maximum over pixels lies in those tails. So the
    labellings are searched a second time with each group keeping its own spread, and the larger p counts.

    Parameters
    ----------
    groups : int array, shape (n_participants,)
    covariates : array, shape (n_participants, n_covariates)
    contrast : array, shape (n_groups + n_covariates,)
    n_permutations, seed : int

    Attributes
    ----------
    weights : array, shape (n_participants,)
        Those of the participants' values in the estimate.
    """

    def __init__(
        self, groups: Ints, covariates: Floats, contrast: Floats, *, n_permutations: int, seed: int
    ) -> None:
        n_groups = len(contrast) - covariates.shape[1]
        predictors = np.hstack([np.eye(n_groups)[groups], covariates])
        if not predictors[:, contrast != 0].any(axis=0).all():
            raise NotMeasurableError(_TOO_FEW, "a group has nobody who was measured in every condition")
        self.groups = groups
        self.weights: Floats = contrast @ np.linalg.pinv(predictors, rtol=_ROUNDING)
        basis = scipy.linalg.orth(predictors, _ROUNDING)
        self._spare = np.maximum(1 - (basis**2).sum(axis=1), _ROUNDING)  # 1 less each one's leverage
        takes_part = np.abs(self.weights) > _ROUNDING * np.abs(self.weights).max()
        if (self._spare[takes_part] <= _ROUNDING).any():
            raise NotMeasurableError(_TOO_FEW, "a group needs two or more, and one more for each covariate")
        if np.abs(self.weights @ predictors - contrast).max() > _ROUNDING * np.abs(contrast).max():
            raise NotMeasurableError("confounded", "a covariate follows from the groups or from another")
        self._shares = self.weights**2 / self._spare  # of each squared residual, in the variance
        self._basis = basis
        self._nuisance = predictors @ scipy.linalg.null_space(contrast[None])

        is_mean = abs(self.weights.sum()) > _ROUNDING * np.abs(self.weights).sum()
        if is_mean:
            self._labellings = sign_labellings(len(groups), n_permutations, seed)
            self._signs = self._labellings.labels
            self._rows = np.broadcast_to(np.arange(len(groups)), self._signs.shape)
        else:
            _, first, kinds = np.unique(predictors, axis=0, return_index=True, return_inverse=True)
            self._labellings = block_labellings(kinds, np.zeros_like(kinds), n_permutations, seed)
            self._rows = first[self._labellings.labels]
            self._signs = np.ones_like(self._rows)
        # Labellings whose weights are the true ones, or their negatives, tie with them whatever the data.
        overlaps = np.abs(self._moved(self.weights) @ self.weights)
        smallest = self._labellings.p(overlaps / overlaps[0])
        if self._labellings.complete and smallest > _ALPHA:
            raise NotMeasurableError(_TOO_FEW, f"no permutation test of them can give p below {smallest:.2g}")

    def test(self, values: Floats, shared_variances: Floats | float = 0.0) -> PeakTest:
        """Two-sided tests of each column of values, of shape (n_participants, n_columns).

        ``shared_variances`` are those of errors that the participants have in common, which their spread
        cannot show.
        """
        residuals = values - self._basis @ (self._basis.T @ values)
        estimates = self.weights @ values
        if np.abs(residuals).max() <= _ROUNDING * np.abs(values).max():
            raise NotMeasurableError("no spread", "every participant has the same values")
        t = estimates / np.sqrt(self._shares @ residuals**2 + shared_variances + TINY_SINGLE)

        df = self._df(residuals[:, np.abs(t).argmax()])
        if not len(self._labellings.drawn):
            return PeakTest(t, np.full(len(t), np.nan), df)

        p = self._p(t, values, np.ones(len(values)))
        spreads = self._spreads(residuals)
        if np.ptp(spreads) > _ROUNDING:
            p = np.maximum(p, self._p(t, values, spreads))
        return PeakTest(t, p, df)

    def _df(self, residuals: Floats) -> float:
        """Satterthwaite's degrees of freedom in one column, with a variance for each group."""
        parts = self.weights**2 * self._group_means(residuals**2 / self._spare) + TINY_SINGLE
        return float(parts.sum() ** 2 / (parts**2 / self._spare).sum())

    def _group_means(self, values: Floats) -> Floats:
        return np.bincount(self.groups, values)[self.groups] / np.bincount(self.groups)[self.groups]

    def _spreads(self, residuals: Floats) -> Floats:
        """Each participant's relative SD, over all columns, as their group and covariates predict it."""
        squares = residuals**2 / self._spare[:, None]
        variances = np.ones(len(squares))
        for _ in range(_SPREAD_ROUNDS):
            of_columns = (1 / variances) @ squares + TINY_SINGLE
            own = squares @ (1 / of_columns)
            own = np.maximum(own / own.max(), _LEAST_VARIANCE)
            variances = np.exp(self._basis @ (self._basis.T @ np.log(own)))
            variances *= self._group_means(own / variances)
        return np.sqrt(variances)

    def _p(self, t: Floats, values: Floats, spreads: Floats) -> Floats:
        """Corrected p-values, if a residual takes on the spread of the participant to whom it is moved."""
        standardised = values / spreads[:, None]
        nuisance = self._nuisance / spreads[:, None]
        null = standardised - nuisance @ (np.linalg.pinv(nuisance, rtol=_ROUNDING) @ standardised)
        largest = self._largest_t(null / (np.linalg.norm(null, axis=0) + TINY_SINGLE), spreads)
        largest[0] = np.abs(t).max()
        return self._labellings.corrected_p(np.abs(t), largest)

    def _moved(self, column: Floats) -> Floats:
        """A column of the design under each labelling: shape (n_labellings, n_participants)."""
        moved: Floats = column[self._rows] * self._signs
        return moved

    def _largest_t(self, values: Floats, spreads: Floats) -> Floats:
        """Each labelling's largest |t| in any column. Expanding the variance spares the residuals."""
        gains, rotation = np.linalg.eigh(self._basis.T * self._shares @ self._basis)
        basis = (self._basis @ rotation).T * spreads
        fits = [self._moved(column) for column in basis]
        crossed = [self._moved(column) for column in basis * (gains[:, None] - 2 * self._shares)]
        weights = self._moved(self.weights * spreads)
        shares = (self._shares * spreads**2)[self._rows]
        largest = np.zeros(len(weights))
        for columns in blocks(values.shape[1], max(_VALUES_AT_ONCE // len(weights), _FEWEST_COLUMNS)):
            part = values[:, columns]
            variances = shares @ part**2
            for fit, cross in zip(fits, crossed, strict=True):
                variances += (fit @ part) * (cross @ part)
            squares = (weights @ part) ** 2 / np.maximum(variances, TINY_SINGLE)
            largest = np.maximum(largest, squares.max(axis=1))
        return np.sqrt(largest)
