"""The decoding models, each trained once per fold for all contrasts and all their labellings."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Literal, NamedTuple, get_args

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from idealobserver.core.arrays import Floats, Ints
from idealobserver.core.errors import check_choice, check_count
from idealobserver.fmri.layout import Contrast, Layout
from idealobserver.fmri.patterns import Target, shrinkage_target
from idealobserver.stats.classifiers.components import principal_components, robust_components
from idealobserver.stats.classifiers.relabelling import Relabeller
from idealobserver.stats.classifiers.shrinkage import Rules, check_shrinkage, group_means, shrinkage_rules

# What nested cross-validation chooses from. A tie goes to the earlier.
SHRINKAGES = (0.5, 0.75, 0.25, 0.9, 0.1, 1.0)
COMPONENTS = (20, 40, 10, 80, 5)
# Above this many trials² × voxels, a refit for every permutation would take minutes to hours.
_MOST_REFIT_WORK = 5e7
# Each refit has its own copy of the residuals. A batch of refits holds this many values: 2 MB.
_REFIT_VALUES = 2**18
# Components' variances grow by this share, so that one without noise within classes can still be inverted.
_RIDGE = 1e-9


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
        """The variances that the covariance is shrunk to. Principal components have none."""
        if self.model == "pca":
            return None
        can_refit = len(layout.block_of) ** 2 * n_voxels <= _MOST_REFIT_WORK
        return shrinkage_target(self.shrink_to, layout, unblocked="classes" if can_refit else "identity")

    def train(self, points: Floats, layout: Layout, weights: Floats, target: Target | None) -> "Trained":
        """Learn all that does not depend on the labelling, from blocks with these weights."""
        if target is None:
            return _Components(self, points, layout, weights)
        if target == "classes":
            return _Refitted(self, points, layout, weights)
        return _Pooled(self, points, layout, weights)


class Trained(ABC):
    """A model's training set. ``batch`` is how many labellings `rules` should be given at once."""

    batch = 2000

    def __init__(self, model: Model, points: Floats, layout: Layout, weights: Floats) -> None:
        self.model = model
        self.points = points
        self.layout = layout
        self.weights = weights

    @abstractmethod
    def rules(self, contrast: Contrast, labellings: Ints) -> list[Rules]:
        """Classifiers for these labellings of the contrast's blocks: one set per candidate."""

    def trial_weights(self, contrast: Contrast) -> Floats:
        """How much each of the contrast's training trials counted."""
        rows, _ = self.layout.rows(self._training_blocks(contrast))
        return np.ones(len(rows))

    def _training_blocks(self, contrast: Contrast) -> Ints:
        blocks: Ints = contrast.blocks[self.weights[contrast.blocks] > 0]
        return blocks

    def _training_labels(self, contrast: Contrast, labellings: Ints) -> Ints:
        return labellings[:, self.weights[contrast.blocks] > 0]


class _Pooled(Trained):
    """Shrinkage towards the identity, with the noise of every condition."""

    def __init__(self, model: Model, points: Floats, layout: Layout, weights: Floats) -> None:
        super().__init__(model, points, layout, weights)
        self._blocks = np.flatnonzero(weights)
        rows, block_of = layout.rows(self._blocks)
        trial_weights = weights[self._blocks][block_of]
        mass = np.bincount(block_of, trial_weights).astype(float)
        shares = trial_weights / trial_weights.sum()

        centred = points[rows]
        centre = shares @ centred
        centred -= centre
        means = group_means(centred, block_of)  # (n_blocks, n_dimensions)
        centred *= np.sqrt(shares)[:, None]
        total = centred.T @ centred

        self._relabellers = []
        for shrinkage in model.candidates:
            shrunk = (1 - shrinkage) * total
            shrunk[np.diag_indices(len(total))] += shrinkage
            # The transpose is the same matrix in LAPACK's order, so it is factorised without a copy.
            factor = cho_factor(shrunk.T, overwrite_a=True, check_finite=False)
            solved = cho_solve(factor, means.T, check_finite=False)
            alpha = (1 - shrinkage) / mass.sum()
            self._relabellers.append(Relabeller(centre, mass, solved, means @ solved, alpha))

    def rules(self, contrast: Contrast, labellings: Ints) -> list[Rules]:
        inside = np.searchsorted(self._blocks, self._training_blocks(contrast))
        labels = self._training_labels(contrast, labellings)
        conditions = self.layout.condition[self._blocks]
        return [each.rules(inside, labels, len(contrast.classes), conditions) for each in self._relabellers]


class _Refitted(Trained):
    """Shrinkage towards the within-class variances, which every labelling changes."""

    def __init__(self, model: Model, points: Floats, layout: Layout, weights: Floats) -> None:
        super().__init__(model, points, layout, weights)
        rows = np.flatnonzero(weights[layout.block_of])
        self._block_of = layout.block_of[rows]
        self._training_points = points[rows]
        self.batch = max(_REFIT_VALUES // self._training_points.size, 1)

    def rules(self, contrast: Contrast, labellings: Ints) -> list[Rules]:
        n_classes = len(contrast.classes)
        # Other conditions get codes above the classes', and so lend only their noise.
        codes = np.tile(self.layout.condition + n_classes, (len(labellings), 1))
        codes[:, contrast.blocks] = labellings
        labels = codes[:, self._block_of]
        weights = self.weights[self._block_of]
        return [
            shrinkage_rules(self._training_points, labels, weights, n_classes=n_classes, shrinkage=shrinkage)
            for shrinkage in self.model.candidates
        ]


class _ComponentFit(NamedTuple):
    """The components of some blocks: a `Relabeller` per candidate, and the weight that each trial got."""

    blocks: Ints
    relabellers: list[Relabeller]
    trial_weights: Floats


class _Components(Trained):
    """The paper's model: principal components of the contrast's own trials, then plain LDA."""

    _latest: _ComponentFit | None = None

    def rules(self, contrast: Contrast, labellings: Ints) -> list[Rules]:
        labels = self._training_labels(contrast, labellings)
        every_block = np.arange(labels.shape[1])
        relabellers = self._fit_of(contrast).relabellers
        return [each.rules(every_block, labels, len(contrast.classes), every_block) for each in relabellers]

    def trial_weights(self, contrast: Contrast) -> Floats:
        return self._fit_of(contrast).trial_weights

    def _fit_of(self, contrast: Contrast) -> _ComponentFit:
        """Contrasts over the same blocks come one after another, and share their components."""
        blocks = self._training_blocks(contrast)
        if self._latest is None or not np.array_equal(self._latest.blocks, blocks):
            self._latest = self._fit(blocks)
        return self._latest

    def _fit(self, blocks: Ints) -> _ComponentFit:
        rows, block_of = self.layout.rows(blocks)
        points = self.points[rows]
        df = len(rows) - len(np.unique(self.layout.condition[blocks]))
        # The noise of more components than this could not be estimated, and LDA would fall to chance.
        most = max(df * 3 // 4, 1)
        n_components = min(int(max(self.model.candidates)), most)
        find = robust_components if self.model.robust else principal_components
        found = find(points, self.weights[blocks][block_of], n_components)

        mass = np.bincount(block_of, found.weights).astype(float)
        scores = (group_means(points, block_of, found.weights) - found.centre) @ found.axes
        # Among components the total covariance is diagonal, so to invert it is to divide.
        whitened = scores / (found.variances * (1 + _RIDGE))
        relabellers = []
        for size in map(int, self.model.candidates):
            solved = whitened[:, :size].T
            on_points = found.axes[:, :size] @ solved
            gram = scores[:, :size] @ solved
            relabellers.append(Relabeller(found.centre, mass, on_points, gram, 1 / mass.sum()))
        return _ComponentFit(blocks, relabellers, found.weights)
