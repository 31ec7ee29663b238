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
from idealobserver.model.population.mixed import Prior, Solution

# The SD of a prior that says nothing, in standardised units.
WIDE = 10.0
# A participant with a leverage this near 1 is fitted exactly, and so shows no spread.
_EXACT = 1e-4
# Participants whose variance is under this share of what their trials alone would give are copies.
_ALIKE = 1e-6
_TINY = 1e-100
_CELLS_AT_ONCE = 2**22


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

    def shifted(self, offset: float) -> "Tests":
        """One sum's test with a number added to it."""
        estimate = self.estimate + offset
        statistic = (estimate / max(self.se, _TINY)) ** 2
        return self._replace(estimate=estimate, statistic=statistic, p=fdtrc(1, self.df, statistic))


class Population:
    """A fitted population.

    Parameters
    ----------
    design : Design
    coding : array, shape (n_within, n_parameters, q)
    offset : array, shape (n_parameters,)
        A cell's parameters are its coding times the participant's coefficients, plus this.
    solution : Solution
    prior : Prior
    member : int
        Of the solution's batch.
    refits : pair of arrays, shape (n_folds, n_predictors, q), optional
        How β moved without each fold: refitted, and with the summaries and Σ frozen.
    """

    def __init__(
        self,
        design: Design,
        coding: Floats,
        offset: Floats,
        solution: Solution,
        prior: Prior,
        *,
        member: int = 0,
        refits: tuple[Floats, Floats] | None = None,
    ) -> None:
        self.design = design
        self._coding = coding
        self._offset = offset
        self._precision = prior.precision.ravel()
        self._refits = refits
        self._beta = solution.beta[member].ravel()
        self._covariance = solution.covariance[member]
        self._between = solution.between[member]
        self._weights = solution.weights[member]
        self._scores = solution.scores[member]
        self._doubts = solution.doubts[member]
        self._means = solution.means[member]

    def tests(self, sums: Floats, readout: Floats, covariate: int | None = None) -> Tests:
        """Estimate and test weighted sums of the conditions' means, or of their slopes on a covariate.

        Parameters
        ----------
        sums : array, shape (n_comparisons, n_sums, n_conditions)
            The sums of one comparison are tested together.
        readout : array, shape (n_readings, n_parameters)
            Each row is a weighted sum of a cell's parameters.
        """
        predictors, within = self.design.of_conditions(covariate)
        coefficients = readout @ self._coding[within]  # (condition, reading, q)
        contrasts = np.einsum("tkc,cr,cgq->tgkrq", sums, predictors, coefficients)
        contrasts = contrasts.reshape(-1, sums.shape[1], len(self._beta))
        estimates = contrasts @ self._beta
        if covariate is None:
            estimates += (sums.sum(axis=2)[:, None] * (readout @ self._offset)[:, None]).reshape(
                estimates.shape
            )
        size = max(self.design.n_participants, len(self._beta)) * len(self._beta) * sums.shape[1] ** 2
        parts = [
            self._tested(contrasts[some], estimates[some])
            for some in blocks(len(contrasts), _CELLS_AT_ONCE // size)
        ]
        return Tests(*(np.concatenate(each).reshape(len(sums), -1) for each in zip(*parts, strict=True)))

    def spreads(self, readout: Floats) -> Floats:
        """The SD between participants of each reading in each condition: (n_conditions, n_readings)."""
        coefficients = readout @ self._coding[self.design.of_conditions()[1]]
        return np.sqrt((coefficients @ self._between * coefficients).sum(axis=2))

    def cells(self, readout: Floats) -> tuple[Floats, Floats]:
        """Each cell's partially pooled readings and their SDs: (n_cells, n_readings)."""
        pooling = np.eye(len(self._between)) - self._between @ self._weights
        covariances = pooling @ self._between + pooling @ self._doubts @ pooling.mT
        participants = self.design.participants
        coefficients = readout @ self._coding[self.design.within]
        means = (coefficients @ self._means[participants])[..., 0] + readout @ self._offset
        variances = (coefficients @ covariances[participants] * coefficients).sum(axis=2)
        return means, np.sqrt(np.maximum(variances, 0))

    def pooling(self, gradients: Floats) -> tuple[Floats, Floats]:
        """How far pooling has pulled one reading of each cell, and its standard error from own trials alone.

        Each cell has a readout of its own, in ``gradients`` of shape (n_cells, n_parameters).
        """
        participants = self.design.participants
        coefficients = gradients[:, None] @ self._coding[self.design.within]
        spread = coefficients @ self._between
        before = (spread @ coefficients.mT).ravel()  # the variance without the participant's trials
        learnt = np.maximum((spread @ self._weights[participants] @ spread.mT).ravel(), _TINY)
        left = np.maximum(before / learnt - 1, 0)
        return -(spread @ self._scores[participants]).ravel() * left, np.sqrt(before * left)

    @cached_property
    def _adjustments(self) -> Floats:
        """CR2's matrices, which undo the shrinking of each participant's residual by the fit of β."""
        root = np.linalg.cholesky(self._doubts)
        leverages, axes = np.linalg.eigh(root.mT @ self._weights @ root)
        left = 1 - leverages
        factors = (left > _EXACT) / np.sqrt(np.maximum(left, _EXACT))
        adjustments: Floats = np.linalg.solve(root.mT, axes * factors[:, None] @ (root @ axes).mT)
        return adjustments

    def _tested(self, contrasts: Floats, estimates: Floats) -> Tests:
        """``contrasts`` has shape (n_tests, n_sums, len(β))."""
        n_tests, n_sums, _ = contrasts.shape
        predictors = self.design.predictors
        moved = contrasts @ self._covariance
        # How each participant's score moves each sum: (test, participant, sum, q).
        pulls = predictors @ moved.reshape(n_tests, n_sums, predictors.shape[1], -1)
        pulls = pulls.swapaxes(1, 2) @ self._adjustments
        influences = (pulls @ self._scores)[..., 0]
        of_prior = moved * self._precision @ moved.mT
        of_people = influences.mT @ influences
        covariance = of_people + of_prior
        if self._refits is not None:
            refitted, frozen = (
                np.square(contrasts @ each.reshape(len(each), -1).T).sum(axis=2) for each in self._refits
            )
            factors = np.sqrt(np.maximum(refitted / (frozen + _TINY), 1))
            covariance *= factors[:, :, None] * factors[:, None]
            self.factors = factors

        df = self._degrees_of_freedom(pulls, of_prior)
        chi2 = (estimates[:, None] @ np.linalg.pinv(covariance, hermitian=True) @ estimates[..., None])[
            :, 0, 0
        ]
        denominator_df = df - n_sums + 1
        statistic = chi2 * denominator_df / (df * n_sums)
        of_wide_prior = (moved**2) @ (self._precision * (self._precision <= WIDE**-2))
        modelled = (moved * contrasts).sum(axis=2)
        undetermined = (2 * of_wide_prior > modelled).any(axis=1)
        alike = (
            of_people.diagonal(axis1=1, axis2=2) <= _ALIKE * (modelled - of_prior.diagonal(axis1=1, axis2=2))
        ).any(axis=1)
        p = fdtrc(n_sums, denominator_df, statistic)
        return Tests(
            estimates[:, 0], np.sqrt(covariance[:, 0, 0]), statistic, denominator_df, p, undetermined, alike
        )

    def _degrees_of_freedom(self, pulls: Floats, of_prior: Floats) -> Floats:
        """Those of a Wishart distribution that varies as the robust covariance does under the model.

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
        own, alike = (whitening.mT @ each @ whitening for each in (own, alike))
        shared = (whitening.mT @ shared).swapaxes(1, 2)  # (test, sum, participant, len(β))

        # The sum over s, t, i and j of Ω[s, t]·Ω[t, s] + Ω[s, s]·Ω[t, t], without an array of all pairs.
        crossed = shared[:, :, None].mT @ shared[:, None]
        variance = (crossed * (crossed + crossed.mT)).sum(axis=(1, 2, 3, 4))
        variance += (own * (own - 2 * alike)).sum(axis=(1, 2, 3))
        own_trace, alike_trace = (np.einsum("tnkk->tn", each) for each in (own, alike))
        variance += (own_trace * (own_trace - 2 * alike_trace)).sum(axis=1)
        df: Floats = n_sums * (n_sums + 1) / np.maximum(variance, _TINY)
        return np.minimum(df, n_participants - 1)
