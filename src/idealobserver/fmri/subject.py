"""One subject's decoding: every region, task and contrast, as tables and maps."""

from collections import defaultdict
from dataclasses import dataclass, replace
from itertools import combinations, permutations
from typing import Any

import numpy as np
import pandas as pd

from idealobserver.core.arrays import Ints
from idealobserver.core.errors import IdealObserverWarning, PoorFitWarning, listing
from idealobserver.core.grouping import Findings, dropped_table
from idealobserver.core.parallel import run_each
from idealobserver.core.trials import Trials
from idealobserver.fmri.decoder import Decoder
from idealobserver.fmri.evaluation import Plan, Score, evaluate
from idealobserver.fmri.maps import Maps, contrast_maps
from idealobserver.fmri.models import Model
from idealobserver.fmri.patterns import Coordinates
from idealobserver.fmri.scans import Scans
from idealobserver.fmri.selection import Selected
from idealobserver.fmri.transfer import between_contrasts, between_tasks, subspace_removal
from idealobserver.stats.accuracy import difference
from idealobserver.stats.block_permutations import block_labellings
from idealobserver.stats.resampling import max_statistic_p

_Row = dict[str, Any]
_NO_VOXELS = "no usable voxels: all of this region's are constant or have missing values"


@dataclass(frozen=True)
class Decoded:
    """One subject's tables and maps, with the guesses made and the facts for the methods paragraph."""

    findings: Findings
    maps: Maps | None = None
    notes: tuple[str, ...] = ()
    settings: dict[str, Any] | None = None


class Subject:
    """The contrasts and labellings of one subject, which all regions share."""

    def __init__(self, trials: Trials, selected: Selected, model: Model, plan: Plan) -> None:
        self.trials, self.selected, self.model, self.plan = trials, selected, model, plan
        self.layout = layout = selected.layout
        self.tasks = range(len(layout.task_names))
        self.contrasts = [layout.contrasts(task, selected.classes, plan.contrasts) for task in self.tasks]
        self.labellings = [
            [
                block_labellings(each.labels, layout.run[each.blocks], plan.permutations, plan.seed)
                for each in contrasts
            ]
            for contrasts in self.contrasts
        ]
        self.mapped = [[each for each in contrasts if len(each.classes) == 2] for contrasts in self.contrasts]
        columns = selected.patterns.columns
        self.regions: dict[int | None, Ints] = {None: np.arange(len(columns))}
        if isinstance(trials, Scans) and trials.regions is not None:
            self.regions = {
                int(number): np.flatnonzero(trials.regions[columns] == number)
                for number in np.unique(trials.regions)
            }
        self.target = model.target(layout, max(map(len, self.regions.values())))

    def decode(self, jobs: int) -> Decoded:
        """Analyse every region, and correct the p-values over all of them."""
        inner = jobs if len(self.regions) == 1 else 1
        regions = run_each(
            lambda number: _Region(self, number, inner), list(self.regions), jobs=jobs, description="Regions"
        )
        for family in ("accuracy", "transfer"):
            _correct([pair for region in regions for pair in region.tested[family]])
        names = dict.fromkeys(name for region in regions for name, rows in region.rows.items() if rows)
        tables = {name: _table([row for region in regions for row in region.rows[name]]) for name in names}
        tables |= {"classes": self._classes(), "dropped": dropped_table(self.selected.dropped)}
        index = [
            self.lead(task) | {"contrast": each.name} for task in self.tasks for each in self.mapped[task]
        ]
        if index:
            tables["maps"] = pd.DataFrame(index).assign(volume=np.arange(len(index)))
        settings = {
            **self.trials.source,
            "shrink_to": self.target,
            "single_run": self.layout.single_run,
            "centred": bool(self.selected.patterns.centring.any()),
        }
        doubts = self._few_permutations() + [doubt for region in regions for doubt in region.doubts]
        maps = self._maps(regions, [", ".join(map(str, row.values())) for row in index]) if index else None
        return Decoded(Findings(tables, doubts), maps, (*self.trials.notes, *self.selected.notes), settings)

    def lead(self, task: int) -> _Row:
        """The cell that names a task, if there are several."""
        return {"task": self.layout.task_names[task]} if len(self.tasks) > 1 else {}

    def _classes(self) -> pd.DataFrame:
        layout, rows = self.layout, []
        for task in self.tasks:
            for code in np.unique(layout.condition[layout.task == task]):
                blocks = np.flatnonzero((layout.condition == code) & (layout.task == task))
                sizes = {
                    "n_trials": len(layout.rows(blocks)[0]),
                    "n_blocks": len(blocks),
                    "n_runs": len(set(layout.run[blocks])),
                }
                rows.append(
                    self.lead(task)
                    | {
                        "label": str(layout.condition_names[code]),
                        "decoded": code in self.selected.classes,
                        **sizes,
                    }
                )
        return pd.DataFrame(rows)

    def _few_permutations(self) -> list[IdealObserverWarning]:
        floors = [
            each.smallest_p for labellings in self.labellings for each in labellings if each.smallest_p > 0.05
        ]
        text = (
            f"{len(floors)} of the contrasts have so few distinct permutations that p cannot go below "
            f"{min(floors, default=1):.3g}, however well they decode. More runs or blocks would be needed."
        )
        return [IdealObserverWarning(text)] if floors else []

    def _maps(self, regions: list["_Region"], names: list[str]) -> Maps:
        columns = self.selected.patterns.columns
        weights, patterns = np.zeros((2, len(names), len(columns)), dtype=np.float32)
        for region, places in zip(regions, self.regions.values(), strict=True):
            if len(places):
                weights[:, places], patterns[:, places] = np.concatenate(region.maps, axis=1)
        arrays: dict[str, Any] = {"weights": weights, "patterns": patterns}
        if isinstance(self.trials, Scans):
            return Maps(arrays, names, self.trials.voxels[columns], self.trials.space, self.trials.background)
        return Maps(arrays, names, columns, None, None)


class _Region:
    """One set of voxels. ``tested`` pairs rows with the scores from which their p-values are corrected."""

    def __init__(self, subject: Subject, number: int | None, jobs: int) -> None:
        self.rows: defaultdict[str, list[_Row]] = defaultdict(list)
        self.tested: defaultdict[str, list[tuple[_Row, Score]]] = defaultdict(list)
        self.maps: list[Any] = []
        self.doubts: list[IdealObserverWarning] = []
        self._lead: _Row = {} if number is None else {"region": number}
        patterns = subject.selected.patterns
        patterns = replace(patterns, columns=patterns.columns[subject.regions[number]])
        if not len(patterns.columns):
            for task in subject.tasks:
                for each in subject.contrasts[task]:
                    self._add("accuracy", subject.lead(task) | {"contrast": each.name, "status": _NO_VOXELS})
            return
        coordinates = Coordinates(patterns, subject.target, subject.layout.block_of)
        decoder = Decoder(subject.model, coordinates.points, subject.layout, subject.target)
        scores = [self._task(subject, decoder, task, len(patterns.columns), jobs) for task in subject.tasks]
        for task in subject.tasks:
            if subject.mapped[task]:
                self.maps.append(
                    contrast_maps(decoder, coordinates, subject.layout.of_task(task), subject.mapped[task])
                )
        self._across_tasks(subject, decoder, scores, jobs)

    def _add(self, table: str, cells: _Row, score: Score | None = None) -> None:
        self.rows[table].append(row := self._lead | cells)
        if score is not None:
            self.tested[table].append((row, score))

    def _task(self, subject: Subject, decoder: Decoder, task: int, n_voxels: int, jobs: int) -> list[Score]:
        lead, plan, contrasts = subject.lead(task), subject.plan, subject.contrasts[task]
        among = subject.layout.of_task(task)
        found = evaluate(decoder, among, contrasts, subject.labellings[task], plan, jobs)
        for score, cells in found:
            named = lead | {"contrast": score.contrast.name}
            self._add("accuracy", named | score.row() | cells | {"n_voxels": float(n_voxels)}, score)
            for state, counts in zip(score.contrast.classes, score.by_run.sum(axis=0), strict=True):
                for predicted, count in zip(score.contrast.classes, counts, strict=True):
                    self._add(
                        "confusion",
                        named
                        | {
                            "state": state,
                            "predicted": predicted,
                            "n_trials": int(count),
                            "share": count / max(counts.sum(), 1),
                        },
                    )
        if plan.transfer:
            tasks = {f"{side}_task": lead["task"] for side in ("train", "test") if lead}
            for source, score in between_contrasts(decoder, contrasts, jobs):
                self._add(
                    "transfer",
                    tasks
                    | {"train_contrast": source.name, "test_contrast": score.contrast.name}
                    | score.row(),
                )
        if plan.overlap:
            for row in subspace_removal(decoder, contrasts, plan.seed, jobs):
                self._add("overlap", lead | row)
        if subject.model.model == "pca" and subject.model.robust:
            widest = contrasts[-1]
            weights = subject.model.train(decoder.points, subject.layout, among, None).trial_weights(widest)
            labels = widest.labels[subject.layout.rows(widest.blocks)[1]]
            if faint := [
                name for code, name in enumerate(widest.classes) if weights[labels == code].mean() < 0.5
            ]:
                text = f"Robust PCA takes most trials of {listing(faint)} for outliers. Try `--no-robust`."
                self.doubts.append(PoorFitWarning(text))
        return [score for score, _ in found]

    def _across_tasks(self, subject: Subject, decoder: Decoder, scores: list[list[Score]], jobs: int) -> None:
        names, contrasts = subject.layout.task_names, subject.contrasts
        for source, goal in permutations(subject.tasks, 2):
            tasks = {"train_task": names[source], "test_task": names[goal]}
            for score in between_tasks(
                decoder, contrasts[source], contrasts[goal], subject.labellings[goal], jobs
            ):
                same = {"train_contrast": score.contrast.name, "test_contrast": score.contrast.name}
                self._add("transfer", tasks | same | score.row(), score)
        for first, second in combinations(subject.tasks, 2):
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
