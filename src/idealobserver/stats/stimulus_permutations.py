"""Permutations that keep what ties trials together: the passes of a stimulus, and slow changes over time."""

from dataclasses import dataclass

import numpy as np

from idealobserver.core.arrays import Ints, blocks
from idealobserver.core.labels import combined
from idealobserver.core.seeds import generator
from idealobserver.stats.dependence import are_consecutive
from idealobserver.stats.resampling import Shuffler

# Stimuli exchange labels if their numbers of passes are within about a quarter of each other.
_SIZES_PER_DOUBLING = 3
# Strata turn together to within this many steps, so that even small ones have many different rotations.
_SLACK = 4
# Indices are made in blocks of this many, to stay in the processor's cache.
_INDICES_AT_ONCE = 2**15


@dataclass(frozen=True)
class Exchange:
    """Which trials may exchange their labels. Each array has one number per trial.

    Attributes
    ----------
    stimuli : int array or None
        A stimulus takes the labels of all its passes from one other. Numbered in order of first showing.
    signs : int array or None
        Passes with swapped intervals take their labels from passes with swapped intervals.
    blocks : int array or None
        Labels stay within these. A stimulus belongs to the block in which it was first shown.
    n_pieces : int
        With 0, labels are shuffled. Otherwise they are rotated in time, in this many separate pieces.
    """

    stimuli: Ints | None = None
    signs: Ints | None = None
    blocks: Ints | None = None
    n_pieces: int = 0

    def permuter(self, labels: Ints, given: Ints | None = None) -> "Shuffler | Rotator | _WholeStimuli":
        """What draws new labellings, within the classes of ``given``."""
        if self.stimuli is None:
            return _mover(labels, given, self.blocks, self.n_pieces)
        return _WholeStimuli(labels, self.stimuli, combined(len(labels), self.signs, given), self)


class Rotator:
    """Rotates the labels of each stratum, as on a ring, which keeps their slow changes.

    Within a piece all strata turn by the same share of their length, so that what they had in common at one
    time they still have in common. Strata and pieces are numbered from 0.
    """

    def __init__(self, labels: Ints, strata: Ints, pieces: Ints) -> None:
        sizes = np.bincount(strata)
        # Each ring is laid out twice, so that no index has to wrap around.
        starts = np.cumsum(sizes) - sizes
        self._positions = starts[strata] + np.argsort(np.argsort(strata, kind="stable"))
        self._rings = np.empty(2 * len(labels), dtype=labels.dtype)
        self._rings[self._positions] = labels
        self._rings[self._positions + sizes[strata]] = labels
        # An arc is one piece's part of one ring.
        self._arcs = combined(len(labels), strata, pieces)
        firsts = np.unique(self._arcs, return_index=True)[1]
        self._ring_sizes = sizes[strata[firsts]]
        self._pieces = pieces[firsts]

    def draw(self, rng: np.random.Generator, size: int) -> Ints:
        """Labellings of shape (size, n_trials)."""
        shares = rng.random((size, self._pieces.max() + 1))[:, self._pieces]
        steps = (shares * self._ring_sizes).astype(np.intp) + rng.integers(_SLACK, size=shares.shape)
        steps %= self._ring_sizes
        rotated = np.empty((size, len(self._arcs)), dtype=self._rings.dtype)
        for rows in blocks(size, _INDICES_AT_ONCE // len(self._arcs)):
            indices = steps[rows].take(self._arcs, axis=1)
            indices += self._positions
            rotated[rows] = self._rings.take(indices)
        return rotated


def _mover(labels: Ints, kinds: Ints | None, within: Ints | None, n_pieces: int) -> Shuffler | Rotator:
    n_labels = len(labels)
    strata = combined(n_labels, kinds, within)
    if not n_pieces:
        return Shuffler(labels, strata)
    pieces: Ints = np.arange(n_labels) * n_pieces // n_labels
    if within is not None and are_consecutive(within):
        enough_blocks = len(np.unique(within)) >= n_pieces
        pieces = combined(n_labels, within, None if enough_blocks else pieces)
    return Rotator(labels, strata, pieces)


class _WholeStimuli:
    """Gives each stimulus the labels of another that has about as many passes of each kind."""

    def __init__(self, labels: Ints, stimuli: Ints, kinds: Ints, exchange: Exchange) -> None:
        cells = combined(len(labels), stimuli, kinds)  # a stimulus's passes of one kind
        self._sizes = np.bincount(cells)
        by_cell = np.argsort(cells, kind="stable")
        self._starts = np.cumsum(self._sizes) - self._sizes
        self._labels = labels[by_cell]
        self._passes = np.argsort(by_cell) - self._starts[cells]
        firsts = by_cell[self._starts]

        size_classes = np.rint(_SIZES_PER_DOUBLING * np.log2(self._sizes))
        if (labels == labels[firsts][cells]).all():  # then any pass can stand for the others
            size_classes[:] = 0
        # Stimuli of one pattern are found by their equal sums of a random number per kind and size.
        sorts = combined(len(firsts), kinds[firsts], size_classes)
        keys = generator(0, "patterns").integers(2**40, size=sorts.max() + 1)
        patterns = combined(stimuli.max() + 1, np.bincount(stimuli[firsts], keys[sorts]))
        n_alone = np.count_nonzero(np.bincount(patterns) == 1)
        if 2 * n_alone > len(patterns):  # most stimuli could not move, so each kind of pass moves by itself
            stimuli = cells
            patterns = sorts

        self._stimuli = stimuli
        self._kinds = kinds
        self._cells = np.zeros((len(patterns), kinds.max() + 1), dtype=np.intp)
        self._cells[stimuli, kinds] = cells
        within = exchange.blocks
        if within is not None:
            within = within[np.unique(stimuli, return_index=True)[1]]
        self._sources = _mover(np.arange(len(patterns)), patterns, within, exchange.n_pieces)

    def draw(self, rng: np.random.Generator, size: int) -> Ints:
        """Labellings of shape (size, n_trials). A source with too few passes gives some of them twice."""
        moved = np.empty((size, len(self._labels)), dtype=self._labels.dtype)
        for rows in blocks(size, _INDICES_AT_ONCE // len(self._labels)):
            sources = self._sources.draw(rng, len(moved[rows]))
            cells = self._cells[sources[:, self._stimuli], self._kinds]
            moved[rows] = self._labels[self._starts[cells] + self._passes % self._sizes[cells]]
        return moved
