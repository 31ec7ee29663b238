"""The decoding models, each trained once a fold for all contrasts and all their labellings."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from idealobserver.core.arrays import Floats, Ints
from idealobserver.core.errors import InputError, check_choice, check_count
from idealobserver.fmri.layout import Contrast, Layout
from idealobserver.fmri.patterns import Target
from idealobserver.stats.classifiers.components import principal_components, robust_components
from idealobserver.stats.classifiers.relabelling import Relabeller
from idealobserver.stats.classifiers.shrinkage import Rules, check_shrinkage, group_means, shrinkage_rules

# What nested cross-validation chooses from. A tie goes to the earlier.
SHRINKAGES = (0.5, 0.75, 0.25, 0.9, 0.1, 1.0)
COMPONENTS = (20, 40, 10, 80, 5)
# Above this many trials² × voxels, a refit for every permutation would take minutes to hours.
_MOST_REFIT_WORK = 5e7


@dataclass(frozen=True)
class Model:
    """The options of `decode` that define its classifier."""

    model: Literal["shrinkage", "pca"]
    shrinkage: float | Literal["auto"]
    shrink_to: Target | Literal["auto"]
    components: int | Literal["auto"]
    robust: bool

    def __post_init__(self) -> None:
        check_choice("model", self.model, ("shrinkage", "pca"))
        check_choice("shrink_to", self.shrink_to, ("auto", *get_args(Target)))
        if self.shrinkage != "auto":
            check_shrinkage(self.shrinkage)
        if self.components != "auto":
            check_count("components", self.components, least=1)

    @property
    def setting(self) -> str:
        """The name of the option that nested cross-validation can choose."""
        return "components" if self.model == "pca" else "shrinkage"

    @property
    def candidates(self) -> tuple[float, ...]:
        """That option's values."""
        if self.model == "pca":
            return COMPONENTS if self.components == "auto" else (self.components,)
        return SHRINKAGES if self.shrinkage == "auto" else (self.shrinkage,)

    def target(self, layout: Layout, n_voxels: int) -> Target | None:
        """The variances that the covariance is shrunk to."""
        n_trials = len(layout.block_of)
        blocked = n_trials >= 1.5 * len(layout.run)
        if self.model == "pca":
            return None
        if self.shrink_to == "blocks" and not blocked:
            raise InputError(
                "`--shrink-to blocks` needs blocks of several trials. Choose `total` or `identity`."
            )
        if self.shrink_to != "auto":
            return self.shrink_to
        if blocked:
            return "blocks"
        return "classes" if n_trials**2 * n_voxels <= _MOST_REFIT_WORK else "identity"

    def train(self, points: Floats, layout: Layout, weights: Floats, target: Target | None) -> "Trained":
        """Learn all that does not depend on the labelling, from blocks with these weights."""
        if target is None:
            return _Components(self, points, layout, weights)
        kind = _Refitted if target == "classes" else _Pooled
        return kind(self, points, layout, weights)


class Trained(ABC):
    """A model's training set. ``batch`` is how many labellings `rules` should be given at once."""

    batch = 2000

    def __init__(self, model: Model, points: Floats, layout: Layout, weights: Floats) -> None:
        self.model, self.points, self.layout, self.weights = model, points, layout, weights

    @abstractmethod
    def rules(self, contrast: Contrast, labellings: Ints) -> list[Rules]:
        """Classifiers for these labellings of the contrast's blocks: one set a candidate."""

    def trial_weights(self, contrast: Contrast) -> Floats:
        """How much each of the contrast's training trials counted."""
        return np.ones(len(self.layout.rows(self._training(contrast))[0]))

    def _training(self, contrast: Contrast) -> Ints:
        blocks: Ints = contrast.blocks[self.weights[contrast.blocks] > 0]
        return blocks


class _Pooled(Trained):
    """Shrinkage towards the identity, with the noise of every condition."""

    def __init__(self, model: Model, points: Floats, layout: Layout, weights: Floats) -> None:
        super().__init__(model, points, layout, weights)
        self._blocks = np.flatnonzero(weights)
        rows, places = layout.rows(self._blocks)
        times = weights[self._blocks][places]
        mass, shares = np.bincount(places, times).astype(float), times / times.sum()
        scaled = points[rows]
        centre = shares @ scaled
        scaled -= centre
        means = group_means(scaled, places)
        scaled *= np.sqrt(shares)[:, None]
        total = scaled.T @ scaled
        self._relabellers = []
        for shrinkage in model.candidates:
            shrunk = (1 - shrinkage) * total
            shrunk[np.diag_indices(len(total))] += shrinkage
            solved = cho_solve(
                cho_factor(shrunk.T, overwrite_a=True, check_finite=False), means.T, check_finite=False
            )
            self._relabellers.append(
                Relabeller(centre, mass, solved, means @ solved, (1 - shrinkage) / mass.sum())
            )

    def rules(self, contrast: Contrast, labellings: Ints) -> list[Rules]:
        inside = np.searchsorted(self._blocks, self._training(contrast))
        known = labellings[:, self.weights[contrast.blocks] > 0]
        conditions = self.layout.condition[self._blocks]
        return [each.rules(inside, known, len(contrast.classes), conditions) for each in self._relabellers]


class _Refitted(Trained):
    """Shrinkage towards the within-class variances, which every labelling changes."""

    def __init__(self, model: Model, points: Floats, layout: Layout, weights: Floats) -> None:
        super().__init__(model, points, layout, weights)
        self._rows = np.flatnonzero(weights[layout.block_of])
        self._training_points = points[self._rows]
        self.batch = max(2**18 // self._training_points.size, 1)

    def rules(self, contrast: Contrast, labellings: Ints) -> list[Rules]:
        n_classes, blocks = len(contrast.classes), self.layout.block_of[self._rows]
        codes = np.tile(self.layout.condition + n_classes, (len(labellings), 1))
        codes[:, contrast.blocks] = labellings
        return [
            shrinkage_rules(
                self._training_points,
                codes[:, blocks],
                self.weights[blocks],
                n_classes=n_classes,
                shrinkage=value,
            )
            for value in self.model.candidates
        ]


class _Components(Trained):
    """The paper's model: principal components of the contrast's own trials, then plain LDA."""

    _latest: tuple[bytes, list[Relabeller], Floats] | None = None

    def rules(self, contrast: Contrast, labellings: Ints) -> list[Rules]:
        known = labellings[:, self.weights[contrast.blocks] > 0]
        everyone = np.arange(known.shape[1])
        return [
            each.rules(everyone, known, len(contrast.classes), everyone) for each in self._fit(contrast)[1]
        ]

    def trial_weights(self, contrast: Contrast) -> Floats:
        return self._fit(contrast)[2]

    def _fit(self, contrast: Contrast) -> tuple[bytes, list[Relabeller], Floats]:
        """Contrasts over the same blocks come one after another, and share their components."""
        blocks = self._training(contrast)
        if self._latest is None or self._latest[0] != blocks.tobytes():
            rows, places = self.layout.rows(blocks)
            # The noise of more components than this could not be estimated, and LDA would fall to chance.
            most = max((len(rows) - len(np.unique(self.layout.condition[blocks]))) * 3 // 4, 1)
            find = robust_components if self.model.robust else principal_components
            points = self.points[rows]
            found = find(points, self.weights[blocks][places], min(int(max(self.model.candidates)), most))
            mass = np.bincount(places, found.weights).astype(float)
            scores = (group_means(points, places, found.weights) - found.centre) @ found.axes
            relabellers = []
            for size in map(int, self.model.candidates):
                solved = (scores / (found.variances * (1 + 1e-9)))[:, :size].T
                gram = scores[:, :size] @ solved
                relabellers.append(
                    Relabeller(found.centre, mass, found.axes[:, :size] @ solved, gram, 1 / mass.sum())
                )
            self._latest = (blocks.tobytes(), relabellers, found.weights)
        return self._latest
