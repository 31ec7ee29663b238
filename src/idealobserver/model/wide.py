"""Fitting a family where the design is too wide for its information matrix, as an image's pixels are."""

import numpy as np
from scipy.optimize import minimize
from scipy.sparse.linalg import LinearOperator

from idealobserver.core.arrays import Floats
from idealobserver.model.families import MEAN, Family

# The design must be scaled so that the posterior has about unit spread in every parameter. A slope is then
# a distance from the peak in standard errors: the search aims for the first, and has failed above the second.
_AIM = 2e-3
_FAILED = 0.2
_LEAST_RELATIVE_GAIN = 1e-9
_MOST_STEPS = 300


def maximise_wide(family: Family, design: LinearOperator, precisions: Floats, start: Floats) -> Floats | None:
    """The mode of the posterior, by L-BFGS, or None if the search did not settle.

    Parameters
    ----------
    family : Family
    design : LinearOperator, shape (n_trials, n_parameters)
        It gives the mean. Only its products with vectors are used.
    precisions : array, shape (n_parameters,)
        The inverse variances of a Gaussian prior about zero.
    start : array, shape (n_parameters,)
    """

    def cost(parameters: Floats) -> tuple[float, Floats]:
        trials = family.log_probability({MEAN: design.matvec(parameters)}, slice(None))
        value = 0.5 * precisions @ parameters**2 - trials.value.sum()
        return float(value), precisions * parameters - design.rmatvec(trials.slopes[MEAN])

    found = minimize(
        cost,
        start,
        jac=True,
        method="L-BFGS-B",
        options={"gtol": _AIM, "ftol": _LEAST_RELATIVE_GAIN, "maxiter": _MOST_STEPS},
    )
    return found.x if np.abs(found.jac).max() <= _FAILED else None
