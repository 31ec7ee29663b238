"""The search for informative axes (Schrater's equation 6), and their information on held-out trials."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from idealobserver.core.arrays import Floats, Ints
from idealobserver.core.errors import NotMeasurableError
from idealobserver.core.parallel import Jobs, run_each
from idealobserver.core.seeds import generator
from idealobserver.core.wording import counted
from idealobserver.stats.axes.climbing import best_axis
from idealobserver.stats.axes.held_out import Folds, HeldOut, deal_folds
from idealobserver.stats.axes.models import ModelName, axis_model, class_shares, held_out_ratios
from idealobserver.stats.axes.starts import whitening
from idealobserver.stats.dependence import TrialOrder
from idealobserver.stats.design import standardised

Removal: TypeAlias = Literal["subspace", "pursuit"]

_N_FOLDS = 5
# Folds are scored until about this many trials have been held out. Further ones would be a waste.
_ENOUGH_HELD_OUT = 20_000
# In place of a fold's number: the search that holds nothing out.
_ALL_TRIALS = -1

# A value is wild if it lies more than two usual ranges outside the usual range, which is between these
# quantiles. They are taken from a sample of at most this many trials.
_USUAL_QUANTILES = (0.02, 0.98)
_WILD_RANGES = 2
_QUANTILE_TRIALS = 5000
# Noise of this size breaks ties between scores of unit variance, and leaves the others' order all but alone.
_JITTER = 1e-9
# The classes' means set an axis's sign if their trend is beyond this z.
_CLEAR_TREND_Z = 3


class Axes(NamedTuple):
    """Rows of weights of unit length, their patterns, and each one's held-out information and p-value."""

    weights: Floats
    patterns: Floats
    information: Floats
    p: Floats


@dataclass(frozen=True)
class AxisSearch:
    """The settings of `InformativeAxes`."""

    n_axes: int = 1
    model: ModelName = "kernel"
    removal: Removal = "subspace"
    n_starts: int = 2
    seed: int = 0

    def run(
        self,
        features: Floats,
        classes: Ints,
        groups: Ints | None = None,
        jobs: Jobs = 1,
        order: TrialOrder | None = None,
    ) -> Axes:
        """Search all trials, and repeat the whole search without each fold to score it there.

        ``classes`` and ``groups`` are numbered from 0. Raises `NotMeasurableError` if the trials are too
        few, or span fewer dimensions than there are axes. The tests allow for the ``order``, and without one
        for what the trials of a group share.
        """
        if self.model == "kernel":
            features = _without_wild_values(features)
        design, _, scale = standardised(features)
        data = np.ascontiguousarray(design[:-1].T)  # (n_trials, n_features)
        del design, features  # each can be as large as the data
        classes = classes.astype(np.intp)
        n_classes = int(classes.max()) + 1
        self._check(data, classes, groups)
        folds = deal_folds(classes, groups, _N_FOLDS, generator(self.seed, "folds"))
        n_folds = int(min(folds.max() + 1, np.ceil(_N_FOLDS * _ENOUGH_HELD_OUT / len(data))))

        def search(fold: int) -> Floats:
            """The axes of all trials, or a fold's log ratios of shape (n_axes, n_classes, n_held_out)."""
            rng = generator(self.seed, "axes", fold + 1)
            if fold == _ALL_TRIALS:
                return self._axes(data, classes, groups, rng)
            held = folds == fold
            train = data[~held]
            train_groups = None if groups is None else groups[~held]
            weights = self._axes(train, classes[~held], train_groups, rng)
            model = axis_model(self.model, classes[~held], n_classes)
            return np.array([held_out_ratios(model, train @ axis, data[held] @ axis) for axis in weights])

        weights, *ratios = run_each(search, [_ALL_TRIALS, *range(n_folds)], jobs=jobs, description="Axes")
        scored = np.argsort(folds, kind="stable")[: np.sum(folds < n_folds)]  # trials, as the ratios are
        prior = HeldOut(classes[scored], np.log(class_shares(classes, n_classes)))
        held = Folds(folds, scored, order or TrialOrder(groups))
        information, p = _added_information(prior, np.concatenate(ratios, axis=2), held)

        scores = data @ weights.T
        patterns = (scores.T @ data) / (scores**2).sum(axis=0)[:, None]
        # Return to the features' own units, where the weights are to have unit length.
        weights = weights / scale
        signed_lengths = (np.linalg.norm(weights, axis=1) * _signs(scores, patterns, classes))[:, None]
        return Axes(weights / signed_lengths, patterns * scale * signed_lengths, information, p)

    def _check(self, data: Floats, classes: Ints, groups: Ints | None) -> None:
        n_classes = len(np.unique(classes))
        rank = whitening(data).shape[1]
        if n_classes < 2:
            raise NotMeasurableError("one class only", "it is the same on every trial")
        if len(data) <= rank + n_classes:
            raise NotMeasurableError(
                "too few trials",
                f"{len(data):,} of {n_classes} classes, in {counted(rank, 'dimension')}, can "
                "be split perfectly whatever their labels. Use fewer features, or principal components",
            )
        if groups is not None and groups.max() < 1:
            raise NotMeasurableError("one group only", "none is left to hold out")
        if rank < self.n_axes:
            raise NotMeasurableError(
                "too many axes", f"the features span {counted(rank, 'dimension')}. Ask for no more than that"
            )
        if self.model == "linear" and n_classes <= self.n_axes:
            raise NotMeasurableError(
                "too many axes",
                f"the linear model has one fewer than the {n_classes} classes. Ask for "
                f"{n_classes - 1}, or use the kernel model",
            )

    def _axes(self, data: Floats, classes: Ints, groups: Ints | None, rng: np.random.Generator) -> Floats:
        """One axis after another, each taken out of the data before the next is sought."""
        white = data - data.mean(axis=0)
        basis = np.eye(data.shape[1])  # turns an axis of `white` into weights on `data`
        weights = np.zeros((self.n_axes, data.shape[1]))
        for index in range(self.n_axes):
            to_white = whitening(white)
            if not to_white.size:
                break  # a fold can span fewer dimensions than all the trials do
            white = white @ to_white
            basis = basis @ to_white
            earlier = [data @ each for each in weights[:index]]
            axis = best_axis(
                white, classes, groups, earlier, model_name=self.model, n_starts=self.n_starts, rng=rng
            )
            weights[index] = basis @ axis
            if index == self.n_axes - 1:
                break
            scores = white @ axis
            if self.removal == "pursuit" and self.model != "linear":
                white += np.outer(_made_alike(scores, classes, rng) - scores, axis)
            else:
                white -= np.outer(scores, axis)
        return weights


def _added_information(known: HeldOut, ratios: Floats, folds: Folds) -> tuple[Floats, Floats]:
    """The nats that each axis's log ratios add to those before it, and the p-value that they add none."""
    information, z = np.zeros((2, len(ratios)))
    for index, own in enumerate(ratios):
        z[index] = known.z(own, folds)
        updated = known.updated(own)
        information[index] = np.mean(updated.scores - known.scores)
        known = updated
    return information, ndtr(-z)


def _without_wild_values(features: Floats) -> Floats:
    """Pull in values that lie many times the usual range out. One would decide a feature's whitening."""
    sample = features[:: len(features) // _QUANTILE_TRIALS + 1]
    low, high = np.quantile(sample, _USUAL_QUANTILES, axis=0)
    reach = np.where(high > low, _WILD_RANGES * (high - low), np.inf)
    wild = (features.min(axis=0) < low - reach) | (features.max(axis=0) > high + reach)
    if not wild.any():
        return features
    pulled_in: Floats = np.clip(features, low - reach, high + reach)
    return pulled_in


def _made_alike(scores: Floats, classes: Ints, rng: np.random.Generator) -> Floats:
    """Give every class the same Gaussian distribution, keeping its trials' order and breaking ties."""
    untied = scores + _JITTER * rng.random(len(scores))
    ranks = pd.Series(untied).groupby(classes).rank().to_numpy()
    alike: Floats = ndtri((ranks - 0.5) / np.bincount(classes)[classes])
    alike -= alike.mean()
    return alike


def _signs(scores: Floats, patterns: Floats, classes: Ints) -> Floats:
    """Later classes score higher; where their means say nothing, the largest of the pattern is positive."""
    centred_codes = classes - classes.mean()
    trend_z = centred_codes @ scores / (np.linalg.norm(centred_codes) * scores.std(axis=0))
    largest = patterns[np.arange(len(patterns)), np.abs(patterns).argmax(axis=1)]
    deciding = np.where(np.abs(trend_z) > _CLEAR_TREND_Z, trend_z, largest)
    return np.where(deciding < 0, -1.0, 1.0)
