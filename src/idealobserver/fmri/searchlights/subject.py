"""One subject's searchlight: a map for each pair of a training task and a test task."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import Any, Literal

import numpy as np
import pandas as pd

from idealobserver.core.arrays import Floats, Ints
from idealobserver.core.errors import InputError, check_count
from idealobserver.core.labels import matches
from idealobserver.core.options import option
from idealobserver.core.parallel import Jobs, run_each
from idealobserver.core.trials import Trials
from idealobserver.core.wording import listing
from idealobserver.fmri.maps import Maps
from idealobserver.fmri.patterns import Target, shrinkage_target
from idealobserver.fmri.reading.scans import Scans
from idealobserver.fmri.roles import Selection
from idealobserver.fmri.searchlights.peaks import peak_tables
from idealobserver.fmri.searchlights.spheres import Spheres
from idealobserver.fmri.selection import Selected, select
from idealobserver.fmri.study import SubjectFindings, few_permutations
from idealobserver.stats.block_permutations import block_labellings
from idealobserver.stats.classifiers.shrinkage import check_shrinkage
from idealobserver.stats.resampling import check_permutations

# The spheres of one chunk, which is a worker's task. It may be larger if it needs no covariance matrices.
_FEWEST_SPHERES = 16
_MOST_SPHERES = 1024
_MOST_SPHERES_WITHOUT_MATRICES = 4096
# The values in a chunk's covariance matrices, and in its scores: 64 MB and 32 MB.
_MATRIX_VALUES = 2**23
_SCORE_VALUES = 2**22


@dataclass(frozen=True)
class Search:
    """The options of `searchlight` that say what is computed."""

    radius: float
    train_task: object
    test_task: object
    shrinkage: float
    shrink_to: Literal["auto", "blocks", "total", "identity"]
    permutations: int
    seed: int

    def __post_init__(self) -> None:
        check_shrinkage(self.shrinkage)
        check_permutations(self.permutations, "permutations")
        check_count("seed", self.seed)
        # The variances within classes would need a refit of every sphere for every permutation.
        if self.shrink_to not in ("auto", "blocks", "total", "identity"):
            raise InputError(
                f"{option('shrink_to')} is `{self.shrink_to}`. A searchlight takes `blocks`, `total` or "
                "`identity`."
            )


def search_subject(scans: Trials, jobs: Jobs, *, choice: Selection, search: Search) -> SubjectFindings:
    """Decode every sphere, and list the maps and their peaks."""
    selected = select(scans, choice, seed=search.seed)
    if not isinstance(scans, Scans) or scans.space.affine is None:
        raise InputError(
            "A searchlight needs images on a grid of voxels. Use `decode` for tables and surfaces."
        )
    if scans.regions is not None:
        raise InputError(
            f"A searchlight has no use for an atlas. Give it as {option('mask')} to search its regions."
        )
    layout = selected.layout
    voxels = scans.voxels[selected.patterns.columns]
    spheres = Spheres(voxels, scans.space.shape, scans.space.in_millimetres, search.radius)
    target = shrinkage_target(search.shrink_to, layout, unblocked="identity")

    each_map = []
    index = []
    names = []
    train_tasks = _tasks(search.train_task, layout.task_names)
    test_tasks = _tasks(search.test_task, layout.task_names)
    for train_task, test_task in product(train_tasks, test_tasks):
        values, cells = _one_map(selected, spheres, search, target, (train_task, test_task), jobs)
        tasks = layout.task_cell(train_task, "train_task") | layout.task_cell(test_task, "test_task")
        each_map.append(values)
        index.append(tasks | cells)
        names.append(f"{', '.join(map(str, tasks.values()))} {selected.class_names}")
    arrays = {kind: np.array([values[kind] for values in each_map], dtype=float) for kind in each_map[0]}
    maps = Maps(arrays, names, voxels, scans.space, scans.background)

    tables = peak_tables(maps, pd.DataFrame(index), search.radius) | selected.tables()
    warnings = few_permutations([row["smallest_p"] for row in index])
    notes = [*scans.notes, *selected.notes]
    if target == "identity" and search.shrink_to == "auto":
        notes.append(
            "Blocks have one image each, so the covariance is shrunk to one variance for each "
            f"sphere. If voxels differ much in their noise, use {option('shrink_to', 'total')}."
        )
    settings = {**scans.source, **selected.settings(), "shrink_to": target, "sphere_voxels": spheres.size}
    return SubjectFindings(tables, warnings, maps=maps, notes=tuple(notes), settings=settings)


def _one_map(
    selected: Selected, spheres: Spheres, search: Search, target: Target, tasks: tuple[int, int], jobs: Jobs
) -> tuple[dict[str, Floats], dict[str, Any]]:
    """Train on one task and test on another, or the same: each sphere's values, and the map's cells."""
    from idealobserver.fmri.searchlights.sphere_decoder import Chunk, SphereTask  # imports the compiler

    layout = selected.layout
    train_task, test_task = tasks
    [trained] = layout.contrasts(train_task, selected.classes, ["all"])
    [tested] = layout.contrasts(test_task, selected.classes, ["all"])
    labellings = block_labellings(tested.labels, layout.run[tested.blocks], search.permutations, search.seed)
    folds = layout.across(train_task, test_task)
    work = SphereTask(layout, trained, tested, folds, labellings.labels, search.shrinkage, target)
    centres = list(spheres.chunks(_chunk_size(selected, spheres, search)))

    def chunks() -> Iterator[Chunk]:
        for own in centres:
            needed, members = spheres.members(own)
            yield Chunk(selected.patterns.of_voxels(needed), members)

    found = run_each(work, chunks(), total=len(centres), jobs=jobs, description="Spheres")
    by_voxel: Ints = np.argsort(np.concatenate(centres))
    values = {
        "accuracy": np.concatenate([each.accuracy for each in found])[by_voxel],
        "information": np.concatenate([each.information for each in found])[by_voxel],
    }

    if work.is_transfer:  # the predictions are fixed, so a labelling that renames the classes is no tie
        only_the_truth_scores = np.zeros(len(labellings.labels))
        only_the_truth_scores[0] = 1
        smallest_p = labellings.p(only_the_truth_scores)
    else:
        smallest_p = labellings.smallest_p
    if search.permutations:
        largest = np.max([each.largest for each in found], axis=0)
        values["p_corrected"] = np.maximum(labellings.corrected_p(values["accuracy"], largest), smallest_p)
    return values, {"contrast": tested.name, "chance": 1 / len(tested.classes), "smallest_p": smallest_p}


def _chunk_size(selected: Selected, spheres: Spheres, search: Search) -> int:
    """The most spheres for which a chunk's matrices, permuted class means and scores all stay small."""
    if search.shrinkage == 1 and not search.permutations:
        most = _MOST_SPHERES_WITHOUT_MATRICES
    else:
        most = min(_MOST_SPHERES, _MATRIX_VALUES // spheres.size**2)
    scores_per_sphere = len(selected.layout.block_of) * len(selected.classes)
    return max(min(most, _SCORE_VALUES // scores_per_sphere), _FEWEST_SPHERES)


def _tasks(wanted: object, names: list[Any]) -> list[int]:
    """The number of the task that the user named, or else those of all tasks."""
    if wanted is None:
        return list(range(len(names)))
    if len(names) < 2:
        known = f"The scans have one task (see {option('task')})"
    elif found := matches(wanted, names):
        return [names.index(found[0])]
    else:
        known = f"The tasks are {listing(names)}"
    raise InputError(f"There is no task `{wanted}` to train or test on. {known}.")
