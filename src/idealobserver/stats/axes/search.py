"""The search for informative axes (Schrater's equation 6), and their information on held-out trials."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import ndtr, ndtri

from idealobserver.core.arrays import Floats, Ints
from idealobserver.core.errors import NotMeasurableError
from idealobserver.core.parallel import Jobs, run_each
from idealobserver.core.seeds import generator
from idealobserver.core.wording import counted
from idealobserver.stats.axes.held_out import HeldOut
from idealobserver.stats.axes.models import AxisModel, ModelName, axis_model, class_shares
from idealobserver.stats.axes.starts import discriminant_axes, moment_axes, whitening
from idealobserver.stats.design import standardised

Removal: TypeAlias = Literal["subspace", "pursuit"]

_N_FOLDS = 5
_N_CLIMBS = 3
# The share by which an axis must beat the discriminant's information, beyond a standard error.
_MARGIN = 0.05
# Starts are compared on at most this many trials, or 200 a feature. The winner then climbs on all.
_SEARCH_TRIALS = 20_000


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

    def run(self, features: Floats, classes: Ints, groups: Ints | None = None, jobs: Jobs = 1) -> Axes:
        """Search all trials, and repeat the whole search without each fold to score it there.

        ``classes`` and ``groups`` are numbered from 0. Raises `NotMeasurableError` if the trials are too
        few, or span fewer dimensions than there are axes.
        """
        design, _, scale = standardised(_tamed(features) if self.model == "kernel" else features)
        data, classes = np.ascontiguousarray(design[:-1].T), classes.astype(np.intp)
        del design
        self._check(data, classes, groups)
        folds = _folds(classes, groups, _N_FOLDS, generator(self.seed, "folds"))
        # Enough held-out trials make further folds a waste.
        n_folds = int(min(folds.max() + 1, np.ceil(_N_FOLDS * _SEARCH_TRIALS / len(data))))
        n_classes = int(classes.max()) + 1

        def search(fold: int) -> Floats:
            """For fold −1 the axes of all trials; else log ratios, (n_axes, n_classes, n_held_out)."""
            rng, held = generator(self.seed, "axes", fold + 1), folds == fold
            train = data[~held] if fold >= 0 else data
            weights = self._axes(train, classes[~held], None if groups is None else groups[~held], rng)
            if fold < 0:
                return weights
            model = axis_model(self.model, classes[~held], n_classes)
            return np.array([_log_ratios(model, train @ axis, data[held] @ axis) for axis in weights])

        weights, *ratios = run_each(search, range(-1, n_folds), jobs=jobs, description="Axes")
        order = np.argsort(folds, kind="stable")[: np.sum(folds < n_folds)]
        known = HeldOut(classes[order], np.log(class_shares(classes, n_classes)))
        information, z = np.zeros((2, self.n_axes))
        for place, own in enumerate(np.concatenate(ratios, axis=2)):
            before, known = known, known.updated(own)
            information[place], z[place] = np.mean(known.scores - before.scores), before.z(own, folds[order])

        scores = data @ weights.T
        patterns = (scores.T @ data) / (scores**2).sum(axis=0)[:, None]
        lengths = np.linalg.norm(weights / scale, axis=1) * _signs(scores, patterns, classes)
        return Axes(
            weights / scale / lengths[:, None],
            patterns * scale * lengths[:, None],
            information,
            ndtr(-z),
        )

    def _check(self, data: Floats, classes: Ints, groups: Ints | None) -> None:
        n_classes, rank = len(np.unique(classes)), whitening(data).shape[1]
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
        white, basis = data - data.mean(axis=0), np.eye(data.shape[1])
        weights = np.zeros((self.n_axes, data.shape[1]))
        for place in range(self.n_axes):
            if not (step := whitening(white)).size:
                break  # a fold can span fewer dimensions than all the trials do
            white, basis = white @ step, basis @ step
            axis = self._axis(white, classes, groups, [data @ each for each in weights[:place]], rng)
            weights[place] = basis @ axis
            if place < self.n_axes - 1:
                scores = white @ axis
                pursuit = self.removal == "pursuit" and self.model != "linear"
                white += np.outer(_alike(scores, classes, rng) - scores if pursuit else -scores, axis)
        return weights

    def _axis(
        self,
        white: Floats,
        classes: Ints,
        groups: Ints | None,
        earlier: list[Floats],
        rng: np.random.Generator,
    ) -> Floats:
        """Climb from the best starts, and keep the discriminant unless one does better on unseen trials.

        Better means that it adds more to the scores of the ``earlier`` axes.
        """
        linear: Floats = discriminant_axes(white, classes)[0]
        if self.model == "linear" or white.shape[1] == 1:
            return linear
        n_classes = int(classes.max()) + 1
        rows = rng.permutation(len(white))[: max(_SEARCH_TRIALS, 200 * white.shape[1])]
        held = _folds(classes[rows], None if groups is None else groups[rows], 4, rng) == 0
        if held.all():
            return linear
        seen, unseen = rows[~held], rows[held]
        train, test = np.asfortranarray(white[seen]), white[unseen]
        model = axis_model(self.model, classes[seen], n_classes)
        starts = _best_starts(model, train, moment_axes(white, classes, rng, shapes=self.model == "kernel"))
        plain = discriminant_axes(train, classes[seen])[0]
        seeded = rng.normal(size=(self.n_starts, white.shape[1]))
        climbed = [_climb(model, train, start, 12, 1e-3) for start in [plain, *starts, *seeded]]

        known = HeldOut(classes[unseen], np.log(class_shares(classes, n_classes)))
        for scores in earlier:
            known = known.updated(_log_ratios(model, scores[seen], scores[unseen]))

        def gains(model: AxisModel, axis: Floats) -> Floats:
            return known.updated(_log_ratios(model, train @ axis, test @ axis)).scores - known.scores

        first, *others = (gains(model, axis) for axis in [plain, *climbed])
        by_means = gains(axis_model("linear", classes[seen], n_classes), plain)
        if by_means.mean() < first.mean() / 2:  # it lies near a good axis by chance
            first = by_means
        best = int(np.argmax([gains.mean() for gains in others]))
        lead = others[best] - first
        if lead.mean() <= lead.std() / np.sqrt(len(lead)) + _MARGIN * first.mean():
            return linear
        return _climb(axis_model(self.model, classes, n_classes), white, climbed[best], 50, 1e-6)


def _tamed(features: Floats) -> Floats:
    """Pull in values that lie many times the usual range out. One would decide a feature's whitening."""
    low, high = np.quantile(features[:: len(features) // 5000 + 1], [0.02, 0.98], axis=0)
    reach = np.where(high > low, 2 * (high - low), np.inf)
    wild = (features.min(axis=0) < low - reach) | (features.max(axis=0) > high + reach)
    return np.clip(features, low - reach, high + reach) if wild.any() else features


def _best_starts(model: AxisModel, white: Floats, starts: Floats) -> list[Floats]:
    """The few that score highest as they stand, without near copies."""
    kept: list[Floats] = []
    for place in np.argsort([-model.objective(scores)[0] for scores in starts @ white.T]):
        if len(kept) < _N_CLIMBS and all(abs(starts[place] @ other) < 0.9 for other in kept):
            kept.append(starts[place])
    return kept


def _climb(model: AxisModel, white: Floats, start: Floats, most_steps: int, tolerance: float) -> Floats:
    """Maximise equation 6 over directions."""

    def descent(weights: Floats) -> tuple[float, Floats]:
        length = np.linalg.norm(weights)
        value, slopes = model.objective(white @ (axis := weights / length))
        gradient = slopes @ white
        return -value, (axis * (axis @ gradient) - gradient) / length

    # The first step has unit length, so a longer start makes it a small turn.
    begin = 5 * start / np.linalg.norm(start)
    limits = {"maxfun": most_steps, "maxls": 4, "ftol": tolerance / 100, "gtol": 0}
    found = minimize(descent, begin, jac=True, method="L-BFGS-B", options=limits).x  # type: ignore[call-overload]
    axis: Floats = found / np.linalg.norm(found)
    return axis


def _log_ratios(model: AxisModel, scores: Floats, new: Floats) -> Floats:
    centre, spread = scores.mean(), scores.std() or 1
    return model.log_ratios((scores - centre) / spread, (new - centre) / spread)


def _folds(classes: Ints, groups: Ints | None, n_folds: int, rng: np.random.Generator) -> Ints:
    """Deal whole groups into folds, or else the trials of one class after another."""
    if groups is not None:
        found, codes = np.unique(groups, return_inverse=True)
        return (rng.permutation(len(found)) % n_folds)[codes]
    folds = np.empty(len(classes), dtype=np.intp)
    order = rng.permutation(len(classes))
    folds[order[np.argsort(classes[order], kind="stable")]] = np.arange(len(classes)) % n_folds
    return folds


def _alike(scores: Floats, classes: Ints, rng: np.random.Generator) -> Floats:
    """Give every class the same Gaussian distribution, keeping its trials' order and breaking ties."""
    within = pd.Series(scores + 1e-9 * rng.random(len(scores))).groupby(classes)
    alike: Floats = ndtri((within.rank().to_numpy() - 0.5) / np.bincount(classes)[classes])
    alike -= alike.mean()
    return alike


def _signs(scores: Floats, patterns: Floats, classes: Ints) -> Floats:
    """Later classes score higher; where their means say nothing, the largest of the pattern is positive."""
    steps = classes - classes.mean()
    z = steps @ scores / (np.linalg.norm(steps) * scores.std(axis=0))
    largest = patterns[np.arange(len(patterns)), np.abs(patterns).argmax(axis=1)]
    return np.where(np.where(np.abs(z) > 3, z, largest) < 0, -1.0, 1.0)
