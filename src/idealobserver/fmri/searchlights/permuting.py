"""The permutation test of the distance between classes, in the spheres of a chunk."""

from typing import NamedTuple

import numpy as np

from idealobserver.core.arrays import Floats, Ints
from idealobserver.fmri.layout import Contrast, Fold
from idealobserver.fmri.searchlights.chunk import Chunk
from idealobserver.fmri.searchlights.exchangeable import Centring, Drift
from idealobserver.fmri.searchlights.statistic import (
    KEPT_LABELLINGS,
    STEPS_PER_SD,
    Statistic,
    Whitened,
    standardised,
)
from idealobserver.fmri.selection import Selected
from idealobserver.stats.block_permutations import block_labellings


class Tested(NamedTuple):
    """The standardised T of some spheres.

    Attributes
    ----------
    observed : array, shape (n_spheres,)
    largest : array, shape (n_labellings,)
        Each labelling's largest in any of them.
    kept : array of int8, shape (n_kept, n_spheres)
        For a group's test: that of the true labelling, and of some shuffled ones.
    """

    observed: Floats
    largest: Floats
    kept: Ints


class DistanceTest:
    """Permutes the tested blocks' labels within cells. The training task's stay, if it is another."""

    def __init__(
        self,
        selected: Selected,
        contrasts: tuple[Contrast, Contrast],
        folds: list[Fold],
        *,
        size: int,
        permutations: int,
        in_group: bool,
        seed: int,
    ) -> None:
        layout = selected.layout
        trained, tested = contrasts
        self._is_transfer = layout.task_of(trained) != layout.task_of(tested)
        cells = layout.cell[tested.blocks]
        self.labellings = block_labellings(tested.labels, cells, permutations, seed)
        every = [self.labellings.labels]
        if in_group:  # its own draws, so that a group's maps are the same for any number of permutations
            kept = block_labellings(tested.labels, cells, KEPT_LABELLINGS, seed)
            every.append(kept.labels[np.append(0, kept.drawn)])

        labels = np.full((sum(map(len, every)), layout.n_blocks), -1, dtype=np.int8)
        labels[:, trained.blocks] = trained.labels
        labels[:, tested.blocks] = np.concatenate(every)
        self._statistic = Statistic(labels, trained.blocks, tested.blocks, folds, size)
        distinct = [trained, tested] if self._is_transfer else [tested]
        self._centrings = [Centring(selected.patterns, layout, each) for each in distinct]
        self._is_uneven = self._centrings[-1].is_uneven
        self._drift = None
        if selected.labels_may_drift:
            self._drift = Drift(layout, tested, is_transfer=self._is_transfer)

    @property
    def smallest_p(self) -> float:
        """The least p that the labellings allow. In transfer, one that renames the classes is no tie."""
        if not self._is_transfer:
            return self.labellings.smallest_p
        is_true_labelling = np.arange(len(self.labellings.labels)) == 0
        return self.labellings.p(is_true_labelling.astype(float))

    def __call__(self, chunk: Chunk) -> Tested:
        """Test a chunk's spheres."""
        means = chunk.block_means.copy()
        for centring in self._centrings:
            centring.apply(means)
        means /= np.sqrt(chunk.variances.mean())  # single precision cannot square the scans' every unit
        precisions = None if chunk.is_diagonal else chunk.precisions().astype(np.float32)
        spheres = Whitened(means.astype(np.float32), chunk.members, precisions)

        # Evening out leaves a little of the blocks' differences in noise, which a maximum would find.
        values = self._statistic.studentised(spheres) if self._is_uneven else self._statistic(spheres)
        own, kept = np.hsplit(values, [len(self.labellings.labels)])
        widening = None if self._drift is None else self._drift.widening(spheres)
        own = _scores(own, widening)
        if kept.size:
            kept = _scores(kept, widening)
        return Tested(own[:, 0].copy(), own.max(axis=0), np.rint(STEPS_PER_SD * kept.T).astype(np.int8))

    def corrected_p(self, observed: Floats, largest: Floats) -> Floats:
        """The share of labellings whose best sphere is as good as each observed one."""
        p: Floats = np.maximum(self.labellings.corrected_p(observed, largest), self.smallest_p)
        return p


def _scores(values: Floats, widening: Floats | None) -> Floats:
    """The standardised T, with the true labelling's brought to the scale of the permuted ones."""
    if widening is not None and values.shape[1] > 1:
        mean = values[:, 1:].mean(axis=1)
        values[:, 0] = mean + (values[:, 0] - mean) / widening
    return standardised(values)
