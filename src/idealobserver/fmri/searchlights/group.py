"""The searchlight maps of a group, with the subject as the unit."""

from dataclasses import replace

import numpy as np

from idealobserver.core.errors import NotMeasurableWarning
from idealobserver.core.findings import Findings
from idealobserver.fmri.maps import in_common
from idealobserver.fmri.searchlights.peaks import peak_tables
from idealobserver.fmri.study import Study, few_subjects
from idealobserver.stats.block_permutations import sign_flip_p, smallest_flip_p
from idealobserver.stats.classifiers.accuracy import TIE_DECIMALS

# A group map with less than this share of the largest subject's voxels earns a warning.
_LEAST_OVERLAP = 0.8


def add_group_maps(study: Study, radius: float, seed: int) -> None:
    """Add the subjects' mean maps, with sign-flip tests of accuracy above chance, corrected over spheres."""
    subjects = in_common(list(study.maps.values()))
    if not subjects:
        text = "No group map: the subjects must have the same classes and tasks, and lie in one space."
        study.found.warnings.append(NotMeasurableWarning(text))
        return
    first = subjects[0]
    own_rows = study.found.tables["maps"].dropna(subset="chance").head(len(first.names))
    index = own_rows.filter(["train_task", "test_task", "contrast", "chance"]).reset_index(drop=True)
    index = index.assign(smallest_p=smallest_flip_p(len(subjects)), n_subjects=len(subjects))

    accuracy = np.array([each.arrays["accuracy"] for each in subjects])  # (n_subjects, n_maps, n_voxels)
    corrected = []
    for volume, chance in enumerate(index["chance"]):
        above_chance = (accuracy[:, volume] - chance).round(TIE_DECIMALS)
        _, p = sign_flip_p(above_chance, two_sided=False, seed=seed)
        corrected.append(p)
    arrays = {
        "accuracy": accuracy.mean(axis=0),
        "information": np.mean([each.arrays["information"] for each in subjects], axis=0),
        "p_corrected": np.array(corrected),
    }
    group = replace(first, arrays=arrays)

    most_voxels = max(len(each.voxels) for each in study.maps.values())
    if len(group.voxels) < _LEAST_OVERLAP * most_voxels:
        text = (
            f"The group map has only the {len(group.voxels):,} voxels that all subjects have, of up to "
            f"{most_voxels:,}."
        )
        study.found.warnings.append(NotMeasurableWarning(text))
    tables = {f"group_{name}": table for name, table in peak_tables(group, index, radius).items()}
    study.add(Findings(tables, few_subjects(len(subjects))))
    study.maps = {"": group, **study.maps}
