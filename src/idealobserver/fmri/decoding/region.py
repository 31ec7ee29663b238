"""One region's decoding: every task and contrast, as rows of tables and as maps."""

from dataclasses import dataclass, field, replace
from itertools import combinations, permutations

import numpy as np

from idealobserver.core.arrays import Floats
from idealobserver.core.errors import IdealObserverWarning, PoorFitWarning
from idealobserver.core.options import option
from idealobserver.core.parallel import Jobs
from idealobserver.core.status import OK
from idealobserver.core.wording import listing
from idealobserver.fmri.decoding.decoder import Decoder
from idealobserver.fmri.decoding.design import Design, Task
from idealobserver.fmri.decoding.distances import distance_columns
from idealobserver.fmri.decoding.evaluation import Plan, evaluate, leave_runs_out
from idealobserver.fmri.decoding.families import in_families
from idealobserver.fmri.decoding.maps import contrast_maps
from idealobserver.fmri.decoding.scores import HeldOut, Score, information
from idealobserver.fmri.decoding.transfer import between_contrasts, between_tasks, subspace_removal
from idealobserver.fmri.layout import Fold, Layout
from idealobserver.fmri.links.estimates import link_row
from idealobserver.fmri.patterns import Patterns
from idealobserver.fmri.regions import NO_VOXELS, Region, Row
from idealobserver.fmri.serial import allowing_for_drift
from idealobserver.stats.classifiers.accuracy import difference

# Robust PCA has taken a class for outliers if its trials' mean weight is below this.
_LEAST_CLASS_WEIGHT = 0.5


@dataclass
class Decoded(Region):
    """What one set of voxels gave.

    Attributes
    ----------
    smallest_p : list of float
        Of each row of ``accuracy``.
    weights, patterns : lists of arrays, shape (n_maps, n_voxels)
        The maps of each task.
    """

    smallest_p: list[float] = field(default_factory=list)
    weights: list[Floats] = field(default_factory=list)
    patterns: list[Floats] = field(default_factory=list)
    warnings: list[IdealObserverWarning] = field(default_factory=list)


def decode_region(design: Design, number: int | None, patterns: Patterns, jobs: Jobs) -> Decoded:
    """Everything but the correction of its p-values, which is over all regions."""
    region = Decoded(number)
    layout = design.layout
    if not len(patterns.columns):
        for task, _ in design.analyses:
            for contrast in task.contrasts:
                region.add(
                    "accuracy", design.task_cell(task) | {"contrast": contrast.name, "status": NO_VOXELS}
                )
        return region

    decoder = Decoder.of(design.model, patterns, layout)
    scores = []
    for task, tested in design.analyses:
        among = layout.of_task(task.number)
        if design.has_training_set:
            own = between_tasks(decoder, task.decoded, tested.families, jobs)
        else:
            own = evaluate(decoder, among, task.families, design.plan, jobs)
        if design.labels_drift:
            own = [_widened(score, layout) for score in own]
        scores.append(task.in_order(own))
        _add_accuracies(region, decoder, scores[-1], design.task_cell(task))

        [whole] = [score.held_out for score in own if score.contrast.name == task.whole.name]
        _add_evidence(region, design, tested, whole)
        if not design.has_training_set:
            _add_distances(region, decoder, task, whole, jobs)
        _add_further_analyses(region, decoder, task, design.plan, jobs)
        region.warnings += _outlying_classes(decoder, task)
        if task.mapped:
            weights, covariances = contrast_maps(decoder, among, task.mapped)
            region.weights.append(weights)
            region.patterns.append(covariances)
    if not design.has_training_set:
        _add_transfer_between_tasks(region, decoder, design.tasks, jobs)
        _add_comparisons(region, layout, scores)
    return region


def _widened(score: Score, layout: Layout) -> Score:
    """The score with its null distribution widened for labels that drift."""
    held_out = score.held_out
    labels = np.eye(len(score.contrast.classes))[held_out.truth]
    scores = np.nan_to_num(held_out.evidence.T)
    return replace(score, balanced=allowing_for_drift(score.balanced, layout, held_out.rows, labels, scores))


def _add_evidence(region: Decoded, design: Design, task: Task, whole: HeldOut) -> None:
    """Add a task's rows of ``evidence``, and those of ``behaviour`` that rest on it."""
    classes = np.array(whole.contrast.classes, dtype=object)
    order = np.argsort(whole.rows)
    rows = whole.rows[order]
    evidence = whole.evidence[:, order]
    columns = {name: values[rows] for name, values in design.trials.items()}
    columns |= {"label": classes[whole.truth[order]], "predicted": classes[whole.predicted[order]]}
    if len(classes) == 2:
        columns["evidence"] = evidence[1] - evidence[0]
    else:
        columns |= {f"evidence_{name}": own for name, own in zip(classes, evidence, strict=True)}
    region.add_columns("evidence", design.task_cell(task) | columns)

    # Where a fold could not score a class, the evidence favours neither.
    of_conditions = np.zeros((len(design.layout.condition_names), len(design.layout.block_of)))
    of_conditions[np.ix_(np.ravel(whole.contrast.conditions), rows)] = evidence
    for pair, link in task.links:
        numbers = link_row(link, np.nan_to_num(pair.scores(of_conditions)[0]), is_binary=True)
        region.add("behaviour", design.task_cell(task) | {"contrast": pair.name} | numbers)


def _add_distances(region: Decoded, decoder: Decoder, task: Task, whole: HeldOut, jobs: Jobs) -> None:
    """Add a task's rows of ``distances``. They come from a model in which all voxels count alike."""
    layout = decoder.layout
    if decoder.model.plain != decoder.model:
        without_rest = replace(layout, rest_beside=layout.rest_beside[:0])
        plain = Decoder.of(decoder.model.plain, decoder.patterns.head(len(layout.block_of)), without_rest)
        families = in_families(layout, [task.whole], permutations=0, seed=0)
        whole = leave_runs_out(plain, layout.of_task(task.number), families, jobs)[0].held_out
    columns = distance_columns(whole, layout, len(decoder.patterns.columns))
    region.add_columns("distances", layout.task_cell(task.number) | columns)


def _add_accuracies(region: Decoded, decoder: Decoder, scores: list[Score], task_cell: Row) -> None:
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
        region.add_test("accuracy", named | score.row() | cells, score.labellings, score.balanced)
        region.smallest_p.append(score.smallest_p)
        classes = score.contrast.classes
        for state, counts in zip(classes, pooled, strict=True):
            shares = counts / max(counts.sum(), 1)
            for predicted, count, share in zip(classes, counts, shares, strict=True):
                cell = {"state": state, "predicted": predicted, "n_trials": int(count), "share": share}
                region.add("confusion", named | cell)


def _add_further_analyses(region: Decoded, decoder: Decoder, task: Task, plan: Plan, jobs: Jobs) -> None:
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


def _add_transfer_between_tasks(region: Decoded, decoder: Decoder, tasks: list[Task], jobs: Jobs) -> None:
    names = decoder.layout.task_names
    for train, test in permutations(tasks, 2):
        for score in test.in_order(between_tasks(decoder, train.decoded, test.families, jobs)):
            named = {
                "train_task": names[train.number],
                "test_task": names[test.number],
                "train_contrast": score.contrast.name,
                "test_contrast": score.contrast.name,
            }
            region.add_test("transfer", named | score.row(), score.labellings, score.balanced)


def _add_comparisons(region: Decoded, layout: Layout, scores: list[list[Score]]) -> None:
    """Compare each pair of tasks. ``scores`` are by task, and then by contrast."""
    names = layout.task_names
    for first, second in combinations(range(len(scores)), 2):
        for one, other in zip(scores[first], scores[second], strict=True):
            change, p = difference(one.held_out.by_fold, other.held_out.by_fold)
            named = {"task": names[first], "other_task": names[second], "contrast": one.contrast.name}
            region.add("comparison", named | change.row("difference") | {"p": p})


def _outlying_classes(decoder: Decoder, task: Task) -> list[IdealObserverWarning]:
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
