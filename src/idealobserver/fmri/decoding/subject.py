"""One subject's decoding: every region, task and contrast, as tables and maps."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from itertools import combinations, permutations
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from idealobserver.core.arrays import Floats, Ints
from idealobserver.core.errors import IdealObserverWarning, PoorFitWarning
from idealobserver.core.options import option
from idealobserver.core.parallel import Jobs, run_each
from idealobserver.core.status import OK, Reason
from idealobserver.core.trials import Trials
from idealobserver.core.wording import listing
from idealobserver.fmri.decoding.decoder import Decoder
from idealobserver.fmri.decoding.evaluation import Plan, evaluate
from idealobserver.fmri.decoding.families import Family, in_families
from idealobserver.fmri.decoding.maps import contrast_maps
from idealobserver.fmri.decoding.models import Model
from idealobserver.fmri.decoding.scores import Score, information
from idealobserver.fmri.decoding.serial import allowing_for_drift
from idealobserver.fmri.decoding.transfer import between_contrasts, between_tasks, subspace_removal
from idealobserver.fmri.layout import Contrast, Fold, Layout
from idealobserver.fmri.maps import Maps
from idealobserver.fmri.patterns import Patterns
from idealobserver.fmri.reading.scans import Scans
from idealobserver.fmri.roles import Selection
from idealobserver.fmri.selection import Selected, select
from idealobserver.fmri.study import SubjectFindings, few_permutations
from idealobserver.stats.classifiers.accuracy import difference
from idealobserver.stats.resampling import max_statistic_p

_Row: TypeAlias = dict[str, Any]

_NO_VOXELS = Reason("no usable voxels", "all of this region's are constant or have missing values")
# Robust PCA has taken a class for outliers if its trials' mean weight is below this.
_LEAST_CLASS_WEIGHT = 0.5


@dataclass(frozen=True)
class _Task:
    """A task's contrasts in the order of the tables, and the same in families with their labellings."""

    number: int
    contrasts: list[Contrast]
    families: list[Family]

    @property
    def mapped(self) -> list[Contrast]:
        """The contrasts of two classes, which have one map each."""
        return [contrast for contrast in self.contrasts if len(contrast.classes) == 2]

    def in_order(self, scores: list[Score]) -> list[Score]:
        """Its families' scores, in the order of the contrasts."""
        by_name = {score.contrast.name: score for score in scores}
        return [by_name[contrast.name] for contrast in self.contrasts]


@dataclass(frozen=True)
class _Design:
    """What all of a subject's regions share. It holds no patterns, so it is cheap to send to a worker.

    With a training set of the user's choice, it is the first task, and the test set is the second. Labels
    for which a column is held constant are responses, and so not in random order.
    """

    model: Model
    plan: Plan
    layout: Layout
    tasks: list[_Task]
    has_training_set: bool
    holds_constant: bool

    @property
    def trained(self) -> list[_Task]:
        """The tasks that have classifiers, and so maps and accuracies."""
        return self.tasks[:1] if self.has_training_set else self.tasks

    def task_cell(self, task: _Task) -> _Row:
        """What names a task in its rows."""
        return {} if self.has_training_set else self.layout.task_cell(task.number)


@dataclass
class _Region:
    """What one set of voxels gave.

    Attributes
    ----------
    number : int or None
        In the atlas, if there is one.
    rows : dict
        By the name of their table.
    scored : dict
        The rows whose p-values are still to be corrected, each with its score, by the name of their table.
    weights, patterns : lists of arrays, shape (n_maps, n_voxels)
        The maps of each task.
    """

    number: int | None
    rows: defaultdict[str, list[_Row]] = field(default_factory=lambda: defaultdict(list))
    scored: defaultdict[str, list[tuple[_Row, Score]]] = field(default_factory=lambda: defaultdict(list))
    weights: list[Floats] = field(default_factory=list)
    patterns: list[Floats] = field(default_factory=list)
    warnings: list[IdealObserverWarning] = field(default_factory=list)

    def add(self, table: str, row: _Row, score: Score | None = None) -> None:
        """Add a row to a table. With its score, the row joins the family of that table's tests."""
        if self.number is not None:
            row = {"region": self.number, **row}
        self.rows[table].append(row)
        if score is not None:
            self.scored[table].append((row, score))


def decode_subject(
    trials: Trials, jobs: Jobs, *, choice: Selection, model: Model, plan: Plan
) -> SubjectFindings:
    """Analyse every region, and correct the p-values over all of them."""
    selected = select(trials, choice, seed=plan.seed)
    if model.weighs_voxels:
        selected = selected.with_rest()
    voxels_of = _region_voxels(trials, selected.patterns)
    target = model.target(selected.layout)
    tasks = _tasks(selected, plan)
    design = _Design(
        model, plan, selected.layout, tasks, bool(choice.train), bool(selected.roles.within_column)
    )

    if len(voxels_of) == 1:  # the workers go to its folds, and its patterns need no copy
        inner_jobs = jobs
        items = ((number, selected.patterns) for number in voxels_of)
    else:
        inner_jobs = 1
        items = ((number, selected.patterns.of_voxels(own)) for number, own in voxels_of.items())
    regions = run_each(
        lambda item: _decode_region(design, *item, inner_jobs),
        items,
        total=len(voxels_of),
        jobs=jobs,
        description="Regions",
    )

    for family in ("accuracy", "transfer"):
        _correct([each for region in regions for each in region.scored[family]])
    tables = _tables(regions) | selected.tables()
    maps = None
    index = [
        design.task_cell(task) | {"contrast": contrast.name}
        for task in design.trained
        for contrast in task.mapped
    ]
    if index:
        tables["maps"] = pd.DataFrame(index).assign(volume=np.arange(len(index)))
        names = [", ".join(map(str, row.values())) for row in index]
        maps = _maps(trials, selected.patterns.columns, names, regions, voxels_of)

    warnings = few_permutations(
        [score.smallest_p for _, score in max((each.scored["accuracy"] for each in regions), key=len)]
    )
    warnings += [warning for region in regions for warning in region.warnings]
    notes = (*trials.notes, *selected.notes)
    settings = {**trials.source, **selected.settings(), "shrink_to": target}
    return SubjectFindings(tables, warnings, maps=maps, notes=notes, settings=settings)


def _region_voxels(trials: Trials, patterns: Patterns) -> dict[int | None, Ints]:
    """Each region's positions among the usable voxels. Without an atlas there is one, with no number."""
    if not isinstance(trials, Scans) or trials.regions is None:
        return {None: np.arange(len(patterns.columns))}
    region_of = trials.regions[patterns.columns]
    return {int(number): np.flatnonzero(region_of == number) for number in np.unique(trials.regions)}


def _tasks(selected: Selected, plan: Plan) -> list[_Task]:
    layout = selected.layout
    tasks = []
    for number in range(len(layout.task_names)):
        contrasts = layout.contrasts(number, selected.classes, plan.contrasts)
        tasks.append(_Task(number, contrasts, in_families(layout, contrasts, plan.permutations, plan.seed)))
    return tasks


def _decode_region(design: _Design, number: int | None, patterns: Patterns, jobs: Jobs) -> _Region:
    region = _Region(number)
    layout = design.layout
    if not len(patterns.columns):
        for task in design.trained:
            for contrast in task.contrasts:
                region.add(
                    "accuracy", design.task_cell(task) | {"contrast": contrast.name, "status": _NO_VOXELS}
                )
        return region

    decoder = Decoder.of(design.model, patterns, layout)
    scores = []
    for task in design.trained:
        among = layout.of_task(task.number)
        if design.has_training_set:
            own = between_tasks(decoder, task.contrasts, design.tasks[1].families, jobs)
        else:
            own = evaluate(decoder, among, task.families, design.plan, jobs)
        if design.holds_constant and not layout.has_long_blocks:
            own = [allowing_for_drift(score, layout) for score in own]
        scores.append(task.in_order(own))
        _add_accuracies(region, decoder, scores[-1], design.task_cell(task))
        _add_further_analyses(region, decoder, task, design.plan, jobs)
        region.warnings += _outlying_classes(decoder, task)
        if task.mapped:
            weights, covariances = contrast_maps(decoder, among, task.mapped)
            region.weights.append(weights)
            region.patterns.append(covariances)
    _add_transfer_between_tasks(region, decoder, design.trained, jobs)
    _add_comparisons(region, layout, scores)
    return region


def _add_accuracies(region: _Region, decoder: Decoder, scores: list[Score], task_cell: _Row) -> None:
    """Add a task's rows of ``accuracy`` and ``confusion``."""
    for score, nats in zip(scores, information([each.held_out for each in scores]), strict=True):
        named = task_cell | {"contrast": score.contrast.name}
        pooled = score.held_out.by_fold.sum(axis=0)
        # Counts are floats, as they must be in a table where some rows lack them.
        cells = {
            "smallest_p": score.smallest_p,
            "information_nats": nats,
            "n_trials": float(pooled.sum()),
            "n_voxels": float(len(decoder.patterns.columns)),
            decoder.model.setting: float(score.held_out.setting),
            "status": OK,
        }
        region.add("accuracy", named | score.row() | cells, score)
        classes = score.contrast.classes
        for state, counts in zip(classes, pooled, strict=True):
            shares = counts / max(counts.sum(), 1)
            for predicted, count, share in zip(classes, counts, shares, strict=True):
                cell = {"state": state, "predicted": predicted, "n_trials": int(count), "share": share}
                region.add("confusion", named | cell)


def _add_further_analyses(region: _Region, decoder: Decoder, task: _Task, plan: Plan, jobs: Jobs) -> None:
    """Add a task's rows of ``transfer`` and ``overlap``, if they were asked for."""
    layout = decoder.layout
    if plan.transfer:
        tasks = layout.task_cell(task.number, "train_task") | layout.task_cell(task.number, "test_task")
        for trained_on, score in between_contrasts(decoder, task.contrasts, jobs):
            contrasts = {"train_contrast": trained_on.name, "test_contrast": score.contrast.name}
            region.add("transfer", tasks | contrasts | score.row())
    if plan.overlap:
        for row in subspace_removal(decoder, task.contrasts, plan.seed, jobs):
            region.add("overlap", layout.task_cell(task.number) | row)


def _add_transfer_between_tasks(region: _Region, decoder: Decoder, tasks: list[_Task], jobs: Jobs) -> None:
    names = decoder.layout.task_names
    for train, test in permutations(tasks, 2):
        for score in test.in_order(between_tasks(decoder, train.contrasts, test.families, jobs)):
            named = {
                "train_task": names[train.number],
                "test_task": names[test.number],
                "train_contrast": score.contrast.name,
                "test_contrast": score.contrast.name,
            }
            region.add("transfer", named | score.row(), score)


def _add_comparisons(region: _Region, layout: Layout, scores: list[list[Score]]) -> None:
    """Compare each pair of tasks. ``scores`` are by task, and then by contrast."""
    names = layout.task_names
    for first, second in combinations(range(len(scores)), 2):
        for one, other in zip(scores[first], scores[second], strict=True):
            change, p = difference(one.held_out.by_fold, other.held_out.by_fold)
            named = {"task": names[first], "other_task": names[second], "contrast": one.contrast.name}
            region.add("comparison", named | change.row("difference") | {"p": p})


def _outlying_classes(decoder: Decoder, task: _Task) -> list[IdealObserverWarning]:
    """A warning if robust PCA, which knows no labels, weighs down a whole class."""
    if decoder.model.model != "pca" or not decoder.model.robust:
        return []
    widest = task.contrasts[-1]
    among = decoder.layout.of_task(task.number)
    weights = decoder.train(Fold(among, among)).components(widest.blocks).trial_weights
    _, positions = decoder.layout.rows(widest.blocks)
    labels = widest.labels[positions]
    outlying = [
        name
        for code, name in enumerate(widest.classes)
        if weights[labels == code].mean() < _LEAST_CLASS_WEIGHT
    ]
    if not outlying:
        return []
    text = f"Robust PCA takes most trials of {listing(outlying)} for outliers. Try {option('robust', False)}."
    return [PoorFitWarning(text)]


def _correct(scored: list[tuple[_Row, Score]]) -> None:
    """Fill in p-values corrected over a family, by the largest z-score under shared permutations."""
    scores = [score for _, score in scored]
    if not scores or not len(scores[0].labellings.drawn):
        return
    observed = np.array([score.balanced[0] for score in scores])
    null = np.column_stack([score.balanced[score.labellings.drawn] for score in scores])
    for (row, _), corrected in zip(scored, max_statistic_p(observed, null), strict=True):
        # A test's own p may be exact, while the corrected one always comes from the random draws.
        row["p_corrected"] = row["p"] if len(scored) == 1 else max(row["p"], float(corrected))


def _tables(regions: list[_Region]) -> dict[str, pd.DataFrame]:
    rows: defaultdict[str, list[_Row]] = defaultdict(list)
    for region in regions:
        for name, own in region.rows.items():
            rows[name] += own
    tables = {}
    for name, own in rows.items():
        fullest = max(own, key=len)  # it orders the columns, since a region without voxels has few cells
        tables[name] = pd.DataFrame(own, columns=list(fullest))
    return tables


def _maps(
    trials: Trials, columns: Ints, names: list[str], regions: list[_Region], voxels_of: dict[int | None, Ints]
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
        return replace(maps, voxels=trials.voxels[columns], space=trials.space, background=trials.background)
    return maps
