"""The statistic that a searchlight tests: how alike the blocks of one class are between runs.

T = Σₖ (1/nₖ) Σ zᵢ·zⱼ, over the pairs of class k's blocks of which one is held out while the other is trained
on. The z are block means, whitened by a covariance that no label enters. T is a cross-validated distance
between the classes' means that needs no refit, so a permutation only changes which products are summed.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from idealobserver.core.arrays import Floats, Ints, blocks
from idealobserver.fmri.layout import Fold
from idealobserver.stats.design import TINY_SINGLE

# For a group, each subject keeps the standardised T of the true labelling and of this many shuffled ones.
KEPT_LABELLINGS = 100
# None of 101 values lies over 10 SD from their mean, so in these steps each fits in one byte.
STEPS_PER_SD = 12.5

# A set's products are formed one by one up to this many, and beyond that through its classes' sums.
_MOST_PAIRS = 2**14
# A product of two sums takes about this many times as long as its arithmetic alone would.
_COST_OF_SUMS = 2
# These keep the working arrays in the processor's cache. A column is of one labelling, or of one class in it.
_COLUMNS_AT_ONCE = 1024
_PAIRS_AT_ONCE = 256
_GATHERED_VALUES = 2**16
# A spread below this share of the mean is the rounding error of single precision.
_ROUNDING = 1e-5


@dataclass(frozen=True)
class Whitened:
    """Some spheres' blocks in single precision, with the metric in which their products are taken.

    Attributes
    ----------
    means : array, shape (n_voxels + 1, n_blocks)
    members : array, shape (n_spheres, size)
    precisions : array, shape (n_spheres, size, size), or None
        None stands for the identity.
    """

    means: Floats
    members: Ints
    precisions: Floats | None

    def gathered(self, left: Floats, right: Floats) -> Iterator[tuple[slice, Floats, Floats]]:
        """A few spheres at a time: their rows of ``left``, and C⁻¹ times their rows of ``right``."""
        n_spheres, size = self.members.shape
        width = max(left.shape[1], right.shape[1])
        for part in blocks(n_spheres, _GATHERED_VALUES // (size * width)):
            own_left = left.take(self.members[part], axis=0)
            own_right = own_left if right is left else right.take(self.members[part], axis=0)
            if self.precisions is not None:
                own_right = self.precisions[part] @ own_right
            yield part, own_left, own_right


class _Pairs:
    """The products of some blocks with others, each with its coefficient, if they are of one class."""

    def __init__(self, left: Ints, right: Ints, coefficients: Floats) -> None:
        self._left = left
        self._right = right
        if np.array_equal(left, right):  # the two orders of a pair have one product
            coefficients = np.triu(coefficients) + np.tril(coefficients, -1).T
        self._used = np.flatnonzero(coefficients)
        self._coefficients = coefficients.ravel()[self._used].astype(np.float32)
        rows, columns = np.divmod(self._used, len(right))
        self._first = left[rows]
        self._second = right[columns]

    def add(self, total: Floats, spheres: Whitened, labels: Ints, weights: Floats) -> None:
        """Add this term to T. ``labels`` and their ``weights`` have shape (n_blocks, n_labellings)."""
        products = np.empty((len(total), len(self._used)), dtype=np.float32)
        sides = (spheres.means.take(side, axis=1) for side in (self._left, self._right))
        for part, left, right in spheres.gathered(*sides):
            products[part] = (left.mT @ right).reshape(len(left), -1).take(self._used, axis=1)
        products *= self._coefficients
        for batch in blocks(labels.shape[1], _COLUMNS_AT_ONCE):
            for pairs in blocks(len(self._used), _PAIRS_AT_ONCE):
                first = self._first[pairs]
                in_one_class = weights[first, batch]
                in_one_class *= labels[first, batch] == labels[self._second[pairs], batch]
                total[:, batch] += products[:, pairs] @ in_one_class


class _Sums:
    """All the products of some blocks with others of their class, as the product of the two sums.

    Sums belong to voxels and not to spheres, so they are formed once for a whole chunk.
    """

    def __init__(self, left: Ints, right: Ints, sign: int, classes: Ints) -> None:
        self._left = left
        self._right = right
        self._sign = sign
        self._classes = classes

    def add(self, total: Floats, spheres: Whitened, labels: Ints, weights: Floats) -> None:
        """Add this term to T. ``labels`` and their ``weights`` have shape (n_blocks, n_labellings)."""
        n_classes = len(self._classes)
        for batch in blocks(labels.shape[1], _COLUMNS_AT_ONCE // n_classes):
            left = self._sums(self._left, spheres, labels[:, batch], weights[:, batch])
            right = left
            if not np.array_equal(self._left, self._right):
                right = self._sums(self._right, spheres, labels[:, batch], weights[:, batch])
            products = np.empty((len(total), left.shape[1]), dtype=np.float32)
            for part, own_left, own_right in spheres.gathered(left, right):
                np.einsum("svl,svl->sl", own_left, own_right, out=products[part])
            total[:, batch] += self._sign * products.reshape(len(total), n_classes, -1).sum(axis=1)

    def _sums(self, among: Ints, spheres: Whitened, labels: Ints, weights: Floats) -> Floats:
        """Of shape (n_voxels + 1, n_classes · n_labellings). Each side takes the root of a class's weight."""
        members = (labels[among, None] == self._classes[:, None]) * np.sqrt(weights[among, None])
        sums: Floats = spheres.means[:, among] @ members.reshape(len(among), -1)
        return sums


class Statistic:
    """T in every sphere, for many labellings.

    Parameters
    ----------
    labels : array, shape (n_labellings, n_blocks)
        The class of every block, or −1 for one that takes no part.
    trained, tested : arrays
        The blocks that take part: the same, or those of two tasks. Each set's means must sum to zero.
    folds : sequence of Fold
    size : int
        A sphere's voxels, which decide the faster way to the same sum.
    """

    def __init__(self, labels: Ints, trained: Ints, tested: Ints, folds: Sequence[Fold], size: int) -> None:
        self._labels = np.ascontiguousarray(labels.T, dtype=np.int8)
        self._trained = trained
        self._tested = tested
        self._classes = np.arange(labels.max() + 1, dtype=np.int8)
        held_out = [tested[fold.test[tested] > 0] for fold in folds]
        self._held_out = [own for own in held_out if len(own)]
        self._most_pairs = min(_COST_OF_SUMS * len(self._classes) * size**2, _MOST_PAIRS)
        # T is all the products, less those of each fold's held-out blocks with the ones it does not train on.
        excluded = [
            (own, trained[fold.train[trained] == 0]) for own, fold in zip(held_out, folds, strict=True)
        ]
        never_tested = np.setdiff1d(tested, np.concatenate(held_out))
        excluded.append((never_tested, trained))
        excluded = [(left, right) for left, right in excluded if len(left) and len(right)]

        self._terms: list[_Pairs | _Sums] = []
        self._all_products: _Sums | None = None
        if _n_pairs(tested, trained) <= self._most_pairs:
            coefficients = np.ones((len(tested), len(trained)))
            for left, right in excluded:
                coefficients[np.ix_(np.isin(tested, left), np.isin(trained, right))] = 0
            self._terms.append(_Pairs(tested, trained, coefficients))
            return
        # The sums of two classes are opposite, so one serves for both.
        summed = self._classes[:1] if len(self._classes) == 2 else self._classes
        self._all_products = _Sums(tested, trained, 1, summed)
        self._terms += [self._term(left, right, -1) for left, right in excluded]

    def __call__(self, spheres: Whitened) -> Floats:
        """T, of shape (n_spheres, n_labellings)."""
        total = np.zeros((len(spheres.members), self._labels.shape[1]), dtype=np.float32)
        of_classes = self._class_weights()
        weights = np.take_along_axis(of_classes, self._labels, axis=0)
        for term in self._terms:
            term.add(total, spheres, self._labels, weights)
        if self._all_products is not None:
            if len(self._classes) == 2:
                weights = np.broadcast_to(of_classes.sum(axis=0), weights.shape)
            self._all_products.add(total, spheres, self._labels, weights)
        return total

    def studentised(self, spheres: Whitened) -> Floats:
        """T over what its SD is proportional to: the same sum of products within each held-out set.

        A labelling whose classes' means are noisier than another's then gains nothing by that.
        """
        within = np.zeros((len(spheres.members), self._labels.shape[1]), dtype=np.float32)
        weights = np.take_along_axis(self._class_weights(), self._labels, axis=0)
        for own in self._held_out:
            self._term(own, own, 1).add(within, spheres, self._labels, weights)
        within = np.maximum(within, TINY_SINGLE)
        # In transfer only one side of each product is permuted.
        is_transfer = not np.array_equal(self._trained, self._tested)
        return self(spheres) / (np.sqrt(within) if is_transfer else within)

    def _term(self, left: Ints, right: Ints, sign: int) -> _Pairs | _Sums:
        """All the products between two sets of blocks, in the faster way."""
        if _n_pairs(left, right) <= self._most_pairs:
            return _Pairs(left, right, np.full((len(left), len(right)), float(sign)))
        return _Sums(left, right, sign, self._classes)

    def _class_weights(self) -> Floats:
        """1/nₖ, of shape (n_classes, n_labellings). For two tasks, nₖ is the geometric mean of theirs."""
        sizes = [
            [(labels == code).sum(axis=0) for code in self._classes]
            for labels in (self._labels[self._trained], self._labels[self._tested])
        ]
        weights: Floats = (1 / np.sqrt(np.maximum(np.prod(sizes, axis=0), 1))).astype(np.float32)
        return weights


def _n_pairs(left: Ints, right: Ints) -> int:
    if np.array_equal(left, right):  # the two orders of a pair have one product
        return len(left) ** 2 // 2
    return len(left) * len(right)


def standardised(values: Floats) -> Floats:
    """Each row in units of its own SD about its mean, or zero if it does not vary.

    The true labelling is treated like any other, which keeps the test exact.
    """
    mean = values.mean(axis=1, keepdims=True)
    scores: Floats = values - mean
    spread = np.sqrt(np.einsum("sl,sl->s", scores, scores) / values.shape[1])[:, None]
    scores /= np.where(spread > _ROUNDING * np.abs(mean), spread, np.inf)
    return scores
