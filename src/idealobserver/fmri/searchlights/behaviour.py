"""The link from each sphere's held-out evidence to the observer's response."""

from itertools import combinations

import numpy as np

from idealobserver.core.arrays import Floats, Ints
from idealobserver.core.errors import NotMeasurableError
from idealobserver.fmri.layout import Contrast
from idealobserver.fmri.links.link import Link
from idealobserver.fmri.links.reading import Answers, pair_link
from idealobserver.fmri.searchlights.sphere_decoder import SphereDecoder
from idealobserver.stats.classifiers.shrinkage import group_means

# As for one pair's stretches: with fewer, the parts' spread cannot be judged.
_FEWEST_RUNS = 4


class SphereLinks:
    """The links of all the pairs that allow one. If none does, `NotMeasurableError` says why.

    One pair's units are its stretches. Several pairs share trials, and cut a run at different places, so
    their parts are averaged and their units are whole runs.
    """

    def __init__(
        self, answers: Answers, responses: Ints, decoder: SphereDecoder, pairs: list[Contrast]
    ) -> None:
        self._rows = decoder.rows
        self._n_rows = len(answers.trial_of)
        is_known = np.zeros((decoder.n_classes, self._n_rows), dtype=bool)
        is_known[:, decoder.rows] = decoder.is_known
        self._links: dict[tuple[int, int], Link] = {}
        failures = []
        for (first, second), pair in zip(combinations(range(decoder.n_classes), 2), pairs, strict=True):
            has_evidence = (is_known[first] & is_known[second])[answers.first_rows]
            link = pair_link(answers, np.where(has_evidence, responses, -1), pair)
            try:
                link.check()
                self._links[first, second] = link
            except NotMeasurableError as error:
                failures.append(error)
        if not self._links:
            raise failures[0]
        self.n_pairs = len(self._links)
        self._runs = np.unique(np.concatenate([link.runs for link in self._links.values()]))
        if self.n_pairs > 1 and len(self._runs) < _FEWEST_RUNS:
            raise NotMeasurableError(
                "too few runs", f"the test of several pairs needs {_FEWEST_RUNS}. Give two classes at a time"
            )

    def parts(self, scores: Floats) -> Floats:
        """Each unit's part in each sphere's correlation, of shape (n_spheres, n_units)."""
        evidence = np.zeros((len(scores), self._n_rows))
        pooled = np.zeros((len(scores), len(self._runs)))
        for (first, second), link in self._links.items():
            if scores.shape[1] == 1:  # two classes, whose one score is the log odds already
                evidence[:, self._rows] = scores[:, 0]
            else:
                evidence[:, self._rows] = scores[:, second] - scores[:, first]
            parts = link.parts(evidence)
            if self.n_pairs == 1:
                return parts
            run_of = np.rint(group_means(link.runs.astype(float), link.stretches))
            pooled += parts @ (run_of[:, None] == self._runs)
        return pooled / self.n_pairs
