"""The searchlight maps of a group, with the subject as the unit."""

import numpy as np
import pandas as pd

from idealobserver.core.arrays import Floats, Ints, blocks
from idealobserver.core.errors import IdealObserverWarning, NotMeasurableWarning
from idealobserver.core.findings import Findings
from idealobserver.core.seeds import generator
from idealobserver.core.wording import counted
from idealobserver.fmri.maps import Overlap, in_common, mean_of_known
from idealobserver.fmri.searchlights.clusters import cluster_sums
from idealobserver.fmri.searchlights.discs import neighbourhoods
from idealobserver.fmri.searchlights.meshes import on_meshes
from idealobserver.fmri.searchlights.peaks import SIGNED, peak_tables
from idealobserver.fmri.searchlights.statistic import KEPT_LABELLINGS, STEPS_PER_SD
from idealobserver.fmri.searchlights.subject import Request, SearchFindings
from idealobserver.fmri.study import ALPHA, Study
from idealobserver.stats.block_permutations import sign_flip_p, smallest_flip_p
from idealobserver.stats.design import TINY_SINGLE
from idealobserver.stats.resampling import share_reaching

NULL_MAPS = 1000
# Clusters are of the voxels above this, which a standard normal passes 1% of the time.
CLUSTER_THRESHOLD = 2.33
# Null maps are made in batches of about this many values.
_VALUES_AT_ONCE = 2**20
# A group map with less than this share of the largest subject's voxels earns a warning.
_LEAST_OVERLAP = 0.8


def add_group_maps(study: Study, request: Request) -> None:
    """Add the means over the subjects who have each voxel, with tests that are corrected over spheres."""
    overlap = in_common(list(study.maps.values()))
    if overlap is None:
        text = (
            "No group map: the subjects must have the same classes and tasks, and lie in one space, with "
            "masks that overlap."
        )
        study.found.warnings.append(NotMeasurableWarning(text))
        return
    first = overlap.subjects[0]
    assert first.space is not None
    seed = request.search.seed
    surface = on_meshes(first.space, request.meshes)
    spheres = neighbourhoods(first.space, surface, overlap.voxels, request.search.radius)
    own_rows = study.found.tables["maps"].dropna(subset="chance").head(len(first.names))
    index = own_rows.filter(["train_task", "test_task", "contrast", "chance"]).reset_index(drop=True)

    arrays = {kind: mean_of_known(overlap.stacked(kind)) for kind in ("accuracy", "information", "distance")}
    subjects = [each for each in study.subjects.values() if isinstance(each, SearchFindings)]
    # Each subject's statistics are given up as they are used, so that no second copy of them all is held.
    tests = [
        _drawn_labellings(_take_kept(subjects, overlap), overlap.n_subjects, spheres.neighbours(), seed)
        for _ in first.names
    ]
    by_voxel, by_cluster, smallest_p = zip(*tests, strict=True)
    arrays |= {"p_corrected": np.array(by_voxel), "p_cluster": np.array(by_cluster)}
    index = index.assign(smallest_p=smallest_p, n_subjects=len(subjects))
    for name in SIGNED:
        if f"{name}_correlation" in first.arrays:
            _add_signed(arrays, index, name, overlap, seed)

    group = overlap.maps(arrays)
    tables = {f"group_{name}": table for name, table in peak_tables(group, index, spheres).items()}
    study.add(Findings(tables, _warnings(overlap, index)))
    study.maps = {"": group, **study.maps}


def _take_kept(subjects: list[SearchFindings], overlap: Overlap) -> list[Ints]:
    """Each subject's statistics of the next map, on the group's voxels."""
    return [
        overlap.placed(maps, findings.kept.pop(0), 0)
        for findings, maps in zip(subjects, overlap.subjects, strict=True)
    ]


def _drawn_labellings(
    kept: list[Ints], n_subjects: Ints, neighbours: Ints, seed: int
) -> tuple[Floats, Floats, float]:
    """The corrected p of each voxel and of its cluster's mass, and the least that either could be.

    The map is the subjects' summed statistic over the root of their number. A null map draws one labelling
    for each subject, the true one included. Sign flips would not do, because the statistic is skewed.
    """
    draws = generator(seed, "group labellings").integers(KEPT_LABELLINGS + 1, size=(len(kept), NULL_MAPS + 1))
    draws[:, 0] = 0
    scale = (1 / (STEPS_PER_SD * np.sqrt(n_subjects))).astype(np.float32)
    largest = np.empty(NULL_MAPS + 1, dtype=np.float32)
    heaviest = np.empty_like(largest)
    for batch in blocks(NULL_MAPS + 1, _VALUES_AT_ONCE // len(scale)):
        sums = np.zeros((batch.stop - batch.start, len(scale)), dtype=np.int32)
        for own, drawn in zip(kept, draws, strict=True):
            sums += own[drawn[batch]]
        maps = sums.astype(np.float32) * scale
        masses = cluster_sums(maps > CLUSTER_THRESHOLD, maps - CLUSTER_THRESHOLD, neighbours)
        largest[batch] = maps.max(axis=1)
        heaviest[batch] = masses.max(axis=1)
        if batch.start == 0:
            observed = maps[0]
            observed_masses = masses[0]
    ties = [(own == own[0]).all(axis=1)[drawn] for own, drawn in zip(kept, draws, strict=True)]
    smallest_p = float(np.all(ties, axis=0).mean())
    return share_reaching(largest, observed), share_reaching(heaviest, observed_masses), smallest_p


def _add_signed(
    arrays: dict[str, Floats], index: pd.DataFrame, name: str, overlap: Overlap, seed: int
) -> None:
    """Add the mean of a map of correlations, with sign flips of the subjects who have each voxel."""
    correlations = overlap.stacked(f"{name}_correlation")  # (n_subjects, n_maps, n_voxels)
    mean = mean_of_known(correlations)
    two_sided = SIGNED[name].two_sided
    p = np.empty_like(mean)
    for volume in range(len(p)):
        effects = np.nan_to_num(correlations[:, volume])
        # Flips keep a voxel's length, so its sum over that length rises with Student's t.
        effects /= np.maximum(np.linalg.norm(effects, axis=0), TINY_SINGLE)
        _, p[volume] = sign_flip_p(effects, two_sided=two_sided, seed=seed)
    arrays[f"{name}_correlation"] = mean
    arrays[f"{name}_p_corrected"] = np.where(np.isnan(mean), np.nan, p)
    n_measured = np.isfinite(correlations).any(axis=2).sum(axis=0)
    index[f"n_{name}_subjects"] = n_measured
    n_fixed = int(two_sided)  # on two sides, flipping every subject changes nothing
    index[f"{name}_smallest_p"] = [smallest_flip_p(n - n_fixed) if n else np.nan for n in n_measured.tolist()]


def _warnings(overlap: Overlap, index: pd.DataFrame) -> list[IdealObserverWarning]:
    warnings: list[IdealObserverWarning] = []
    most_voxels = max(len(each.voxels) for each in overlap.subjects)
    if len(overlap.voxels) < _LEAST_OVERLAP * most_voxels:
        text = (
            f"The group map has only the {len(overlap.voxels):,} voxels that half of the subjects have, of "
            f"up to {most_voxels:,}."
        )
        warnings.append(NotMeasurableWarning(text))
    for prefix in ("", *(f"{name}_" for name in SIGNED)):
        floors = index.get(f"{prefix}smallest_p")
        if floors is not None and floors.max() > ALPHA:
            n_subjects = index.loc[floors == floors.max(), f"n_{prefix}subjects"].min()
            text = (
                f"With {counted(n_subjects, 'subject')} the group's `{prefix}p_corrected` cannot go below "
                f"{floors.max():.3g}. Read each subject's own tests."
            )
            warnings.append(IdealObserverWarning(text))
    return warnings
