"""What a fitted population says: its means and their tests, its spread, and each participant's values.

Tests take the participant as the unit. They use the cluster-robust covariance CR2, with Satterthwaite's
degrees of freedom and Hotelling's form for joint tests (Tipton and Pustejovsky, 2015). With ample trials they
are Student's and Welch's t tests, whatever the model got wrong about the trials.
"""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.special import fdtrc, stdtrit

from idealobserver.core.arrays import Floats, blocks
from idealobserver.model.population.design import Design
from idealobserver.model.population.mixed import Solution, diagonal

# The SD of a prior that says nothing, in standardised units.
WIDE_SD = 10.0
# A participant with a leverage this near 1 is fitted exactly, and so shows no spread.
_EXACT = 1e-4
# Participants whose variance is under this share of what the model expects are copies of each other.
_ALIKE = 1e-6
# What the priors add to a variance counts this many times, since a population may lie far from them: one
# that never lapses is infinitely far on the logit scale.
_PRIOR_DOUBT = 2
# A weight below this share of the sizes of its terms is what rounding left of a zero.
_ROUNDING = 1e-12
_TINY = 1e-100  # keeps a divisor above zero
# Bounds the memory of the tests that are made at once: 32 MB for each array.
_VALUES_AT_ONCE = 2**22


class Readout(NamedTuple):
    """Readings of a cell's parameters: weighted sums plus offsets, which may differ between conditions.

    A reading that is not linear also has a ``remainder`` in each cell, whose mean in each condition is zero.
    """

    weights: Floats  # (n_conditions, n_readings, n_parameters)
    offsets: Floats  # (n_conditions, n_readings)
    remainders: Floats  # (n_cells, n_readings)

    @staticmethod
    def linear(design: Design, weights: Floats, offsets: Floats) -> "Readout":
        """The readout with the same weights, (n_readings, n_parameters), in every condition."""
        n_conditions = len(design.conditions)
        remainders = np.zeros((len(design.condition), len(weights)))
        return Readout(
            np.tile(weights, (n_conditions, 1, 1)), np.tile(offsets, (n_conditions, 1)), remainders
        )


class Tests(NamedTuple):
    """Arrays of shape (n_comparisons, n_readings). ``estimate`` and ``se`` are those of a test's first sum.

    Attributes
    ----------
    statistic : array
        Hotelling's F, which for one sum is t².
    undetermined : bool array
        Whether the trials say so little that a wide prior gives most of the variance.
    alike : bool array
        Whether the participants do not differ at all, so that there is no spread to test against.
    """

    estimate: Any
    se: Any
    statistic: Any
    df: Any
    p: Any
    undetermined: Any
    alike: Any

    @property
    def limits(self) -> Floats:
        """Low and high, along a new first axis."""
        limits: Floats = self.estimate + np.multiply.outer([-1, 1], stdtrit(self.df, 0.975) * self.se)
        return limits

    def of(self, comparison: int, reading: int) -> "Tests":
        """One test."""
        return Tests(*(each[comparison, reading] for each in self))


class Population:
    """A fitted population.

    Parameters
    ----------
    design : Design
    coding : array, shape (n_within, n_parameters, q)
    offset : array, shape (n_parameters,)
        A cell's parameters are its coding times the participant's coefficients, plus this.
    solution : Solution
    member : int
        Of the solution's batch.
    refits : array, shape (2, n_folds, n_predictors, q), optional
        How β moved without each fold: refitted, and with the summaries and Σ frozen.
    """

    def __init__(
        self,
        design: Design,
        coding: Floats,
        offset: Floats,
        solution: Solution,
        *,
        member: int = 0,
        refits: Floats | None = None,
    ) -> None:
        self.design = design
        self._coding = coding
        self._offset = offset
        self._refits = refits
        self._precision = solution.prior.precision.ravel()
        self._beta = solution.beta[member].ravel()
        self._covariance = solution.covariance[member]
        self._between = solution.between[member]
        self._weights = solution.weights[member]
        self._scores = solution.scores[member]
        self._mean_covariances = solution.mean_covariances[member]
        self._means = solution.means[member]

    def tests(self, sums: Floats, readout: Readout, covariate: int | None = None) -> Tests:
        """Estimate and test weighted sums of the conditions' means, or of their slopes on a covariate.

        ``sums`` has shape (n_comparisons, n_sums, n_conditions). Those of one comparison are tested together.
        """
        design = self.design
        n_sums = sums.shape[1]
        predictors, within = design.of_conditions(covariate)
        of_conditions = predictors[:, None, :, None] * (readout.weights @ self._coding[within])[:, :, None]
        of_conditions = of_conditions.reshape(len(within), -1, len(self._beta)).swapaxes(0, 1)
        contrasts = sums[:, None] @ of_conditions  # (comparison, reading, sum, len(β))
        # Of a parameter that conditions share, their differences must leave nothing at all.
        contrasts[np.abs(contrasts) < _ROUNDING * (np.abs(sums[:, None]) @ np.abs(of_conditions))] = 0
        estimates = contrasts @ self._beta

        unexplained = np.zeros((design.n_participants, *estimates.shape))
        if covariate is None:
            estimates += (sums @ (readout.weights @ self._offset + readout.offsets)).mT
        if covariate is None and readout.remainders.any():
            sizes = np.bincount(design.condition)[design.condition, None]
            shares = readout.remainders / np.sqrt(np.maximum(sizes * (sizes - 1), 1))
            of_cells = np.einsum("tkc,cg->ctgk", sums[..., design.condition], shares)
            np.add.at(unexplained, design.participants, of_cells)

        contrasts = contrasts.reshape(-1, n_sums, len(self._beta))
        unexplained = unexplained.reshape(design.n_participants, -1, n_sums).swapaxes(0, 1)
        size = max(design.n_participants, len(self._beta)) * len(self._beta) * n_sums**2
        found = [
            self._tested(contrasts[some], estimates.reshape(-1, n_sums)[some], unexplained[some])
            for some in blocks(len(contrasts), _VALUES_AT_ONCE // size)
        ]
        return Tests(*(np.concatenate(each).reshape(len(sums), -1) for each in zip(*found, strict=True)))

    def spreads(self, readout: Readout) -> Floats:
        """The SD between participants of each reading in each condition: (n_conditions, n_readings).

        Σ serves all groups, and its shrunken correlations even out the conditions. So what a condition's own
        participants show beyond it is added, which with ample trials gives the SD of their own values.
        """
        design = self.design
        coefficients = readout.weights @ self._coding[design.of_conditions()[1]]
        pulls = coefficients @ self._between
        variances = (pulls * coefficients).sum(axis=2)
        expected = self._weights - self._weights @ self._mean_covariances @ self._weights
        for condition, pull in enumerate(pulls):
            cells = design.condition == condition
            people = design.participants[cells]
            shown = (self._scores[people, :, 0] @ pull.T + readout.remainders[cells]) ** 2
            predicted = (pull @ expected[people].sum(axis=0) * pull).sum(axis=1)
            variances[condition] += (shown.sum(axis=0) - predicted) / max(len(people) - 1, 1)
        spreads: Floats = np.sqrt(np.maximum(variances, 0))
        return spreads

    def cells(self, readout: Readout) -> tuple[Floats, Floats]:
        """Each cell's partially pooled readings and their standard errors: (n_cells, n_readings).

        The errors allow for uncertainty in β, and for variances that are one of their own standard errors
        larger: where trials are few, an estimated variance is often zero.
        """
        design = self.design
        identity = np.eye(len(self._between))
        variance_errors = np.diag(np.sqrt(2 / np.maximum((diagonal(self._weights) ** 2).sum(axis=0), 2)))
        between = self._between + variance_errors
        widened_weights = np.linalg.solve(identity + self._weights @ variance_errors, self._weights)
        pooling = identity - between @ widened_weights
        covariances = pooling @ between + pooling @ self._mean_covariances @ pooling.mT

        weights = readout.weights[design.condition]
        means = (weights @ self.posteriors()[0][..., None])[..., 0] + readout.offsets[design.condition]
        coefficients = weights @ self._coding[design.within]
        variances = (coefficients @ covariances[design.participants] * coefficients).sum(axis=2)
        return means + readout.remainders, np.sqrt(np.maximum(variances, 0))

    def posteriors(self) -> tuple[Floats, Floats]:
        """The mean and the covariance of each cell's parameters, if β and Σ were known."""
        participants = self.design.participants
        coding = self._coding[self.design.within]
        covariances = self._between - self._between @ self._weights @ self._between
        means = (coding @ self._means[participants])[..., 0] + self._offset
        return means, coding @ covariances[participants] @ coding.mT

    @cached_property
    def _adjustments(self) -> Floats:
        """CR2's matrices, which undo the shrinking of each participant's residual by the fit of β."""
        root = np.linalg.cholesky(self._mean_covariances)
        leverages, axes = np.linalg.eigh(root.mT @ self._weights @ root)
        left = 1 - leverages
        factors = (left > _EXACT) / np.sqrt(np.maximum(left, _EXACT))
        adjustments: Floats = np.linalg.solve(root.mT, axes * factors[:, None] @ (root @ axes).mT)
        return adjustments

    def _tested(self, contrasts: Floats, estimates: Floats, unexplained: Floats) -> Tests:
        """``contrasts`` has shape (n_tests, n_sums, len(β)). ``unexplained`` adds to the influences."""
        n_tests, n_sums, _ = contrasts.shape
        predictors = self.design.predictors
        moved = contrasts @ self._covariance
        # How each participant's score moves each sum: (test, participant, sum, q).
        pulls = predictors @ moved.reshape(n_tests, n_sums, predictors.shape[1], -1)
        pulls = pulls.swapaxes(1, 2) @ self._adjustments
        influences = (pulls @ self._scores)[..., 0] + unexplained
        of_people = influences.mT @ influences
        of_prior = moved * self._precision @ moved.mT
        covariance = of_people + _PRIOR_DOUBT * of_prior
        wishart_df = self._degrees_of_freedom(pulls, of_prior)
        if self._refits is not None:
            deviations = self._refits.reshape(2, 1, -1, len(self._beta)) @ contrasts.mT
            refitted, frozen = (deviations**2).sum(axis=2)
            factors = np.sqrt(np.maximum(refitted / (frozen + _TINY), 1))
            covariance *= factors[:, :, None] * factors[:, None]
            # The share of the variance that the refits add is known from only a few folds.
            added = np.mean(1 - factors**-2, axis=1)
            wishart_df = np.minimum(wishart_df, (self._refits.shape[1] - 1) / (added**2 + _TINY))

        df = wishart_df - n_sums + 1
        chi2 = estimates[:, None] @ np.linalg.pinv(covariance, hermitian=True) @ estimates[..., None]
        statistic = chi2.ravel() * df / (wishart_df * n_sums)

        modelled = (moved * contrasts).sum(axis=2)
        of_wide_prior = moved**2 @ (self._precision * (self._precision <= WIDE_SD**-2))
        return Tests(
            estimates[:, 0],
            np.sqrt(covariance[:, 0, 0]),
            statistic,
            df,
            fdtrc(n_sums, df, statistic),
            undetermined=(2 * of_wide_prior > modelled).any(axis=1),
            alike=(diagonal(of_people) <= _ALIKE * (modelled - diagonal(of_prior))).any(axis=1),
        )

    def _degrees_of_freedom(self, pulls: Floats, of_prior: Floats) -> Floats:
        """The degrees of freedom of a Wishart that varies as the robust covariance does under the model.

        The influences of participants i and j on sums s and t have the covariance Ω[s, t, i, j]: ``own`` if
        i is j, less the product of their rows of ``shared``.
        """
        n_tests, n_participants, n_sums, _ = pulls.shape
        weighted = pulls @ self._weights
        own = weighted @ pulls.mT  # (test, participant, sum, sum)
        shared = self.design.predictors[:, None, :, None] * weighted[:, :, :, None]
        shared = shared.reshape(n_tests, n_participants, n_sums, -1) @ np.linalg.cholesky(self._covariance)
        alike = shared @ shared.mT

        # In units in which the expected covariance is the identity.
        values, axes = np.linalg.eigh((own - alike).sum(axis=1) + of_prior)
        whitening = (axes / np.sqrt(np.maximum(values, _TINY))[:, None])[:, None]
        own = whitening.mT @ own @ whitening
        alike = whitening.mT @ alike @ whitening
        shared = (whitening.mT @ shared).swapaxes(1, 2)  # (test, sum, participant, len(β))

        # The sum over s, t, i and j of Ω[s, t]·Ω[t, s] + Ω[s, s]·Ω[t, t], without an array of all pairs.
        crossed = shared[:, :, None].mT @ shared[:, None]
        variance = (crossed * (crossed + crossed.mT)).sum(axis=(1, 2, 3, 4))
        variance += (own * (own - 2 * alike)).sum(axis=(1, 2, 3))
        own_trace = diagonal(own).sum(axis=2)
        alike_trace = diagonal(alike).sum(axis=2)
        variance += (own_trace * (own_trace - 2 * alike_trace)).sum(axis=1)
        matched = n_sums * (n_sums + 1) / np.maximum(variance, _TINY)
        df: Floats = np.minimum(matched, max(n_participants - 1, 1))
        return df
