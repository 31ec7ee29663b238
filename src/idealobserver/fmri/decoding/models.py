"""The decoding models, each trained once per fold for all contrasts and all their labellings."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, get_args

import numpy as np
from scipy.linalg import cholesky, qr
from scipy.linalg.lapack import dtrtri

from idealobserver.core.arrays import Floats
from idealobserver.core.errors import check_choice, check_count
from idealobserver.fmri.layout import Layout
from idealobserver.fmri.patterns import Target, shrinkage_target
from idealobserver.stats.classifiers.class_means import Training
from idealobserver.stats.classifiers.components import principal_components, robust_components
from idealobserver.stats.classifiers.relabelling import Relabeller
from idealobserver.stats.classifiers.shrinkage import check_shrinkage, group_means

# The shrinkage where it is neither given nor estimated.
PLAIN_SHRINKAGE = 0.5
# What nested cross-validation chooses from. A tie goes to the earlier.
SHRINKAGES = (0.5, 0.75, 0.25, 0.9, 0.1, 1.0)
COMPONENTS = (20, 40, 10, 80, 5)
# Components' variances grow by this share, so that one without noise within classes can still be inverted.
_RIDGE = 1e-9
# At most this many components are kept per degree of freedom. The noise of more could not be estimated, and
# LDA would fall to chance.
_COMPONENTS_PER_DF = 0.75
# To find the span of the blocks' means pays only if it has at most this share of the dimensions.
_MOST_SPANNED = 0.5


@dataclass(frozen=True)
class Model:
    """The options of `decode` that define its classifier.

    A ``shrinkage`` of None is the default model, which weighs the voxels and estimates its shrinkage.
    """

    model: Literal["shrinkage", "pca"]
    shrinkage: float | Literal["auto"] | None
    shrink_to: Target | Literal["auto"]
    components: int | Literal["auto"]
    robust: bool

    def __post_init__(self) -> None:
        check_choice("model", self.model, ("shrinkage", "pca"))
        check_choice("shrink_to", self.shrink_to, ("auto", *get_args(Target)))
        if self.shrinkage is not None and self.shrinkage != "auto":
            check_shrinkage(self.shrinkage)
        if self.components != "auto":
            check_count("components", self.components, least=1)

    @property
    def weighs_voxels(self) -> bool:
        """Whether this is the default model."""
        return self.shrinkage is None

    @property
    def plain(self) -> "Model":
        """The nearest shrinkage model that has one fixed shrinkage, and no weights on the voxels."""
        if self.model == "shrinkage" and len(self.candidates) == 1:
            return self
        return replace(self, model="shrinkage", shrinkage=PLAIN_SHRINKAGE)

    @property
    def setting(self) -> str:
        """The name of the option that nested cross-validation can choose."""
        return "components" if self.model == "pca" else "shrinkage"

    @property
    def candidates(self) -> tuple[float, ...]:
        """That option's values. The default model has none until it sees a training set."""
        if self.model == "pca":
            return COMPONENTS if self.components == "auto" else (self.components,)
        if self.shrinkage is None:
            return ()
        return SHRINKAGES if self.shrinkage == "auto" else (self.shrinkage,)

    def target(self, layout: Layout) -> Target | None:
        """The variances that the covariance is shrunk to. Principal components have none."""
        if self.model == "pca":
            return None
        return shrinkage_target(self.shrink_to, layout, unblocked="classes")


def shrunk(
    points: Floats, layout: Layout, weights: Floats, shrinkages: tuple[float, ...]
) -> list[Relabeller]:
    """Shrinkage towards the identity, with the noise of every condition: one model for each shrinkage."""
    training = layout.training(weights)
    trials, resting = np.split(points, [len(layout.block_of)])
    means = group_means(trials, layout.block_of)
    centre = training.mass @ means / training.mass.sum()
    cell_means = training.cell_means(means)
    means -= cell_means

    rows = np.flatnonzero(weights[layout.block_of])
    deviations: Floats = trials[rows] - cell_means[layout.block_of[rows]]
    row_weights = weights[layout.block_of[rows]]
    rest_weights = weights[layout.rest_beside]
    if rest_weights.any():
        deviations = np.vstack([deviations, resting - np.average(resting, axis=0, weights=rest_weights)])
        row_weights = np.append(row_weights, rest_weights)
    deviations *= np.sqrt(row_weights / row_weights.sum())[:, None]
    total = deviations.T @ deviations

    relabellers = []
    for shrinkage in shrinkages:
        covariance = (1 - shrinkage) * total
        covariance[np.diag_indices(len(total))] += shrinkage
        basis = _whitening_basis(covariance, means[weights > 0])
        relabellers.append(Relabeller(training, centre, basis, means, (1 - shrinkage) / row_weights.sum()))
    return relabellers


def _whitening_basis(covariance: Floats, means: Floats) -> Floats:
    """Columns along which the covariance, which is overwritten, is the identity, and that span the means."""
    # The transpose is the same matrix in LAPACK's order, so it is factorised without a copy.
    factor = cholesky(covariance.T, lower=True, overwrite_a=True, check_finite=False)
    inverse: Floats = dtrtri(factor, lower=True, overwrite_c=True)[0]
    if len(means) > _MOST_SPANNED * len(covariance):
        return inverse.T
    span, _ = qr(inverse @ means.T, mode="economic", check_finite=False)
    basis: Floats = inverse.T @ span
    return basis


class ComponentFit(NamedTuple):
    """A model for each number of components, and the weight that each of their trials got."""

    relabellers: list[Relabeller]
    trial_weights: Floats


def without_cell_effects(points: Floats, layout: Layout, weights: Floats) -> Floats:
    """Trials whose plain class means are those of run + class. Runs of equal shares do not change."""
    effects = layout.training(weights).cell_effects(group_means(points, layout.block_of))
    adjusted: Floats = points - effects[layout.block_of]
    return adjusted


def on_components(
    points: Floats, layout: Layout, weights: Floats, model: Model, own_blocks: tuple[int, ...]
) -> ComponentFit:
    """The paper's model: principal components of these training blocks alone, then plain LDA."""
    blocks = np.array(own_blocks)
    rows, block_of = layout.rows(blocks)
    points = points[rows]
    df = len(rows) - len(np.unique(layout.condition[blocks]))
    if len(blocks) == np.count_nonzero(weights):  # these trials alone gave their runs' means
        df -= len(np.unique(layout.centring[blocks])) - 1
    most = max(int(_COMPONENTS_PER_DF * df), 1)
    n_components = min(int(max(model.candidates)), most)
    find = robust_components if model.robust else principal_components
    found = find(points, weights[blocks][block_of], n_components)

    mass = np.bincount(blocks[block_of], found.weights, layout.n_blocks).astype(float)
    training = Training(mass, layout.condition, np.zeros_like(layout.cell))
    # Among components the total covariance is diagonal, so to whiten it is to divide.
    basis = found.axes / np.sqrt(found.variances * (1 + _RIDGE))
    means = np.zeros((layout.n_blocks, len(basis)))
    means[blocks] = group_means(points, block_of, found.weights) - found.centre
    relabellers = [
        Relabeller(training, found.centre, basis[:, :size], means, 1 / mass.sum())
        for size in map(int, model.candidates)
    ]
    return ComponentFit(relabellers, found.weights)
