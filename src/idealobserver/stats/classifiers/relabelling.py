"""The discriminants of thousands of labellings from one factorisation.

The scatter within classes is the total scatter, which no label changes, less a term of low rank. So
once the total has been inverted, each labelling's discriminant is an exact update, found among the blocks.
"""

from dataclasses import dataclass

import numpy as np

from idealobserver.core.arrays import Floats, Ints
from idealobserver.stats.classifiers.shrinkage import NEVER, Rules
from idealobserver.stats.design import TINY

# The least share of the variance along a discriminant that counts as noise, which keeps its scale finite.
_LEAST_NOISE = 1e-12


@dataclass(frozen=True)
class Relabeller:
    """A training set whose noise covariance is C = A − α·(scatter between the classes' means).

    Attributes
    ----------
    centre : array, shape (n_features,)
        The weighted mean of all blocks.
    mass : array, shape (n_blocks,)
        Each block's summed weight.
    solved : array, shape (n_features, n_blocks)
        A⁻¹ applied to each block's mean less the centre.
    gram : array, shape (n_blocks, n_blocks)
        The products of those centred means with ``solved``.
    alpha : float
        α: the share of the scatter that shrinkage leaves, over the total weight.
    """

    centre: Floats
    mass: Floats
    solved: Floats
    gram: Floats
    alpha: float

    def rules(self, inside: Ints, labellings: Ints, n_classes: int, conditions: Ints) -> Rules:
        """Classifiers for labellings of the blocks ``inside``. The others keep their ``conditions``."""
        basis, gram = self._without_fixed_means(inside, conditions)
        if n_classes == 2:
            coefficients, intercepts = self._two_classes(gram, self.mass[inside], labellings)
        else:
            coefficients, intercepts = self._many_classes(gram, self.mass[inside], labellings, n_classes)
        return Rules(coefficients, intercepts - coefficients @ (self.centre @ basis), basis)

    def _without_fixed_means(self, inside: Ints, conditions: Ints) -> tuple[Floats, Floats]:
        """Take out of A the means that no relabelling moves: each other condition's, and that of the rest."""
        if len(inside) == len(self.mass):
            return self.solved[:, inside], self.gram[inside][:, inside]
        fixed = conditions.copy()
        fixed[inside] = -1
        members = (np.unique(fixed)[:, None] == fixed) * self.mass
        sizes = members.sum(axis=1, keepdims=True)
        shares = members / sizes  # each fixed mean, as weights on the blocks
        reach = shares @ self.gram
        pull = self.alpha * sizes
        update = np.linalg.solve(np.eye(len(sizes)) - pull * (reach @ shares.T), pull * reach[:, inside])
        basis = self.solved[:, inside] + self.solved @ shares.T @ update
        return basis, self.gram[inside][:, inside] + reach[:, inside].T @ update

    def _two_classes(self, gram: Floats, mass: Floats, labellings: Ints) -> tuple[Floats, Floats]:
        """The update has rank one, and only rescales A⁻¹(μ₁ − μ₀)."""
        second = labellings * mass  # each class's weights on the blocks: (n_labellings, n_blocks)
        first = mass - second
        sizes = np.array([first.sum(axis=1), second.sum(axis=1)])
        first /= np.maximum(sizes[0], TINY)[:, None]
        second /= np.maximum(sizes[1], TINY)[:, None]
        difference = second - first
        along = difference @ gram
        pull = self.alpha * sizes[0] * sizes[1] / max(mass.sum(), TINY)
        between = pull * np.einsum("pb,pb->p", along, difference)
        scale = sizes.all(axis=0) / np.maximum(1 - between, _LEAST_NOISE)
        intercepts = -0.5 * scale * np.einsum("pb,pb->p", along, first + second)
        # If training lacks a class, the scale is zero and the other class is always chosen.
        intercepts += NEVER * ((sizes[1] == 0) * 1.0 - (sizes[0] == 0))
        return (difference * scale[:, None])[:, None], intercepts[:, None]

    def _many_classes(
        self, gram: Floats, mass: Floats, labellings: Ints, n_classes: int
    ) -> tuple[Floats, Floats]:
        """The update, by Woodbury's identity, inverts one classes × classes matrix per labelling."""
        members = (labellings[:, None, :] == np.arange(n_classes)[:, None]) * mass
        sizes = members.sum(axis=2, keepdims=True)  # (n_labellings, n_classes, 1)
        overall = mass / mass.sum()
        # Each class's mean less the overall one, as weights on the blocks.
        shifts = members / np.maximum(sizes, TINY) - overall
        along = (shifts.reshape(-1, len(mass)) @ gram).reshape(shifts.shape)
        between = along @ shifts.transpose(0, 2, 1)
        update = np.linalg.inv(np.eye(n_classes) - self.alpha * between * sizes.transpose(0, 2, 1))
        coefficients = update @ shifts
        intercepts = -0.5 * np.einsum("pjk,pkj->pj", update, between) - coefficients @ (gram @ overall)
        return coefficients, np.where(sizes[..., 0] > 0, intercepts, NEVER)
