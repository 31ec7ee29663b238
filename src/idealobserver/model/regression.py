"""The likelihood of continuous responses, in the units of the probit's."""

import numpy as np

from idealobserver.core.arrays import Floats, Ints
from idealobserver.model.likelihood import Objective


class RegressionLikelihood(Objective):
    """Gaussian regressions, each with weights in standard deviations of its own noise.

    A trial's standardised error is ``design @ parameters``. A regression's response is in the design with
    a minus sign, so the parameter in that column, one of ``precisions``, is the inverse of its noise.
    ``freedoms``, its trials less its weights, stand for its number of trials, so that the noise at the
    peak is the usual unbiased one.
    """

    def __init__(self, design: Floats, precisions: Ints, freedoms: Floats) -> None:
        super().__init__(np.abs(design).max(axis=0))
        self.moments, self.precisions, self.freedoms = design.T @ design, precisions, freedoms

    def evaluate(self, parameters: Floats, counts: Floats | None = None) -> tuple[Floats, Floats, Floats]:
        """Work from the design's moments. Trials cannot be reweighted."""
        assert counts is None
        precisions, gradient = np.maximum(parameters[:, self.precisions], 1e-100), -parameters @ self.moments
        value = np.log(precisions / np.sqrt(2 * np.pi)) @ self.freedoms + (gradient * parameters).sum(1) / 2
        information = np.tile(self.moments, (len(parameters), 1, 1))
        gradient[:, self.precisions] += self.freedoms / precisions
        information[:, self.precisions, self.precisions] += self.freedoms / precisions**2
        return value, gradient, information
