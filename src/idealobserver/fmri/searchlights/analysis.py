"""Where in the brain the classes can be told apart: a decoder in a sphere around every voxel."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from itertools import product
from typing import Any, Literal

import numpy as np
import pandas as pd

from idealobserver.core.arrays import Floats
from idealobserver.core.columns import as_names
from idealobserver.core.errors import InputError, NotMeasurableWarning, check_count
from idealobserver.core.labels import matches
from idealobserver.core.parallel import Jobs, run_each
from idealobserver.core.result import Result
from idealobserver.core.trials import Trials
from idealobserver.core.wording import listing
from idealobserver.fmri.decoding.models import Model
from idealobserver.fmri.maps import Maps, in_common
from idealobserver.fmri.reading.scans import Scans
from idealobserver.fmri.searchlights.peaks import peak_tables
from idealobserver.fmri.searchlights.spheres import Spheres
from idealobserver.fmri.searchlights.summary import searchlight_summary
from idealobserver.fmri.selection import Selected, Selection, select
from idealobserver.fmri.study import (
    Study,
    SubjectFindings,
    Subjects,
    analyse_subjects,
    few_permutations,
    few_subjects,
)
from idealobserver.stats.block_permutations import block_labellings, sign_flip_p, smallest_flip_p
from idealobserver.stats.classifiers.shrinkage import check_shrinkage
from idealobserver.stats.resampling import check_permutations


def searchlight(
    scans: Scans | Subjects,
    *,
    radius: float = 6.0,
    classes: Sequence[Any] = (),
    rest: Sequence[Any] = (),
    train_task: object = None,
    test_task: object = None,
    shrinkage: float = 0.5,
    shrink_to: Literal["auto", "blocks", "total", "identity"] = "auto",
    permutations: int = 1000,
    seed: int = 0,
    jobs: Jobs = None,
) -> Result:
    """Decode the classes in a sphere around every voxel, with p-values corrected over all the spheres.

    Each sphere gets `decode`'s shrinkage model, with one run left out at a time.

    Parameters
    ----------
    scans : Scans, or a mapping of subject to Scans
        From `read_scans` or `read_bids`, on a grid of voxels. Subjects in one space also give a group map.
    radius : float
        In millimetres.
    classes, rest : sequence of labels, optional
        As for `decode`. Three or more classes are decoded all together.
    train_task, test_task : label, optional
        Where the scans have several tasks, there is a map for each pair of them, unless these narrow it.
    shrinkage : float in (0, 1]
        At 1 the covariance is diagonal: Schrater's weak fusion (equations 11 to 13).
    shrink_to : {"auto", "blocks", "total", "identity"}
        The variances within blocks or in all, or one variance for each sphere. ``auto`` takes the first
        where blocks have several volumes, and else the last.
    permutations : int
        Zero leaves out each subject's p-values.
    seed, jobs : int

    Returns
    -------
    Result
        With the maps ``accuracy`` (balanced), ``information`` (nats) and ``p_corrected``, as images and as
        arrays over ``voxels``; and the tables ``maps``, ``peaks``, ``classes`` and ``dropped``.
    """
    check_shrinkage(shrinkage)
    check_permutations(permutations)
    check_count("seed", seed)
    if shrink_to not in ("auto", "blocks", "total", "identity"):
        raise InputError(
            f"`--shrink-to` is `{shrink_to}`. A searchlight takes `blocks`, `total` or `identity`."
        )
    choice = Selection(as_names(classes), as_names(rest), None, None)
    search = _Search(radius, train_task, test_task, shrinkage, shrink_to, permutations, seed)
    study = analyse_subjects(
        scans,
        None,
        lambda own, jobs: search.run(own, select(own, choice), jobs),
        jobs,
        main_table="maps",
        in_turn=True,
    )
    if len(study.subjects) > 1:
        _add_group(study, radius, seed)
    return study.result("searchlight", asdict(choice) | asdict(search), searchlight_summary, seed)


@dataclass(frozen=True)
class _Search:
    radius: float
    train_task: object
    test_task: object
    shrinkage: float
    shrink_to: Literal["auto", "blocks", "total", "identity"]
    permutations: int
    seed: int

    def run(self, scans: Trials, selected: Selected, jobs: Jobs) -> SubjectFindings:
        from idealobserver.fmri.searchlights.sphere_decoder import Chunk, SphereTask  # imports the compiler

        if not isinstance(scans, Scans) or scans.space.affine is None:
            raise InputError(
                "A searchlight needs images on a grid of voxels. Use `decode` for tables and surfaces."
            )
        if scans.regions is not None:
            raise InputError(
                "A searchlight has no use for an atlas. Give it as `--mask` to search its regions."
            )
        layout, patterns = selected.layout, selected.patterns
        voxels = scans.voxels[patterns.columns]
        spheres = Spheres(voxels, scans.space.shape, scans.space.in_millimetres, self.radius)
        model = Model("shrinkage", self.shrinkage, self.shrink_to, 1, robust=False)
        target = model.target(layout, 1)
        target = "identity" if target is None or target == "classes" else target  # that would need refits
        # A chunk's matrices, its permuted class means and its scores must all stay small.
        n_scores = len(layout.block_of) * len(selected.classes)
        quick = self.shrinkage == 1 and not self.permutations
        most = min(4096 if quick else min(1024, 2**23 // spheres.size**2), 2**22 // n_scores)
        chunks = list(spheres.chunks(max(most, 16)))
        order = np.argsort(np.concatenate(chunks))

        def chunk(centres: Any) -> Chunk:
            needed, members = spheres.members(centres)
            return Chunk(patterns.of_voxels(needed), members)

        maps: dict[str, list[Floats]] = {"accuracy": [], "information": [], "p_corrected": []}
        index: list[dict[str, Any]] = []
        for source, goal in product(
            *(_tasks(each, layout.task_names) for each in (self.train_task, self.test_task))
        ):
            [trained] = layout.contrasts(source, selected.classes, ["all"])
            [tested] = [trained] if goal == source else layout.contrasts(goal, selected.classes, ["all"])
            labellings = block_labellings(
                tested.labels, layout.run[tested.blocks], self.permutations, self.seed
            )
            task = SphereTask(
                layout,
                trained,
                tested,
                layout.across(source, goal),
                labellings.labels,
                self.shrinkage,
                target,
            )
            found = run_each(task, map(chunk, chunks), total=len(chunks), jobs=jobs, description="Spheres")
            maps["accuracy"].append(np.concatenate([each.accuracy for each in found])[order])
            maps["information"].append(np.concatenate([each.information for each in found])[order])
            # In transfer the predictions are fixed, so a labelling that renames the classes is no tie.
            only_true = (np.arange(len(labellings.labels)) == 0) * 1.0
            smallest = labellings.smallest_p if goal == source else labellings.p(only_true)
            if self.permutations:
                largest = np.max([each.largest for each in found], axis=0)
                p = labellings.corrected_p(maps["accuracy"][-1], largest)
                maps["p_corrected"].append(np.maximum(p, smallest))
            tasks = {"train_task": layout.task_names[source], "test_task": layout.task_names[goal]}
            cells = {
                "contrast": tested.name,
                "chance": 1 / len(tested.classes),
                "smallest_p": smallest,
            }
            index.append((tasks if len(layout.task_names) > 1 else {}) | cells)

        names = [
            ", ".join(str(row[key]) for key in ("train_task", "test_task") if key in row)
            + f" {selected.class_names}"
            for row in index
        ]
        arrays = {kind: np.array(values, dtype=float) for kind, values in maps.items() if values}
        whole = Maps(arrays, names, voxels, scans.space, scans.background)
        tables = peak_tables(whole, pd.DataFrame(index), self.radius) | selected.tables()
        notes = [*scans.notes, *selected.notes]
        if target == "identity" and self.shrink_to == "auto":
            notes.append(
                "Blocks have one image each, so the covariance is shrunk to one variance for each "
                "sphere. If voxels differ much in their noise, use `--shrink-to total`."
            )
        settings = {**scans.source, **selected.settings(), "shrink_to": target, "sphere_voxels": spheres.size}
        warnings = few_permutations([row["smallest_p"] for row in index])
        return SubjectFindings(tables, warnings, maps=whole, notes=tuple(notes), settings=settings)


def _tasks(wanted: object, names: list[Any]) -> list[int]:
    if wanted is None:
        return list(range(len(names)))
    if len(names) < 2 or not (found := matches(wanted, names)):
        known = (
            f"The tasks are {listing(names)}" if len(names) > 1 else "The scans have one task (see `--task`)"
        )
        raise InputError(f"There is no task `{wanted}` to train or test on. {known}.")
    return [names.index(found[0])]


def _add_group(study: Study, radius: float, seed: int) -> None:
    """The subjects' mean maps, with sign-flip p-values of accuracy above chance, corrected over spheres."""
    subjects = in_common(list(study.maps.values()))
    if not subjects:
        text = "No group map: the subjects must have the same classes and tasks, and lie in one space."
        study.found.warnings.append(NotMeasurableWarning(text))
        return
    own = study.found.tables["maps"].dropna(subset="chance").head(len(subjects[0].names))
    index = own[[name for name in ("train_task", "test_task", "contrast", "chance") if name in own]]
    index = index.assign(smallest_p=smallest_flip_p(len(subjects)), n_subjects=len(subjects)).reset_index(
        drop=True
    )
    arrays = {
        kind: np.mean([each.arrays[kind] for each in subjects], axis=0)
        for kind in ("accuracy", "information")
    }
    arrays["p_corrected"] = np.array(
        [
            sign_flip_p(
                np.array([each.arrays["accuracy"][place] - chance for each in subjects]).round(9),
                two_sided=False,
                seed=seed,
            )[1]
            for place, chance in enumerate(index["chance"])
        ]
    )
    first, largest = subjects[0], max(len(each.voxels) for each in study.maps.values())
    if len(first.voxels) < 0.8 * largest:
        text = (
            f"The group map has only the {len(first.voxels):,} voxels that all subjects have, of up to "
            f"{largest:,}."
        )
        study.found.warnings.append(NotMeasurableWarning(text))
    group = Maps(arrays, first.names, first.voxels, first.space, first.background)
    study.maps = {"": group, **study.maps}
    study.found.tables.update(
        {f"group_{name}": table for name, table in peak_tables(group, index, radius).items()}
    )
    study.found.warnings.extend(few_subjects(len(subjects)))
