"""One map: trained on one task and tested on another, or on the same, chunk by chunk."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from idealobserver.core.arrays import Floats, Ints
from idealobserver.core.errors import IdealObserverWarning, NotMeasurableError, unmeasured
from idealobserver.core.parallel import Jobs, run_each
from idealobserver.core.status import OK, Reason, Status
from idealobserver.fmri.decoding.distances import NEVER_TOGETHER
from idealobserver.fmri.layout import Layout
from idealobserver.fmri.links.reading import Answers
from idealobserver.fmri.patterns import Patterns, Target
from idealobserver.fmri.searchlights.behaviour import SphereLinks
from idealobserver.fmri.searchlights.chunk import Chunk, Shrinkage
from idealobserver.fmri.searchlights.model_rdm import ModelTest
from idealobserver.fmri.searchlights.permuting import DistanceTest
from idealobserver.fmri.searchlights.search import Search
from idealobserver.fmri.searchlights.sphere_decoder import SphereDecoder
from idealobserver.fmri.searchlights.spheres import Neighbourhoods
from idealobserver.fmri.selection import Selected
from idealobserver.fmri.study import ALPHA
from idealobserver.stats.block_permutations import sign_flip_p, smallest_flip_p

# The spheres of one chunk, which is a worker's task. It may be larger if it needs no covariance matrices.
_FEWEST_SPHERES = 16
_MOST_SPHERES = 1024
_MOST_SPHERES_WITHOUT_MATRICES = 4096
# The values in a chunk's covariance matrices, and in its scores or statistics: 64 MB and 32 MB.
_MATRIX_VALUES = 2**23
_SCORE_VALUES = 2**22


@dataclass(frozen=True)
class Subject:
    """What all of a subject's maps share. ``responses`` are the conditions that the ``answers`` name."""

    selected: Selected
    spheres: Neighbourhoods
    search: Search
    target: Target
    in_group: bool
    model: ModelTest | None
    answers: Answers | None
    responses: Ints | None


@dataclass
class OneMap:
    """A map's values by kind, the cells of its row in ``maps``, and what a group's test needs of it."""

    cells: dict[str, Any]
    values: dict[str, Floats] = field(default_factory=dict)
    warnings: list[IdealObserverWarning] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    kept: Ints | None = None

    def report(self, name: str, what: str, status: Status) -> None:
        """Record whether one kind of value could be measured."""
        self.cells[f"{name}_status"] = status
        self.warnings += unmeasured(what, status)


class _Found(NamedTuple):
    """A chunk's arrays with a last axis of spheres, and each test's largest statistic by labelling."""

    by_sphere: dict[str, Any]
    largest: dict[str, Floats]


@dataclass(frozen=True)
class _Work:
    """All that is done in a chunk. It holds no patterns, so it is cheap to send to a worker."""

    layout: Layout
    train_task: int
    shrinkage: Shrinkage
    decoder: SphereDecoder
    test: DistanceTest | None
    model: ModelTest | None
    links: SphereLinks | None

    def __call__(self, item: tuple[Patterns, Ints]) -> _Found:
        chunk = Chunk(*item, self.layout, self.layout.task == self.train_task, self.shrinkage)
        scores = self.decoder.scores(chunk)
        distances = self.decoder.distances(scores, chunk.sizes)
        values: dict[str, Any] = {
            "accuracy": self.decoder.accuracy(scores),
            "information": self.decoder.information(scores),
            "distance": distances.mean(axis=1) if distances.size else np.full(len(scores), np.nan),
        }
        largest = {}
        if self.test is not None:
            values["observed"], largest["distance"], values["kept"] = self.test(chunk)
        if self.model is not None:
            values["model"], largest["model"] = self.model(distances)
        if self.links is not None:
            values["parts"] = self.links.parts(scores).T
        return _Found(values, largest)


def one_map(subject: Subject, train_task: int, test_task: int, jobs: Jobs) -> OneMap:
    """Each sphere's values and corrected p-values. Those that cannot be measured are NaN."""
    selected = subject.selected
    search = subject.search
    layout = selected.layout
    [trained] = layout.contrasts(train_task, selected.classes, ["all"])
    [tested] = layout.contrasts(test_task, selected.classes, ["all"])
    found = OneMap({"contrast": tested.name, "chance": 1 / len(tested.classes), "smallest_p": np.nan})
    decoder = SphereDecoder(selected, trained, tested)
    _report_distances(found, decoder)
    test = None
    if search.permutations or subject.in_group:
        test = DistanceTest(
            selected,
            (trained, tested),
            decoder.folds,
            size=subject.spheres.size,
            permutations=search.permutations,
            in_group=subject.in_group,
            seed=search.seed,
        )
    model = _model(found, subject, decoder)
    links = _links(found, subject, decoder, test_task)
    work = _Work(layout, train_task, Shrinkage(search.shrinkage, subject.target), decoder, test, model, links)
    values, largest = _in_all_spheres(work, subject, jobs)

    found.values = {kind: values[kind] for kind in ("accuracy", "information", "distance")}
    found.kept = values["kept"] if subject.in_group else None
    if test is not None and search.permutations:
        found.cells["smallest_p"] = test.smallest_p
        found.values["p_corrected"] = test.corrected_p(values["observed"], largest["distance"])
    for name, is_wanted in (("model", subject.model), ("behaviour", subject.answers)):
        if is_wanted:
            kinds = ["correlation", "p_corrected"] if search.permutations else ["correlation"]
            found.values |= {f"{name}_{kind}": np.full(len(values["accuracy"]), np.nan) for kind in kinds}
    if model is not None:
        found.values["model_correlation"] = values["model"]
        if search.permutations:
            found.values["model_p_corrected"] = model.labellings.corrected_p(
                values["model"], largest["model"]
            )
    if links is not None:
        _add_link_maps(found, values["parts"], search)
    return found


def _add_link_maps(found: OneMap, parts: Floats, search: Search) -> None:
    """Add each sphere's correlation with the response, and its p. ``parts`` is (n_units, n_spheres)."""
    found.values["behaviour_correlation"] = parts.sum(axis=0)
    if not search.permutations:
        return
    floor = smallest_flip_p(len(parts) - 1)  # on two sides, flipping every unit changes nothing
    found.cells["behaviour_smallest_p"] = floor
    if floor > ALPHA:
        text = (
            f"The link to behaviour has only {len(parts)} stretches or runs, so its p cannot go "
            f"below {floor:.3g}. It needs six."
        )
        found.warnings.append(IdealObserverWarning(text))
    _, found.values["behaviour_p_corrected"] = sign_flip_p(parts, two_sided=True, seed=search.seed)


def _report_distances(found: OneMap, decoder: SphereDecoder) -> None:
    """Lacking distances earn only a note, since the maps of accuracy and p do not need them."""
    n_known = int(decoder.has_distance.sum())
    n_pairs = len(decoder.has_distance)
    found.cells["distance_status"] = OK if n_known else NEVER_TOGETHER
    if not n_known:
        found.notes.append(f"The map of distances is empty: {NEVER_TOGETHER.detail}.")
    elif n_known < n_pairs:
        found.notes.append(
            f"The distance is the mean of {n_known} of the {n_pairs} pairs: {NEVER_TOGETHER.detail}."
        )


def _model(found: OneMap, subject: Subject, decoder: SphereDecoder) -> ModelTest | None:
    if subject.model is None:
        return None
    what = "The correlation with the model"
    if not decoder.has_distance.all():
        detail = f"it needs every pair, and {NEVER_TOGETHER.detail}"
        found.report("model", what, Reason(NEVER_TOGETHER.cause, detail))
        return None
    found.report("model", what, OK)
    floor = subject.model.smallest_p
    found.cells["model_smallest_p"] = floor
    if floor > ALPHA:
        text = (
            f"So many renamings of the classes leave the model as it is that its p cannot go below "
            f"{floor:.3g}. More classes, or a model with fewer ties, would be needed."
        )
        found.warnings.append(IdealObserverWarning(text))
    return subject.model


def _links(found: OneMap, subject: Subject, decoder: SphereDecoder, task: int) -> SphereLinks | None:
    if subject.answers is None or subject.responses is None:
        return None
    pairs = subject.selected.layout.contrasts(task, subject.selected.classes, ["pairs"])
    try:
        links = SphereLinks(subject.answers, subject.responses, decoder, pairs)
    except NotMeasurableError as error:
        found.report("behaviour", "The link to behaviour", error.reason)
        return None
    found.report("behaviour", "The link to behaviour", OK)
    found.cells["n_behaviour_pairs"] = links.n_pairs
    if links.n_pairs < len(pairs):
        found.notes.append(
            f"The link to behaviour is the mean of {links.n_pairs} of the {len(pairs)} pairs. The others "
            "have too few trials or errors."
        )
    return links


def _in_all_spheres(work: _Work, subject: Subject, jobs: Jobs) -> _Found:
    """What the chunks found, put together."""
    centres = list(subject.spheres.chunks(_chunk_size(subject)))

    def chunks() -> Iterator[tuple[Patterns, Ints]]:
        for own in centres:
            needed, members = subject.spheres.members(own)
            yield subject.selected.patterns.of_voxels(needed), members

    found = run_each(work, chunks(), total=len(centres), jobs=jobs, description="Spheres")
    by_voxel = np.argsort(np.concatenate(centres))
    by_sphere = {
        kind: np.concatenate([each.by_sphere[kind] for each in found], axis=-1).take(by_voxel, axis=-1)
        for kind in found[0].by_sphere
    }
    largest = {kind: np.max([each.largest[kind] for each in found], axis=0) for kind in found[0].largest}
    return _Found(by_sphere, largest)


def _chunk_size(subject: Subject) -> int:
    """The most spheres for which a chunk's matrices, scores and statistics all stay small."""
    search = subject.search
    if search.shrinkage == 1 and not search.permutations:
        most = _MOST_SPHERES_WITHOUT_MATRICES
    else:
        most = min(_MOST_SPHERES, _MATRIX_VALUES // subject.spheres.size**2)
    n_scores = len(subject.selected.layout.block_of) * len(subject.selected.classes)
    return max(min(most, _SCORE_VALUES // max(n_scores, search.permutations)), _FEWEST_SPHERES)
