"""The test of a link between held-out evidence and the response, with stretches of time as its units.

Brain and behaviour both drift, and both carry the last stimulus, so trials are far from independent even
without a link. Stretches of a run, each with its own mean, nearly are.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import orth

from idealobserver.core.arrays import Floats, Ints
from idealobserver.core.errors import NotMeasurableError
from idealobserver.core.wording import counted
from idealobserver.stats.classifiers.shrinkage import group_means
from idealobserver.stats.design import TINY

# Shorter stretches would share too much drift with their neighbours, and longer ones be too few.
LEAST_STRETCH = 10
# Fewer stretches in which the response varies give Student's t next to no degrees of freedom.
_FEWEST_STRETCHES = 4
# Degrees of freedom that the regression must leave.
_FEWEST_DF = 8
# If the other columns leave less than this of a column of unit length, the rest is rounding error.
_ROUNDING = 1e-8


@dataclass(frozen=True)
class Link:
    """The trials of one test, in order of time, with all that is held constant.

    Attributes
    ----------
    rows, trial_of : arrays, shape (n_rows,)
        The decoded rows that take part, and the trial of each. A block of volumes is one trial.
    state, response : arrays, shape (n_trials,)
    runs : array, shape (n_trials,)
    terms : array, shape (n_trials, n_terms)
        The state, its neighbours and the controls.
    """

    rows: Ints
    trial_of: Ints
    state: Floats
    response: Floats
    runs: Ints
    terms: Floats

    def check(self) -> None:
        """Raise `NotMeasurableError` if these trials allow no test."""
        n_trials = len(self.response)
        if not n_trials or self.df < _FEWEST_DF:
            raise NotMeasurableError("too few trials", f"{counted(n_trials, 'trial')} with a response")
        unexplained = np.abs(self._response_residuals) > _ROUNDING * np.abs(self.response).max()
        if not unexplained.any():
            raise NotMeasurableError(
                "no errors",
                "the responses follow from the stimuli, so nothing is left for the brain to predict",
            )
        if self.n_stretches < _FEWEST_STRETCHES:
            raise NotMeasurableError(
                "too few trials",
                f"the test needs {_FEWEST_STRETCHES} runs, or stretches of {LEAST_STRETCH} trials, and has "
                f"{self.n_stretches}",
            )

    @cached_property
    def stretches(self) -> Ints:
        """Each trial's stretch. A run is cut into equal ones, as many as it has room for."""
        sizes = np.bincount(self.runs)
        n_each = np.where(sizes > 0, np.maximum(sizes // LEAST_STRETCH, 1), 0)
        within_run = self._positions * n_each[self.runs] // sizes[self.runs]
        stretches: Ints = (np.cumsum(n_each) - n_each)[self.runs] + within_run
        return stretches

    @property
    def n_stretches(self) -> int:
        """The number of stretches in all the runs."""
        return int(self.stretches.max()) + 1

    @property
    def df(self) -> int:
        """The degrees of freedom that the regression leaves."""
        return len(self.response) - self.n_stretches - len(self._basis.T)

    @cached_property
    def nuisance(self) -> Floats:
        """The terms, with each trial's position in its run, as a share of the run."""
        return np.column_stack([self.terms, self._positions / np.bincount(self.runs)[self.runs]])

    def of_trials(self, evidence: Floats) -> Floats:
        """Each trial's mean evidence. The last axis is of all the decoded rows, and becomes one of trials."""
        return group_means(evidence[..., self.rows].T, self.trial_of).T

    def residuals(self, values: Floats) -> Floats:
        """What the stretches' means and the terms leave of values, whose last axis is of trials."""
        centred = self._centred(values.T).T
        explained: Floats = centred @ self._basis @ self._basis.T
        return centred - explained

    def parts(self, evidence: Floats) -> Floats:
        """Each stretch's part in the partial correlation with the response: their sum is that correlation.

        ``evidence`` has shape (n_sets, n_decoded_rows), and the answer (n_sets, n_stretches).
        """
        residuals = self.residuals(self.of_trials(evidence))
        lengths = np.linalg.norm(residuals, axis=1) * np.linalg.norm(self._response_residuals)
        products = (residuals * self._response_residuals).T
        sums = group_means(products, self.stretches).T * np.bincount(self.stretches)
        parts: Floats = sums / np.maximum(lengths, TINY)[:, None]
        return parts

    @cached_property
    def _response_residuals(self) -> Floats:
        return self.residuals(self.response)

    @cached_property
    def _positions(self) -> Ints:
        """How many of these trials came before each in its run."""
        order = np.argsort(self.runs, kind="stable")
        positions = np.empty(len(order), dtype=int)
        positions[order] = np.arange(len(order)) - np.searchsorted(self.runs[order], self.runs[order])
        return positions

    @cached_property
    def _basis(self) -> Floats:
        return independent_columns(self._centred(self.nuisance), self.nuisance)

    def _centred(self, columns: Floats) -> Floats:
        return columns - group_means(columns, self.stretches)[self.stretches]


def independent_columns(centred: Floats, columns: Floats) -> Floats:
    """An orthonormal basis of some columns once they are ``centred``, whatever their units."""
    lengths = np.linalg.norm(centred, axis=0)
    varies = lengths > _ROUNDING * np.linalg.norm(columns, axis=0)
    basis: Floats = orth(centred[:, varies] / lengths[varies], _ROUNDING) if varies.any() else centred[:, :0]
    return basis


def student_t(parts: Floats) -> Floats:
    """Student's t for the mean of the stretches' parts, which lie on the last axis."""
    error = parts.std(axis=-1, ddof=1) / np.sqrt(parts.shape[-1])
    t: Floats = parts.mean(axis=-1) / np.maximum(error, TINY)
    return t
