"""Held-out posteriors of the class given all features together, for any number of classes."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import helmert

from idealobserver.core.arrays import Bools, Floats, Ints, blocks
from idealobserver.core.parallel import Jobs, run_each
from idealobserver.model.likelihood import Channel, Likelihood, Terms, covariance_of, maximise
from idealobserver.stats.design import standardised

_RIDGES = (1000.0, 100.0, 10.0, 1.0, 0.1, 0.01)
_TOLERANCE = 1e-3


class Posterior(NamedTuple):
    """Log posteriors of shape (n_classes, n_trials), with each trial left in the fit and left out."""

    classes: Ints
    inside: Floats
    held_out: Floats

    @property
    def log_priors(self) -> Floats:
        """The log of each class's share of the trials."""
        log_shares: Floats = np.log(np.bincount(self.classes) / len(self.classes))
        return log_shares

    @property
    def gains(self) -> Floats:
        """Each trial's held-out ln p(class | features) − ln p(class). Their mean bounds the information."""
        own = self.held_out[self.classes, np.arange(len(self.classes))]
        gains: Floats = own - self.log_priors[self.classes]
        return gains


class PosteriorModel:
    """Multinomial logistic regression with a ridge, scored by leaving each trial out.

    The ridge keeps the fit finite where the features decide the class; its strength is the best on
    held-out trials. A trial is left out by one Newton step from the full fit. No folds are drawn, so
    nothing depends on a seed or on the order of the trials. Classes are numbered from 0, without gaps.
    """

    def __init__(self, features: Floats, classes: Ints) -> None:
        self._model = model = _Softmax(standardised(features)[0], classes.astype(np.intp))
        parameters: Floats = np.zeros((1, len(model.lower)))
        free = np.ones(len(model.lower), dtype=bool)
        best = -np.inf
        for ridge in _RIDGES:
            model.ridge = ridge
            optima = maximise(model, parameters, free, tolerance=_TOLERANCE)
            parameters = optima.parameters
            posterior = model.posterior(parameters[0], optima.information[0], free)
            if (total := posterior.gains.sum()) < best + 0.01:
                break
            best, self.posterior, self._parameters, self.ridge = total, posterior, parameters, ridge
        model.ridge = self.ridge

    def added(self, jobs: Jobs = 1) -> Floats:
        """The held-out log-likelihood a trial, in nats, that is lost without each feature."""
        model, width = self._model, len(self._model.design)

        def without(features: slice) -> list[float]:
            free = np.tile(~np.eye(width, dtype=bool)[features], len(model.channels))
            optima = maximise(model, self._parameters * free, free, tolerance=_TOLERANCE)
            each = zip(optima.parameters, optima.information, free, strict=True)
            return [float(model.posterior(*fit).gains.mean()) for fit in each]

        batches = list(blocks(width - 1, min(32, 2**22 // len(model.lower) ** 2)))
        reduced = np.concatenate(run_each(without, batches, jobs=jobs, description="Leaving features out"))
        return np.where(model.design[:-1].any(axis=1), self.posterior.gains.mean() - reduced, 0)


def logistic_weights(features: Floats, positive: Bools) -> tuple[Floats, Floats]:
    """The weights of two classes' log odds, up to a factor, and their covariance."""
    design, _, scale = standardised(features)
    model = _Softmax(design, (~positive).astype(np.intp))
    model.ridge, free = _RIDGES[-1], np.ones(len(design), dtype=bool)
    optima = maximise(model, np.zeros((1, len(design))), free, tolerance=1e-8)
    covariance = covariance_of(optima.information[0], free)[:-1, :-1]
    return optima.parameters[0, :-1] / scale, covariance / np.outer(scale, scale)


class _Softmax(Likelihood):
    """One channel for each of n_classes − 1 orthonormal contrasts, so that the ridge favours no class."""

    def __init__(self, design: Floats, classes: Ints) -> None:
        self.design, self.classes, self.ridge = design, classes, 0.0
        self.contrasts: Floats = helmert(int(classes.max()) + 1)
        width, n_contrasts = len(design), len(self.contrasts)
        channels = [
            Channel(slice(index * width, (index + 1) * width), design) for index in range(n_contrasts)
        ]
        super().__init__(channels, n_contrasts * width)

    def evaluate(self, parameters: Floats, counts: Floats | None = None) -> tuple[Floats, Floats, Floats]:
        value, gradient, information = super().evaluate(parameters, counts)
        ridge = np.tile([self.ridge] * (len(self.design) - 1) + [0.0], len(self.channels))
        return (
            value - 0.5 * parameters**2 @ ridge,
            gradient - ridge * parameters,
            information + np.diag(ridge),
        )

    def terms(self, parameters: Floats, rows: slice) -> Terms:
        predictors = self._predictors(parameters, rows)
        own = self.contrasts[:, None, self.classes[rows]]
        if len(self.contrasts) == 1:  # two classes: the same sums, with one exponential
            margin = 2 * own[0] * predictors[0]
            value = np.minimum(margin, 0) - np.log1p(np.exp(-np.abs(margin)))
            miss = -np.expm1(value)
            return Terms(value, [2 * own[0] * miss], {(0, 0): 2 * miss * (1 - miss)})
        log_posteriors = self._log_posteriors(predictors)
        posteriors = np.exp(log_posteriors)
        means = np.tensordot(self.contrasts, posteriors, 1)
        curvatures = {
            (a, b): np.tensordot(self.contrasts[a] * self.contrasts[b], posteriors, 1) - means[a] * means[b]
            for a in range(len(means))
            for b in range(a, len(means))
        }
        value = np.take_along_axis(log_posteriors, self.classes[None, None, rows], axis=0)[0]
        return Terms(value, list(own - means), curvatures)

    def posterior(self, parameters: Floats, information: Floats, free: Bools) -> Posterior:
        """Leaving a trial out moves its predictors by −(I − H V)⁻¹ H g: leverage, curvature and slope."""
        n_contrasts, width = len(self.contrasts), len(self.design)
        covariance = covariance_of(information, free).reshape(-1, width)
        inside, held_out = np.empty((2, n_contrasts + 1, self.n_trials))
        for rows in blocks(self.n_trials, 2**17 // len(covariance) + 16):
            design, terms = self.design[:, rows], self.terms(parameters[None], rows)
            halves = (covariance @ design).reshape(n_contrasts, width, n_contrasts, -1)
            leverage = np.einsum("akbn,kn->nab", halves, design)
            curvature = np.empty_like(leverage)
            for (a, b), values in terms.curvatures.items():
                curvature[:, a, b] = curvature[:, b, a] = values[0]
            pull = np.einsum("nab,bn->na", leverage, np.concatenate(terms.slopes))[:, :, None]
            if n_contrasts == 1:
                shift = pull / np.maximum(1 - leverage * curvature, 1e-9)
            else:
                shift = np.linalg.solve((1 + 1e-9) * np.eye(n_contrasts) - leverage @ curvature, pull)
            predictors = self._predictors(parameters[None], rows)[:, 0]
            inside[:, rows] = self._log_posteriors(predictors)
            held_out[:, rows] = self._log_posteriors(predictors - shift[:, :, 0].T)
        # No class is taken to be less likely than one that has never been seen in these trials.
        return Posterior(self.classes, inside, np.maximum(held_out, -2 * np.log(self.n_trials + 1)))

    def _predictors(self, parameters: Floats, rows: slice) -> Floats:
        return np.array([parameters[:, place] @ self.design[:, rows] for place, _ in self.channels])

    def _log_posteriors(self, predictors: Floats) -> Floats:
        logits = np.tensordot(self.contrasts.T, predictors, 1)
        logits -= logits.max(axis=0)
        logits -= np.log(np.exp(logits).sum(axis=0))
        return logits
