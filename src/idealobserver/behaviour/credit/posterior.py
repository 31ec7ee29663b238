"""Held-out posteriors of the class given all features together, for any number of classes."""

from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import helmert

from idealobserver.core.arrays import Bools, Floats, Ints, blocks
from idealobserver.core.parallel import Jobs, run_each
from idealobserver.model.derivatives import Derivatives, pair
from idealobserver.model.likelihood import Channel, Likelihood
from idealobserver.model.newton import covariance_of, maximise
from idealobserver.model.objective import Evaluation
from idealobserver.stats.dependence import TrialOrder, turning_inflation
from idealobserver.stats.design import standardised

# Tried from the strongest down, each fit starting the next, until held-out trials gain under `_LEAST_GAIN`.
_RIDGES = (1000.0, 100.0, 10.0, 1.0, 0.1, 0.01)
_LEAST_GAIN = 0.01
# Held-out scores need the weights only to a small share of a standard error.
_TOLERANCE = 1e-3
# Features are left out in batches whose information matrices hold at most this many cells.
_MOST_BATCH = 32
_MOST_CELLS = 2**22
# Keeps 1 − leverage above zero for a trial that alone decides a weight.
_LEAST_SLACK = 1e-9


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
    Trials with the same number in ``stimuli`` are left out together.
    """

    def __init__(self, features: Floats, classes: Ints, stimuli: Ints | None = None) -> None:
        self._model = model = _Softmax(standardised(features)[0], classes.astype(np.intp), stimuli)
        parameters: Floats = np.zeros((1, len(model.lower)))
        free = np.ones(len(model.lower), dtype=bool)
        best = -np.inf
        n_passes = 1 if stimuli is None else len(stimuli) / (stimuli.max() + 1)
        for ridge in n_passes * np.array(_RIDGES):
            model.ridge = ridge
            optima = maximise(model, parameters, free, tolerance=_TOLERANCE)
            parameters = optima.parameters
            posterior = model.posterior(parameters[0], optima.information[0], free)
            total = posterior.gains.sum()
            if total < best + _LEAST_GAIN:
                break
            best = total
            self.posterior = posterior
            self._parameters = parameters
            self.ridge = ridge
        model.ridge = self.ridge

    def added(self, jobs: Jobs = 1) -> Floats:
        """The held-out log-likelihood per trial, in nats, that is lost without each feature."""
        model = self._model
        width = len(model.design)

        def without(features: slice) -> list[float]:
            free = np.tile(~np.eye(width, dtype=bool)[features], len(model.channels))
            optima = maximise(model, self._parameters * free, free, tolerance=_TOLERANCE)
            each = zip(optima.parameters, optima.information, free, strict=True)
            return [float(model.posterior(*fit).gains.mean()) for fit in each]

        batches = list(blocks(width - 1, min(_MOST_BATCH, _MOST_CELLS // len(model.lower) ** 2)))
        reduced = np.concatenate(run_each(without, batches, jobs=jobs, description="Leaving features out"))
        return np.where(model.design[:-1].any(axis=1), self.posterior.gains.mean() - reduced, 0)


def logistic_weights(features: Floats, positive: Bools, order: TrialOrder) -> tuple[Floats, Floats]:
    """The weights of two classes' log odds, up to a factor, and their covariance under dependence."""
    design, _, scale = standardised(features)
    model = _Softmax(design, (~positive).astype(np.intp))
    model.ridge = _RIDGES[-1]
    free = np.ones(len(design), dtype=bool)
    optima = maximise(model, np.zeros((1, len(design))), free, tolerance=1e-8)
    weights = optima.parameters[0, :-1] / scale
    to_weights = covariance_of(optima.information[0], free)[:-1] / scale[:, None]
    influence = to_weights @ design * model.derivatives(optima.parameters[0], slice(None))[0]
    return weights, turning_inflation(weights, influence, order).widened(to_weights[:, :-1] / scale)


class _Softmax(Likelihood):
    """One channel for each of n_classes − 1 orthonormal contrasts, so that the ridge favours no class."""

    def __init__(self, design: Floats, classes: Ints, stimuli: Ints | None = None) -> None:
        self.stimuli = stimuli
        self.design = design
        self.classes = classes
        self.ridge = 0.0
        self.contrasts: Floats = helmert(int(classes.max()) + 1)
        width = len(design)
        self.names = [f"contrast {index}" for index in range(len(self.contrasts))]
        channels = {
            name: Channel(slice(index * width, (index + 1) * width), design)
            for index, name in enumerate(self.names)
        }
        super().__init__(channels, len(channels) * width, len(classes))

    def evaluate(self, parameters: Floats, counts: Floats | None = None) -> Evaluation:
        value, gradient, information = super().evaluate(parameters, counts)
        ridge = np.full(parameters.shape[1], self.ridge)
        ridge[len(self.design) - 1 :: len(self.design)] = 0  # not on intercepts
        return Evaluation(
            value - 0.5 * parameters**2 @ ridge, gradient - ridge * parameters, information + np.diag(ridge)
        )

    def log_probability(self, parameters: Floats, rows: slice) -> Derivatives:
        predictors = self._predictors(parameters, rows)
        own = self.contrasts[:, None, self.classes[rows]]
        if len(self.contrasts) == 1:  # two classes: the same sums, with one exponential
            (name,) = self.names
            margin = 2 * own[0] * predictors[0]
            value = np.minimum(margin, 0) - np.log1p(np.exp(-np.abs(margin)))
            miss = -np.expm1(value)
            return Derivatives(value, {name: 2 * own[0] * miss}, {(name, name): 2 * miss * (1 - miss)})

        log_posteriors = self._log_posteriors(predictors)
        posteriors = np.exp(log_posteriors)
        means = np.tensordot(self.contrasts, posteriors, 1)
        curvatures = {}
        for a, b in combinations_with_replacement(range(len(means)), 2):
            product = np.tensordot(self.contrasts[a] * self.contrasts[b], posteriors, 1)
            curvatures[pair(self.names[a], self.names[b])] = product - means[a] * means[b]
        value = np.take_along_axis(log_posteriors, self.classes[None, None, rows], axis=0)[0]
        return Derivatives(value, dict(zip(self.names, own - means, strict=True)), curvatures)

    def posterior(self, parameters: Floats, information: Floats, free: Bools) -> Posterior:
        """Leaving a trial out moves its predictors by −(I − H V)⁻¹ H g: leverage, curvature and slope.

        For a repeated stimulus, V and g are summed over its passes.
        """
        n_contrasts = len(self.contrasts)
        width = len(self.design)
        covariance = covariance_of(information, free).reshape(-1, width)
        inside, held_out = np.empty((2, n_contrasts + 1, self.n_rows))
        if self.stimuli is not None:
            scores, curvatures = self._stimulus_sums(parameters, self.stimuli)
        for rows in blocks(self.n_rows, 2**17 // len(covariance) + 16):  # blocks that stay in the cache
            design = self.design[:, rows]
            halves = (covariance @ design).reshape(n_contrasts, width, n_contrasts, -1)
            leverage = np.einsum("akbn,kn->nab", halves, design)
            if self.stimuli is None:
                slopes, curvature = self.derivatives(parameters, rows)
                pull = np.einsum("nab,bn->na", leverage, slopes)[:, :, None]
            else:
                curvature = curvatures[self.stimuli[rows]]
                pull = np.einsum("bkan,nbk->na", halves, scores[self.stimuli[rows]])[:, :, None]
            if n_contrasts == 1:
                shift = pull / np.maximum(1 - leverage * curvature, _LEAST_SLACK)
            else:
                shift = np.linalg.solve((1 + _LEAST_SLACK) * np.eye(n_contrasts) - leverage @ curvature, pull)
            predictors = self._predictors(parameters[None], rows)[:, 0]
            inside[:, rows] = self._log_posteriors(predictors)
            held_out[:, rows] = self._log_posteriors(predictors - shift[:, :, 0].T)
        # No class is taken to be less likely than one that has never been seen in these trials.
        return Posterior(self.classes, inside, np.maximum(held_out, -2 * np.log(self.n_rows + 1)))

    def derivatives(self, parameters: Floats, rows: slice) -> tuple[Floats, Floats]:
        """Slopes of shape (n_contrasts, n_rows), and curvatures (n_rows, n_contrasts, n_contrasts)."""
        trials = self.log_probability(parameters[None], rows)
        curvatures = [[trials.curvatures[pair(a, b)][0] for a in self.names] for b in self.names]
        return np.concatenate(list(trials.slopes.values())), np.transpose(curvatures)

    def _stimulus_sums(self, parameters: Floats, stimuli: Ints) -> tuple[Floats, Floats]:
        """Each stimulus's scores, of shape (n_contrasts, n_columns), and its curvatures."""
        slopes, curvatures = self.derivatives(parameters, slice(None))
        passes = sparse.csc_array((np.ones(self.n_rows), stimuli, np.arange(self.n_rows + 1)))
        scores = np.stack([passes @ (self.design * slope).T for slope in slopes], axis=1)
        summed = passes @ curvatures.reshape(self.n_rows, -1)
        return scores, summed.reshape(-1, *curvatures.shape[1:])

    def _predictors(self, parameters: Floats, rows: slice) -> Floats:
        return np.array([channel.predictor(parameters, rows) for channel in self.channels.values()])

    def _log_posteriors(self, predictors: Floats) -> Floats:
        logits: Floats = np.einsum("ac,a...->c...", self.contrasts, predictors)
        logits -= logits.max(axis=0)
        logits -= np.log(np.exp(logits).sum(axis=0))
        return logits
