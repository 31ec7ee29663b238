"""One subject's decoding: every region, task and contrast, as tables and maps."""

from collections import defaultdict
from dataclasses import replace
from itertools import combinations, permutations
from typing import Any

import numpy as np
import pandas as pd

from idealobserver.core.arrays import Ints
from idealobserver.core.errors import IdealObserverWarning, PoorFitWarning
from idealobserver.core.parallel import Jobs, run_each
from idealobserver.core.trials import Trials
from idealobserver.core.wording import listing
from idealobserver.fmri.decoding.decoder import Decoder
from idealobserver.fmri.decoding.evaluation import Plan, Score, evaluate
from idealobserver.fmri.decoding.maps import contrast_maps
from idealobserver.fmri.decoding.models import Model
from idealobserver.fmri.decoding.transfer import between_contrasts, between_tasks, subspace_removal
from idealobserver.fmri.maps import Maps
from idealobserver.fmri.patterns import Coordinates, Patterns
from idealobserver.fmri.reading.scans import Scans
from idealobserver.fmri.selection import Selected
from idealobserver.fmri.study import SubjectFindings, few_permutations
from idealobserver.stats.block_permutations import block_labellings
from idealobserver.stats.classifiers.accuracy import difference
from idealobserver.stats.resampling import max_statistic_p

_Row = dict[str, Any]
_NO_VOXELS = "no usable voxels: all of this region's are constant or have missing values"


class _Design:
    """The contrasts and labellings of one subject, which all regions share. It holds no patterns."""

    def __init__(self, selected: Selected, model: Model, plan: Plan, n_voxels: int) -> None:
        self.model, self.plan = model, plan
        self.layout = layout = selected.layout
        self.tasks, self.target = range(len(layout.task_names)), model.target(layout, n_voxels)
        self.contrasts = [layout.contrasts(task, selected.classes, plan.contrasts) for task in self.tasks]
        self.labellings = [
            [
                block_labellings(each.labels, layout.run[each.blocks], plan.permutations, plan.seed)
                for each in contrasts
            ]
            for contrasts in self.contrasts
        ]
        self.mapped = [[each for each in contrasts if len(each.classes) == 2] for contrasts in self.contrasts]


def decode_subject(
    trials: Trials, selected: Selected, model: Model, plan: Plan, jobs: Jobs
) -> SubjectFindings:
    """Analyse every region, and correct the p-values over all of them."""
    patterns, layout = selected.patterns, selected.layout
    places: dict[int | None, Ints] = {None: np.arange(len(patterns.columns))}
    if isinstance(trials, Scans) and trials.regions is not None:
        places = {
            int(number): np.flatnonzero(trials.regions[patterns.columns] == number)
            for number in np.unique(trials.regions)
        }
    design, alone = _Design(selected, model, plan, max(map(len, places.values()))), len(places) == 1
    regions = run_each(
        lambda region: _Region(design, *region, jobs if alone else 1),
        ((number, patterns if alone else patterns.of_voxels(own)) for number, own in places.items()),
        total=len(places),
        jobs=jobs,
        description="Regions",
    )
    for family in ("accuracy", "transfer"):
        _correct([pair for region in regions for pair in region.tested[family]])
    names = dict.fromkeys(name for region in regions for name, rows in region.rows.items() if rows)
    tables = {name: _table([row for region in regions for row in region.rows[name]]) for name in names}
    tables |= selected.tables()

    maps = None
    if index := [
        layout.lead(task) | {"contrast": each.name} for task in design.tasks for each in design.mapped[task]
    ]:
        tables["maps"] = pd.DataFrame(index).assign(volume=np.arange(len(index)))
        both = np.zeros((2, len(index), len(patterns.columns)), dtype=np.float32)
        for region, own in zip(regions, places.values(), strict=True):
            both[:, :, own] = np.concatenate(region.maps, axis=1) if len(own) else 0
        titles = [", ".join(map(str, row.values())) for row in index]
        maps = Maps({"weights": both[0], "patterns": both[1]}, titles, patterns.columns, None, None)
        if isinstance(trials, Scans):
            maps = replace(
                maps, voxels=trials.voxels[patterns.columns], space=trials.space, background=trials.background
            )
    warnings = few_permutations([each.smallest_p for labellings in design.labellings for each in labellings])
    warnings += [warning for region in regions for warning in region.warnings]
    settings = {**trials.source, **selected.settings(), "shrink_to": design.target}
    return SubjectFindings(
        tables, warnings, maps=maps, notes=(*trials.notes, *selected.notes), settings=settings
    )


class _Region:
    """One set of voxels. ``tested`` pairs rows with the scores from which their p-values are corrected."""

    def __init__(self, design: _Design, number: int | None, patterns: Patterns, jobs: Jobs) -> None:
        self.rows: defaultdict[str, list[_Row]] = defaultdict(list)
        self.tested: defaultdict[str, list[tuple[_Row, Score]]] = defaultdict(list)
        self.maps: list[Any] = []
        self.warnings: list[IdealObserverWarning] = []
        self._lead: _Row = {} if number is None else {"region": number}
        if not len(patterns.columns):
            for task in design.tasks:
                for each in design.contrasts[task]:
                    self._add(
                        "accuracy", design.layout.lead(task) | {"contrast": each.name, "status": _NO_VOXELS}
                    )
            return
        coordinates = Coordinates(patterns, design.target, design.layout.block_of)
        decoder = Decoder(design.model, coordinates.points, design.layout, design.target)
        scores = [self._task(design, decoder, task, len(patterns.columns), jobs) for task in design.tasks]
        for task in design.tasks:
            if design.mapped[task]:
                self.maps.append(
                    contrast_maps(decoder, coordinates, design.layout.of_task(task), design.mapped[task])
                )
        self._across_tasks(design, decoder, scores, jobs)

    def _add(self, table: str, cells: _Row, score: Score | None = None) -> None:
        self.rows[table].append(row := self._lead | cells)
        if score is not None:
            self.tested[table].append((row, score))

    def _task(self, design: _Design, decoder: Decoder, task: int, n_voxels: int, jobs: Jobs) -> list[Score]:
        lead, plan, contrasts = design.layout.lead(task), design.plan, design.contrasts[task]
        among = design.layout.of_task(task)
        found = evaluate(decoder, among, contrasts, design.labellings[task], plan, jobs)
        for score, cells in found:
            named = lead | {"contrast": score.contrast.name}
            self._add("accuracy", named | score.row() | cells | {"n_voxels": float(n_voxels)}, score)
            for state, counts in zip(score.contrast.classes, score.by_run.sum(axis=0), strict=True):
                for predicted, count in zip(score.contrast.classes, counts, strict=True):
                    sizes = {"n_trials": int(count), "share": count / max(counts.sum(), 1)}
                    self._add("confusion", named | {"state": state, "predicted": predicted} | sizes)
        if plan.transfer:
            tasks = {f"{side}_task": lead["task"] for side in ("train", "test") if lead}
            for source, score in between_contrasts(decoder, contrasts, jobs):
                pair = {"train_contrast": source.name, "test_contrast": score.contrast.name}
                self._add("transfer", tasks | pair | score.row())
        if plan.overlap:
            for row in subspace_removal(decoder, contrasts, plan.seed, jobs):
                self._add("overlap", lead | row)
        if design.model.model == "pca" and design.model.robust:
            widest = contrasts[-1]
            weights = design.model.train(decoder.points, design.layout, among, None).trial_weights(widest)
            labels = widest.labels[design.layout.rows(widest.blocks)[1]]
            if faint := [
                name for code, name in enumerate(widest.classes) if weights[labels == code].mean() < 0.5
            ]:
                text = f"Robust PCA takes most trials of {listing(faint)} for outliers. Try `--no-robust`."
                self.warnings.append(PoorFitWarning(text))
        return [score for score, _ in found]

    def _across_tasks(self, design: _Design, decoder: Decoder, scores: list[list[Score]], jobs: Jobs) -> None:
        names, contrasts = design.layout.task_names, design.contrasts
        for source, goal in permutations(design.tasks, 2):
            tasks = {"train_task": names[source], "test_task": names[goal]}
            for score in between_tasks(
                decoder, contrasts[source], contrasts[goal], design.labellings[goal], jobs
            ):
                same = {"train_contrast": score.contrast.name, "test_contrast": score.contrast.name}
                self._add("transfer", tasks | same | score.row(), score)
        for first, second in combinations(design.tasks, 2):
            for one, other in zip(scores[first], scores[second], strict=True):
                change, p = difference(one.by_run, other.by_run)
                cells = {"task": names[first], "other_task": names[second], "contrast": one.contrast.name}
                self._add(
                    "comparison",
                    cells | dict(zip(["difference", "low", "high"], change, strict=True)) | {"p": p},
                )


def _correct(tested: list[tuple[_Row, Score]]) -> None:
    """Fill in p-values corrected over a family, by the largest z-score under shared permutations."""
    if not tested or not len(tested[0][1].labellings.drawn):
        return
    observed = np.array([score.balanced[0] for _, score in tested])
    null = np.column_stack([score.balanced[score.labellings.drawn] for _, score in tested])
    for (row, _), p in zip(tested, max_statistic_p(observed, null), strict=True):
        row["p_corrected"] = row["p"] if len(tested) == 1 else max(row["p"], float(p))


def _table(rows: list[_Row]) -> pd.DataFrame:
    fullest = max(rows, key=len)
    return pd.DataFrame(rows, columns=list(fullest))
