"""One subject's decoding: every region's tables and maps, with p-values corrected over them all."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from idealobserver.core.arrays import Ints
from idealobserver.core.parallel import Jobs
from idealobserver.core.trials import Trials
from idealobserver.fmri.decoding.design import design_of
from idealobserver.fmri.decoding.evaluation import Plan
from idealobserver.fmri.decoding.models import Model
from idealobserver.fmri.decoding.region import Decoded, decode_region
from idealobserver.fmri.links.estimates import correct_links
from idealobserver.fmri.links.reading import Behaviour
from idealobserver.fmri.maps import Maps
from idealobserver.fmri.reading.scans import Scans
from idealobserver.fmri.regions import each_region, region_tables, region_voxels
from idealobserver.fmri.roles import Selection
from idealobserver.fmri.selection import select
from idealobserver.fmri.study import SubjectFindings, few_permutations


def decode_subject(
    trials: Trials, jobs: Jobs, *, choice: Selection, model: Model, plan: Plan, behaviour: Behaviour
) -> SubjectFindings:
    """Analyse every region, and correct the p-values over all of them."""
    selected = select(trials, choice, seed=plan.seed)
    if model.weighs_voxels:
        selected = selected.with_rest()
    target = model.target(selected.layout)
    behaviour = behaviour.with_strength(trials, selected)
    design, design_notes = design_of(trials, selected, model, plan, behaviour)
    voxels_of = region_voxels(trials, selected.patterns)
    regions = each_region(partial(decode_region, design), selected.patterns, voxels_of, jobs)

    tables = region_tables(regions) | selected.tables()
    maps = None
    index = [
        design.task_cell(task) | {"contrast": contrast.name}
        for task, _ in design.analyses
        for contrast in task.mapped
    ]
    if index:
        tables["maps"] = pd.DataFrame(index).assign(volume=np.arange(len(index)))
        names = [", ".join(map(str, row.values())) for row in index]
        maps = _maps(trials, selected.patterns.columns, names, regions, voxels_of)

    # Every region has the same tests, but one without voxels has none.
    warnings = few_permutations(max((region.smallest_p for region in regions), key=len))
    warnings += [warning for region in regions for warning in region.warnings]
    warnings += correct_links(tables)
    notes = (*trials.notes, *selected.notes, *behaviour.notes, *design_notes)
    settings = {**trials.source, **selected.settings(), "shrink_to": target, **behaviour.settings()}
    return SubjectFindings(tables, warnings, maps=maps, notes=notes, settings=settings)


def _maps(
    trials: Trials, columns: Ints, names: list[str], regions: list[Decoded], voxels_of: dict[int | None, Ints]
) -> Maps:
    """The regions' maps side by side. ``columns`` are the features of ``trials`` that were usable."""
    weights = np.zeros((len(names), len(columns)), dtype=np.float32)
    patterns = np.zeros_like(weights)
    for region in regions:
        if region.weights:
            weights[:, voxels_of[region.number]] = np.concatenate(region.weights)
            patterns[:, voxels_of[region.number]] = np.concatenate(region.patterns)
    maps = Maps({"weights": weights, "patterns": patterns}, names, columns)
    if isinstance(trials, Scans):
        return replace(maps, voxels=trials.voxels[columns], space=trials.space, background=trials.head)
    return maps
