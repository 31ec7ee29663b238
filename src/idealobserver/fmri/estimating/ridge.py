"""Ridge regression from patterns to functions of the label, for any split of the trials."""

import numpy as np
from scipy.linalg.lapack import dposv, dpotrf, dpotri

from idealobserver.core.arrays import Bools, Floats, Ints
from idealobserver.fmri.patterns import Patterns, scaled, trial_products


class Ridge:
    """Voxels have unit variance, and the penalty is the number of trials: a shrinkage of about a half.

    The patterns are visited once. With more voxels than trials, one inverse P = (XXᵀ + nI)⁻¹ serves every
    split: targets F on the untrained trials S are predicted as F_S − P_SS⁻¹(PF)_S.
    """

    def __init__(self, patterns: Patterns, scales: Floats) -> None:
        n_trials = len(patterns.rows)
        self._values = scaled(patterns, scales) if len(scales) < n_trials else None
        if self._values is None:
            self._matrix = _inverse(trial_products(patterns, scales) + n_trials * np.eye(n_trials))
        else:
            self._matrix = self._values.T @ self._values + n_trials * np.eye(len(scales))

    def predictions(self, targets: Floats, trained: Bools, tested: Ints) -> Floats:
        """Fit the ``trained`` trials, and predict the ``tested`` ones. ``targets`` have a row per trial."""
        predicted: Floats
        if self._values is None:
            left_out = np.flatnonzero(~trained)
            rows = self._matrix[left_out]
            predicted = targets[left_out] - _solve(rows[:, left_out], rows @ targets)
            return predicted[np.searchsorted(left_out, tested)]
        unused = self._values[~trained]
        sums = self._values.T @ (targets * trained[:, None])
        predicted = self._values[tested] @ _solve(self._matrix - unused.T @ unused, sums)
        return predicted


def _solve(matrix: Floats, vectors: Floats) -> Floats:
    """Solve a positive definite system. SciPy's own wrappers take longer than such small problems do."""
    solved: Floats = dposv(matrix.T, vectors)[1]
    return solved


def _inverse(matrix: Floats) -> Floats:
    """Invert a positive definite matrix. LAPACK gives only one triangle of the inverse."""
    upper = dpotri(dpotrf(matrix.T, overwrite_a=True)[0], overwrite_c=True)[0]
    inverse: Floats = np.ascontiguousarray(upper + np.triu(upper, 1).T)
    return inverse
