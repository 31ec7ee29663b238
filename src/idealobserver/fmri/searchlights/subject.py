"""One subject's searchlight: a map for each pair of a training task and a test task."""

from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from idealobserver.core.arrays import Ints
from idealobserver.core.errors import InputError
from idealobserver.core.labels import matches
from idealobserver.core.options import option
from idealobserver.core.parallel import Jobs
from idealobserver.core.trials import Trials
from idealobserver.core.wording import counted, listing
from idealobserver.fmri.layout import Layout
from idealobserver.fmri.links.reading import Behaviour, read_answers, response_classes
from idealobserver.fmri.maps import Maps
from idealobserver.fmri.patterns import shrinkage_target
from idealobserver.fmri.reading.scans import Scans
from idealobserver.fmri.roles import Selection
from idealobserver.fmri.searchlights.discs import neighbourhoods
from idealobserver.fmri.searchlights.meshes import Mesh, Surface, on_meshes
from idealobserver.fmri.searchlights.model_rdm import ModelTest
from idealobserver.fmri.searchlights.peaks import peak_tables
from idealobserver.fmri.searchlights.search import Search
from idealobserver.fmri.selection import Selected, select
from idealobserver.fmri.study import SubjectFindings, few_permutations


@dataclass(frozen=True)
class Request:
    """All that the user asked for. ``in_group`` says whether there are other subjects."""

    choice: Selection
    search: Search
    behaviour: Behaviour
    model: pd.DataFrame | None
    meshes: list[Mesh]
    in_group: bool


@dataclass(frozen=True)
class SearchFindings(SubjectFindings):
    """With what a group's test needs: for each map, the statistics of `Tested.kept`."""

    kept: list[Ints] = field(default_factory=list)


def search_subject(scans: Trials, jobs: Jobs, *, request: Request) -> SearchFindings:
    """Decode every sphere, and list the maps and their peaks."""
    from idealobserver.fmri.searchlights.one_map import Subject, one_map  # imports the compiler

    search = request.search
    selected = select(scans, request.choice, seed=search.seed)
    if not isinstance(scans, Scans):
        raise InputError(
            "A searchlight needs images on a grid of voxels or a surface. Use `decode` for tables."
        )
    if scans.regions is not None:
        raise InputError(
            f"A searchlight has no use for an atlas. Give it as {option('mask')} to search its regions."
        )
    surface = on_meshes(scans.space, request.meshes)
    if surface is not None:
        selected = _on_surface(selected, scans, surface)
    layout = selected.layout
    voxels = scans.voxels[selected.patterns.columns]
    spheres = neighbourhoods(scans.space, surface, voxels, search.radius)
    target = shrinkage_target(search.shrink_to, layout, unblocked="identity")
    behaviour = request.behaviour.with_strength(scans, selected)
    notes = [*scans.notes, *selected.notes, *behaviour.notes]
    model = None
    if request.model is not None:
        model = ModelTest(request.model, selected.class_names, search.permutations, search.seed)
    answers = responses = None
    if behaviour.response is not None:
        answers = read_answers(scans, selected, behaviour)
        responses = response_classes(answers, behaviour.state_map)
        notes += answers.notes(responses >= 0)
    subject = Subject(selected, spheres, search, target, request.in_group, model, answers, responses)

    each_map = []
    index = []
    names = []
    for train_task, test_task, tasks in _task_pairs(request, layout):
        each_map.append(one_map(subject, train_task, test_task, jobs))
        index.append(tasks | each_map[-1].cells)
        names.append(f"{', '.join(map(str, tasks.values()))} {selected.class_names}")
    arrays = {kind: np.array([each.values[kind] for each in each_map]) for kind in each_map[0].values}
    anatomy = {} if surface is None else surface.arrays()
    maps = Maps(arrays, names, voxels, scans.space, scans.head, anatomy)

    tables = peak_tables(maps, pd.DataFrame(index), spheres) | selected.tables()
    warnings = few_permutations([row["smallest_p"] for row in index])
    warnings += [warning for each in each_map for warning in each.warnings]
    notes += dict.fromkeys(note for each in each_map for note in each.notes)
    if target == "identity" and search.shrink_to == "auto":
        notes.append(
            "Blocks have one image each, so the covariance is shrunk to one variance for each "
            f"sphere. If voxels differ much in their noise, use {option('shrink_to', 'total')}."
        )
    settings = {
        **scans.source,
        **selected.settings(),
        **behaviour.settings(),
        "shrink_to": target,
        "sphere_voxels": spheres.size,
        "unequal_blocks": bool(np.ptp(layout.lengths[np.isin(layout.condition, selected.classes)])),
        "allows_for_drift": selected.labels_may_drift,
    }
    kept = [each.kept for each in each_map if each.kept is not None]
    return SearchFindings(tables, warnings, maps=maps, notes=tuple(notes), settings=settings, kept=kept)


def _on_surface(selected: Selected, scans: Scans, surface: Surface) -> Selected:
    """Without the voxels that a CIFTI file holds beside its vertices."""
    columns = selected.patterns.columns
    is_vertex = surface.vertex_of[scans.voxels[columns]] >= 0
    if is_vertex.all():
        return selected
    if not is_vertex.any():
        raise InputError(f"No usable value of the scans lies on the surface. Check {option('mask')}.")
    note = f"Left out: {counted(int((~is_vertex).sum()), 'voxel')} outside the cortical surface."
    patterns = replace(selected.patterns, columns=columns[is_vertex])
    return replace(selected, patterns=patterns, notes=[*selected.notes, note])


def _task_pairs(request: Request, layout: Layout) -> list[tuple[int, int, dict[str, Any]]]:
    """Each map's training task and test task, with the cells that name them."""
    if request.choice.train:
        return [(0, 1, {})]
    train_tasks = _tasks(request.search.train_task, layout.task_names)
    test_tasks = _tasks(request.search.test_task, layout.task_names)
    return [
        (train, test, layout.task_cell(train, "train_task") | layout.task_cell(test, "test_task"))
        for train, test in product(train_tasks, test_tasks)
    ]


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
