"""Held-out posteriors of the class given all features together, for any number of classes."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import helmert

from idealobserver.core.arrays import Bools, Floats, Ints, blocks
from idealobserver.core.parallel import Jobs, run_each
from idealobserver.model.newton import covariance_of, maximise
from idealobserver.model.objective import Evaluation, Objective
from idealobserver.model.quasi_newton import climb_without
from idealobserver.stats.dependence import TrialOrder, turning_inflation
from idealobserver.stats.design import standardised

# Tried from the strongest down, each fit starting the next, until held-out trials gain under `_LEAST_GAIN`.
_RIDGES = (1000.0, 100.0, 10.0, 1.0, 0.1, 0.01)
_LEAST_GAIN = 0.01  # nats, summed over all trials
# A fit ends when its step's squared length, in standard errors, is under its tolerance. Held-out scores need
# the weights only roughly, to 0.03 of a standard error. Weights that are reported get 0.0001 of one.
_SCORE_TOLERANCE = 1e-3
_WEIGHT_TOLERANCE = 1e-8
# Features are left out in batches whose information matrices hold at most this many cells.
_MOST_BATCH = 32
_MOST_CELLS = 2**22
# Keeps 1 − leverage above zero for a trial that alone decides a weight.
_LEAST_SLACK = 1e-9
# From this many contrasts on, a trial's shift is found by steps, until it errs by about 1e-5.
_MANY_CONTRASTS = 16
_SETTLED = 1e-10  # the square of that error
# Single precision errs by about 1e-7 per trial in the information. Where every direction has more than this
# per trial, that moves a held-out score less than the fitter's tolerance does.
_ENOUGH_FOR_SINGLE = 1e-4
# Trials are taken in blocks of about this many numbers, to stay in the processor's cache. In blocks of fewer
# trials, the products of matrices would be slow.
_CELLS_IN_CACHE = 2**16
_FEWEST_ROWS = 64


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
        model = _Softmax(standardised(features)[0], classes.astype(np.intp), stimuli)
        self._model = model
        parameters: Floats = np.zeros((1, len(model.lower)))
        free = np.ones(len(model.lower), dtype=bool)
        best = -np.inf
        n_passes = 1 if stimuli is None else len(stimuli) / (stimuli.max() + 1)
        for ridge in n_passes * np.array(_RIDGES):
            model.ridge = ridge
            optima = maximise(model, parameters, free, tolerance=_SCORE_TOLERANCE)
            parameters = optima.parameters
            posterior = model.posterior(parameters[0], optima.information[0], free)
            total = posterior.gains.sum()
            if total < best + _LEAST_GAIN:
                break
            best = total
            self.posterior = posterior
            self._parameters = parameters
            self._information = optima.information[0]
            self.ridge = ridge
        model.ridge = self.ridge

    def added(self, jobs: Jobs = 1) -> Floats:
        """The held-out log-likelihood per trial, in nats, that is lost without each feature."""
        model = self._model
        width = len(model.design)
        if np.linalg.eigvalsh(self._information)[0] > _ENOUGH_FOR_SINGLE * model.n_rows:
            model.columns = model.design.astype(np.float32)

        (peak,) = self._parameters
        covariance = np.linalg.inv(self._information)
        positions = np.arange(len(peak)).reshape(-1, width).T  # (column, contrast)

        def without(features: slice) -> list[float]:
            free = np.tile(~np.eye(width, dtype=bool)[features], len(model.contrasts))
            near = climb_without(
                model, model.gradient, peak, self._information, covariance, positions[features]
            )
            starts = np.where(np.isnan(near), peak * free, near)
            optima = maximise(model, starts, free, tolerance=_SCORE_TOLERANCE)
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
    optima = maximise(model, np.zeros((1, len(design))), free, tolerance=_WEIGHT_TOLERANCE)
    weights = optima.parameters[0, :-1] / scale
    to_weights = covariance_of(optima.information[0], free)[:-1] / scale[:, None]
    influence = to_weights @ design * model.trials(optima.parameters, slice(None)).slopes[0]
    return weights, turning_inflation(weights, influence, order).widened(to_weights[:, :-1] / scale)


class _Trials(NamedTuple):
    """Each trial's log-likelihood, its slopes in the contrasts, and its posteriors, for a batch of fits."""

    value: Floats  # (batch, n_trials)
    slopes: Floats  # (batch, n_contrasts, n_trials)
    posteriors: Floats  # (batch, n_classes, n_trials). Two classes may be in either order.


class _Softmax(Objective):
    """Weights for each of n_classes − 1 orthonormal contrasts, so that the ridge favours no class.

    All contrasts share one design, so whole arrays serve where a `Likelihood` would visit each pair of them.
    The information and the leverages, which are most of the work, take their precision from ``columns``.
    """

    def __init__(self, design: Floats, classes: Ints, stimuli: Ints | None = None) -> None:
        self.stimuli = stimuli
        self.design = self.columns = design
        self.classes = classes
        self.ridge = 0.0
        self.contrasts: Floats = helmert(int(classes.max()) + 1)
        n_contrasts = len(self.contrasts)
        super().__init__(np.tile(np.abs(design).max(axis=1), n_contrasts))
        self._is_weight = np.tile(np.arange(len(design)) < len(design) - 1, n_contrasts)  # and no intercept
        self._contrast_pairs = self.contrasts[:, None] * self.contrasts  # (contrast, contrast, class)

    def evaluate(self, parameters: Floats, counts: Floats | None = None) -> Evaluation:
        assert counts is None
        ridge = self.ridge * self._is_weight
        value = -0.5 * parameters**2 @ ridge
        gradient = -ridge * parameters
        information = np.tile(np.diag(ridge), (len(parameters), 1, 1))
        # A block's products must outweigh the cost of adding them to the information.
        for rows in self._blocks(len(parameters) * len(self.contrasts), fewest=4 * len(ridge)):
            trials = self.trials(parameters, rows)
            value += trials.value.sum(axis=1)
            gradient += self._summed(trials.slopes, rows)
            for own, posteriors in zip(information, trials.posteriors, strict=True):
                own += self._information(posteriors, self.columns[:, rows])
        return Evaluation(value, gradient, information)

    def gradient(self, parameters: Floats) -> Floats:
        """The gradient of `evaluate`, without the cost of the information."""
        gradient = -self.ridge * self._is_weight * parameters
        for rows in self._blocks(len(parameters) * len(self.contrasts)):
            gradient += self._summed(self.trials(parameters, rows).slopes, rows)
        return gradient

    def trials(self, parameters: Floats, rows: slice) -> _Trials:
        predictors = self._predictors(parameters, rows)
        own = self.contrasts[:, self.classes[rows]]
        if len(self.contrasts) == 1:  # two classes: the same sums, with one exponential
            margin = 2 * own * predictors
            value = np.minimum(margin, 0) - np.log1p(np.exp(-np.abs(margin)))
            miss = -np.expm1(value)
            return _Trials(value[:, 0], 2 * own * miss, np.concatenate([miss, 1 - miss], axis=1))

        log_posteriors = self._log_posteriors(predictors)
        posteriors = np.exp(log_posteriors)
        value = np.take_along_axis(log_posteriors, self.classes[None, None, rows], axis=1)[:, 0]
        return _Trials(value, own - self.contrasts @ posteriors, posteriors)

    def posterior(self, parameters: Floats, information: Floats, free: Bools) -> Posterior:
        """Leaving a trial out moves its predictors by −(I − H V)⁻¹ H g: leverage, curvature and slope.

        For a repeated stimulus, V and g are summed over its passes.
        """
        n_contrasts = len(self.contrasts)
        width = len(self.design)
        covariance = covariance_of(information, free)
        _, (slopes,), (posteriors,) = self.trials(parameters[None], slice(None))
        if self.stimuli is not None:
            passes = sparse.csc_array((np.ones(self.n_rows), self.stimuli, np.arange(self.n_rows + 1)))
            scores = np.hstack([passes @ (self.design * slope).T for slope in slopes])
            moves = (scores @ covariance).reshape(-1, n_contrasts, width)
            curvatures = passes @ self._curvatures(posteriors).reshape(self.n_rows, -1)

        shifts = np.empty((self.n_rows, n_contrasts, 1))
        for rows, leverage in self._leverages(covariance):
            if self.stimuli is None and n_contrasts >= _MANY_CONTRASTS:
                shifts[rows, :, 0] = self._shifts_by_steps(leverage, slopes[:, rows].T, posteriors[:, rows].T)
                continue
            if self.stimuli is None:
                curvature = self._curvatures(posteriors[:, rows])
                pull = np.einsum("nab,bn->na", leverage, slopes[:, rows])[:, :, None]
            else:
                curvature = curvatures[self.stimuli[rows]].reshape(leverage.shape)
                pull = np.einsum("nak,kn->na", moves[self.stimuli[rows]], self.design[:, rows])[:, :, None]
            if n_contrasts == 1:
                shifts[rows] = pull / np.maximum(1 - leverage * curvature, _LEAST_SLACK)
            else:
                slack = (1 + _LEAST_SLACK) * np.eye(n_contrasts) - leverage @ curvature
                shifts[rows] = np.linalg.solve(slack, pull)

        (predictors,) = self._predictors(parameters[None], slice(None))
        held_out = self._log_posteriors(predictors - shifts[:, :, 0].T)
        # No class is taken to be less likely than one that has never been seen in these trials.
        least = -2 * np.log(self.n_rows + 1)
        return Posterior(self.classes, self._log_posteriors(predictors), np.maximum(held_out, least))

    @property
    def n_rows(self) -> int:
        return len(self.classes)

    def _blocks(self, cells_each: int, fewest: int = _FEWEST_ROWS) -> Iterator[slice]:
        return blocks(self.n_rows, max(_CELLS_IN_CACHE // cells_each, fewest))

    def _leverages(self, covariance: Floats) -> Iterator[tuple[slice, Floats]]:
        """Blocks of trials, with the covariance of each one's predictors: (n_trials, contrast, contrast)."""
        n_contrasts = len(self.contrasts)
        width = len(self.design)
        by_contrast = covariance.astype(self.columns.dtype).reshape(n_contrasts, width, n_contrasts, width)
        # Both ways give the same sums. Each is taken where the array between its two steps is the smaller.
        if width < n_contrasts**2:
            by_pair = by_contrast.transpose(1, 3, 0, 2).reshape(width**2, -1)
            for rows in self._blocks(max(width, n_contrasts) ** 2):
                pairs = (self.columns[:, None, rows] * self.columns[:, rows]).reshape(width**2, -1)
                yield rows, (pairs.T @ by_pair).reshape(-1, n_contrasts, n_contrasts)
        else:
            for rows in self._blocks(width * n_contrasts**2):
                design = self.columns[:, rows]
                halves = (by_contrast.reshape(-1, width) @ design).reshape(*by_contrast.shape[:3], -1)
                yield rows, np.einsum("akbn,kn->nab", halves, design)

    def _shifts_by_steps(self, leverage: Floats, slopes: Floats, posteriors: Floats) -> Floats:
        """Solve (H⁻¹ − V) shift = g by conjugate gradients, with H as preconditioner. Trials are the rows.

        Few classes are likely on any one trial, so a few steps do, and no trial's matrix is formed or solved.
        """

        def times_leverage(vectors: Floats) -> Floats:
            products: Floats = leverage @ vectors.astype(leverage.dtype)[:, :, None]
            return products[:, :, 0]

        def times_curvature(vectors: Floats) -> Floats:
            logits = vectors @ self.contrasts
            changes: Floats = posteriors * (logits - np.vecdot(posteriors, logits)[:, None])
            return changes @ self.contrasts.T

        shifts = np.zeros(slopes.shape)
        residual = unlevered = slopes  # the direction is H times the latter
        direction = times_leverage(residual)
        size = np.vecdot(residual, direction)
        for _ in self.contrasts:
            going = size > _SETTLED
            if not going.any():
                break
            change = (1 + _LEAST_SLACK) * unlevered - times_curvature(direction)
            length = np.divide(size, np.vecdot(direction, change), out=np.zeros(len(size)), where=going)
            shifts += length[:, None] * direction
            residual = residual - length[:, None] * change
            levered = times_leverage(residual)
            new_size = np.vecdot(residual, levered)
            kept = np.divide(new_size, size, out=np.zeros(len(size)), where=going)[:, None]
            direction = levered + kept * direction
            unlevered = residual + kept * unlevered
            size = new_size
        return shifts

    def _curvatures(self, posteriors: Floats) -> Floats:
        """The covariance of the contrasts under each trial's posteriors: (n_trials, contrast, contrast)."""
        if len(self.contrasts) == 1:
            of_two: Floats = 2 * posteriors.prod(axis=0)
            return of_two[:, None, None]
        means = (self.contrasts @ posteriors).T
        curvatures = np.tensordot(posteriors, self._contrast_pairs, (0, 2))
        curvatures -= means[:, :, None] * means[:, None]
        return curvatures

    def _information(self, posteriors: Floats, design: Floats) -> Floats:
        """The sum of each trial's `_curvatures` times its pairs of columns, without forming either."""
        if len(self.contrasts) == 1:
            weighted = design * np.sqrt(self._curvatures(posteriors).ravel(), dtype=design.dtype)
            return weighted @ weighted.T
        size = len(self.reach)
        of_classes = (posteriors[:, None] * design) @ design.T  # (class, column, column)
        squares = np.tensordot(self._contrast_pairs, of_classes, 1).transpose(0, 2, 1, 3)
        means = ((self.contrasts @ posteriors).astype(design.dtype)[:, None] * design).reshape(size, -1)
        return squares.reshape(size, size) - means @ means.T

    def _summed(self, slopes: Floats, rows: slice) -> Floats:
        design = self.design[:, rows]
        return (slopes.reshape(-1, design.shape[1]) @ design.T).reshape(len(slopes), -1)

    def _predictors(self, parameters: Floats, rows: slice) -> Floats:
        """Of shape (batch, n_contrasts, n_trials)."""
        predictors = parameters.reshape(-1, len(self.design)) @ self.design[:, rows]
        return predictors.reshape(len(parameters), len(self.contrasts), -1)

    def _log_posteriors(self, predictors: Floats) -> Floats:
        """Of shape (..., n_classes, n_trials)."""
        logits = self.contrasts.T @ predictors
        logits -= logits.max(axis=-2, keepdims=True)
        logits -= np.log(np.exp(logits).sum(axis=-2, keepdims=True))
        return logits
