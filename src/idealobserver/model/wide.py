"""Fitting a model whose mean has a part too wide for an information matrix, as an image's pixels are."""

from copy import copy
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import Bounds, minimize
from scipy.sparse.linalg import LinearOperator, cg

from idealobserver.core.arrays import Floats, Ints
from idealobserver.core.status import OK
from idealobserver.model.families import MEAN, Binary
from idealobserver.model.fitting import Fit
from idealobserver.model.newton import covariance_of
from idealobserver.model.observer_model import Model
from idealobserver.stats.dependence import Inflation, TrialOrder, inflation
from idealobserver.stats.design import TINY

# The design must be scaled so that the posterior has about unit spread in every parameter. A slope is then
# a distance from the peak in standard errors: the search aims for the first, and has failed above the second.
_AIM = 2e-3
_FAILED = 0.2
_LEAST_RELATIVE_GAIN = 1e-9
_MOST_STEPS = 300
# The error in a variance is of the order of this one's square.
_SOLVER_TOLERANCE = 1e-3
# Beyond this leverage, the one Newton step that leaves a trial out overshoots.
_MOST_LEVERAGE = 0.5


@dataclass(frozen=True)
class WidePart:
    """A part of the mean with many coefficients, under a Gaussian prior about zero.

    Attributes
    ----------
    design : LinearOperator, shape (n_channels × n_trials, n_coefficients)
        Only its products with vectors are used. The channels are the family's, one after another.
    precisions : array, shape (n_coefficients,)
        The prior's inverse variances.
    """

    design: LinearOperator
    precisions: Floats


@dataclass(frozen=True)
class WideFit:
    """The mode of the posterior. The model of ``own`` has the wide part's mean as its offset."""

    wide: WidePart
    coefficients: Floats
    own: Fit

    def held_out(self, n_determined: float, strata: Ints, intercept_sd: float) -> Floats:
        """Each trial's channels as they would be fitted without that trial, by one Newton step.

        The data determine ``n_determined`` coefficients in effect. Where those are many, they leave about the
        same variance in every trial's mean. Each stratum's intercept, with this prior SD, adds its own.
        """
        model = self.own.model
        slopes, curvatures = _derivatives(model, self.own.parameters)
        curvatures = np.maximum(curvatures, 0)
        variance = n_determined / (curvatures.sum(axis=1, keepdims=True) + TINY)
        of_strata = np.array([np.bincount(strata, each)[strata] for each in curvatures])
        variance = variance + 1 / (of_strata + 1 / intercept_sd**2)
        leverages = np.minimum(variance * curvatures, _MOST_LEVERAGE)
        if MEAN not in model.family.channels:  # each is taken less the first class, which moves too
            slopes = slopes + slopes.sum(axis=0)
        predictors = model.predictors(self.own.parameters)
        fitted = np.vstack([predictors[name] for name in model.family.channels])
        means: Floats = fitted - slopes * variance / (1 - leverages)
        return means

    def with_errors(self, order: TrialOrder) -> tuple[Fit, Inflation]:
        """The fit of the model's own terms, whose covariance allows for the wide part, and its inflation.

        What the wide part could explain as well says nothing of a term, so each term's scores are replaced
        by their residuals from it.
        """
        model = self.own.model
        design = self.wide.design
        precisions = self.wide.precisions
        of_mean, of_terms, to_scores = self._roots_of_information()

        def times(values: Floats) -> Floats:
            moved: Floats = (of_mean * design.matvec(values).reshape(of_mean.shape)).sum(axis=0)
            return moved

        def summed(values: Floats) -> Floats:
            return design.rmatvec((of_mean * values).ravel())

        def product(values: Floats) -> Floats:
            return summed(times(values)) + precisions * values

        system = LinearOperator((len(precisions),) * 2, product, dtype=float)
        shared = np.zeros((len(of_terms), len(precisions)))
        for index in np.flatnonzero(self.own.interior):
            shared[index] = cg(system, summed(of_terms[index]), rtol=_SOLVER_TOLERANCE)[0]
            of_terms[index] -= times(shared[index])
        information = of_terms @ of_terms.T + (shared * precisions) @ shared.T
        fit = replace(self.own, joint_covariance=covariance_of(information, self.own.interior))
        influence = fit.own_covariance @ (of_terms * to_scores)
        return fit, inflation(model.user_jacobian(fit.parameters) @ influence, order)

    def _roots_of_information(self) -> tuple[Floats, Floats, Floats | float]:
        """Slopes in the channels and in the parameters, and the factor that makes scores of them.

        Their squares are each trial's information. The observed one will not do: lapses can make it negative.
        """
        model = self.own.model
        if isinstance(model.family, Binary):  # Fisher's
            made = model.probability(self.own.parameters[None])
            chance = np.clip(made.value[0], np.finfo(float).eps, 1 - np.finfo(float).eps)
            spread = np.sqrt(chance * (1 - chance))
            of_terms = model.per_trial(made.slopes, slice(0, model.n_rows))
            return made.slopes[MEAN] / spread, of_terms / spread, spread / chance
        slopes, curvatures = _derivatives(model, self.own.parameters)
        dispersion = (slopes**2).sum() / curvatures.sum()  # 1, unless the noise was held at another size
        return slopes / dispersion, model.scores(self.own.parameters) / dispersion, 1.0


def _derivatives(model: Model, parameters: Floats) -> tuple[Floats, Floats]:
    """Each trial's slopes and curvatures, of shape (n_channels, n_trials)."""
    trials = model.log_probability(parameters[None])
    names = model.family.channels
    slopes = np.vstack([trials.slopes[name] for name in names])
    return slopes, np.vstack([trials.curvatures[name, name] for name in names])


def fit_wide(model: Model, wide: WidePart, start: Floats) -> WideFit | None:
    """Climb by L-BFGS from these coefficients. None means that the search did not settle."""
    model = copy(model)  # its offset follows the search
    n_wide = len(start)
    model.offset = wide.design.matvec(start)
    # The model's own parameters are searched in units of about their standard errors.
    units = 1 / np.sqrt((model.scores(model.start) ** 2).sum(axis=1) + 1)
    lower = np.append(np.full(n_wide, -np.inf), np.where(model.free, model.lower, model.start) / units)
    upper = np.append(np.full(n_wide, np.inf), np.where(model.free, model.upper, model.start) / units)

    def cost(point: Floats) -> tuple[float, Floats]:
        coefficients = point[:n_wide]
        parameters = point[None, n_wide:] * units
        model.offset = wide.design.matvec(coefficients)
        (value,), (own_slopes,), _ = model.evaluate(parameters)
        pull = wide.precisions * coefficients
        wide_slopes = wide.design.rmatvec(_derivatives(model, parameters[0])[0].ravel()) - pull
        return float(0.5 * pull @ coefficients - value), -np.append(wide_slopes, own_slopes * units)

    found = minimize(
        cost,
        np.append(start, model.start / units),
        jac=True,
        method="L-BFGS-B",
        bounds=Bounds(lower, upper),
        options={"gtol": _AIM, "ftol": _LEAST_RELATIVE_GAIN, "maxiter": _MOST_STEPS},
    )
    if np.abs(np.clip(found.x - found.jac, lower, upper) - found.x).max() > _FAILED:
        return None
    coefficients = found.x[:n_wide]
    parameters = np.clip(found.x[n_wide:] * units, model.lower, model.upper)
    model.offset = wide.design.matvec(coefficients)
    (value,), _, (information,) = model.evaluate(parameters[None])
    return WideFit(wide, coefficients, Fit(model, parameters, float(value), information, OK))
