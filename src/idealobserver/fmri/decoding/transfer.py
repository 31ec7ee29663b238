"""Classifiers put to other uses: on another task, on another contrast, and with an axis removed."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from idealobserver.core.arrays import Floats, Ints
from idealobserver.core.parallel import Jobs, run_each
from idealobserver.core.seeds import generator
from idealobserver.fmri.decoding.decoder import Decoder
from idealobserver.fmri.decoding.evaluation import Score
from idealobserver.fmri.layout import Contrast, Fold, Layout
from idealobserver.stats.block_permutations import Labellings
from idealobserver.stats.classifiers.accuracy import accuracy, balanced, confusions, difference
from idealobserver.stats.classifiers.shrinkage import Rules, decisions


def between_tasks(
    decoder: Decoder,
    trained_on: Sequence[Contrast],
    tested_on: Sequence[Contrast],
    labellings: Sequence[Labellings],
    jobs: Jobs,
) -> list[Score]:
    """Train each contrast on one task and test it on another, never within one run.

    The test task's labels play no part in training, so permuting them alone gives an exact test.
    """
    layout = decoder.layout
    folds = layout.across(*(int(layout.task[each[0].blocks[0]]) for each in (trained_on, tested_on)))
    training = {fold.train.tobytes(): fold.train for fold in folds if fold.train.any()}
    fitted = run_each(
        lambda weights: decoder.fit(weights, trained_on),
        list(training.values()),
        jobs=jobs,
        description="Transfer",
    )
    rules = dict(zip(training, fitted, strict=True))
    return [
        _score(
            layout,
            decoder.points,
            contrast,
            each,
            [(fold, rules[key][place]) for fold in folds if (key := fold.train.tobytes()) in rules],
        )
        for place, (contrast, each) in enumerate(zip(tested_on, labellings, strict=True))
    ]


def between_contrasts(
    decoder: Decoder, contrasts: Sequence[Contrast], jobs: Jobs
) -> list[tuple[Contrast, Score]]:
    """Test each pair's classifier on the pairs that share one class with it, as the paper does for noise."""
    layout = decoder.layout
    pairs = [each for each in contrasts if [len(members) for members in each.conditions] == [1, 1]]
    folds = layout.held_out(layout.of_task(layout.task[contrasts[0].blocks[0]]))
    rules = run_each(lambda fold: decoder.fit(fold.train, pairs), folds, jobs=jobs, description="Transfer")
    found = []
    for place, source in enumerate(pairs):
        for goal in pairs:
            if shared := set(source.conditions) & set(goal.conditions):
                common = min(shared)
                flipped = source.conditions.index(common) != goal.conditions.index(common)
                truth = Labellings((goal.labels ^ flipped)[None], np.array([], dtype=int), complete=False)
                uses = [(fold, each[place]) for fold, each in zip(folds, rules, strict=True)]
                found.append((source, _score(layout, decoder.points, goal, truth, uses)))
    return found


def subspace_removal(
    decoder: Decoder, contrasts: Sequence[Contrast], seed: int, jobs: Jobs
) -> list[dict[str, Any]]:
    """How each two-class contrast fares when another's axis, or a random one, is projected out.

    Axes are learned on the training runs alone. ``refit`` trains anew without the axis; ``frozen`` keeps the
    classifier, and takes the axis out of its test patterns.
    """
    layout, points = decoder.layout, decoder.points
    contrasts = [each for each in contrasts if len(each.classes) == 2]
    if not contrasts:
        return []
    folds = layout.held_out(layout.of_task(layout.task[contrasts[0].blocks[0]]))

    def matrices(fold: Fold) -> Floats:
        """Confusions by axis (none first, random last), method and contrast."""
        intact = decoder.fit(fold.train, contrasts)
        random = generator(seed, "random axis", layout.fold_number(fold)).normal(size=points.shape[1])
        found = []
        for axis in np.vstack([np.zeros(points.shape[1]), *(each.weights for each in intact), random]):
            without = points - np.outer(points @ axis, axis / (axis @ axis or 1))
            refitted = replace(decoder, points=without).fit(fold.train, contrasts) if axis.any() else intact
            found.append(
                [
                    [
                        _confusions(layout, without, c, c.labels[None], fold, each)[0]
                        for c, each in zip(contrasts, rules, strict=True)
                    ]
                    for rules in (refitted, intact)
                ]
            )
        return np.array(found)

    by_run = np.stack(run_each(matrices, folds, jobs=jobs, description="Removing axes"), axis=3)
    rows = []
    for axis, removed in enumerate([*(each.name for each in contrasts), "random"], 1):
        for way, method in enumerate(("refit", "frozen")):
            for place, contrast in enumerate(contrasts):
                after = by_run[axis, way, place]
                change, _ = difference(after, by_run[0, way, place])
                cells: dict[str, Any] = {"removed": removed, "method": method, "contrast": contrast.name}
                cells |= {"balanced_accuracy": accuracy(balanced(after.sum(axis=0))).item()}
                rows.append(cells | dict(zip(["change", "low", "high"], change, strict=True)))
    return rows


def _score(
    layout: Layout, points: Floats, contrast: Contrast, labellings: Labellings, uses: list[tuple[Fold, Rules]]
) -> Score:
    by_run = contrast.no_confusions(layout.n_fold_numbers)
    pooled = contrast.no_confusions(len(labellings.labels))
    for fold, rules in uses:
        each = _confusions(layout, points, contrast, labellings.labels, fold, rules)
        by_run[layout.fold_number(fold)] = each[0]
        pooled += each
    return Score(contrast, labellings, by_run, accuracy(pooled), accuracy(balanced(pooled)))


def _confusions(
    layout: Layout, points: Floats, contrast: Contrast, labels: Ints, fold: Fold, rules: Rules
) -> Floats:
    """One classifier's predictions on a fold's test trials, against each labelling of them."""
    held = np.flatnonzero(fold.test[contrast.blocks])
    rows, places = layout.rows(contrast.blocks[held])
    return confusions(labels[:, held[places]], decisions(rules.scores(points[rows])), len(contrast.classes))
