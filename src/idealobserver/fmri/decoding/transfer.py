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
from idealobserver.stats.classifiers.accuracy import accuracy, balanced_accuracy, confusions, difference
from idealobserver.stats.classifiers.shrinkage import Rules, decisions

_REMOVAL_METHODS = ("refit", "frozen")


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
    folds = layout.across(layout.task_of(trained_on[0]), layout.task_of(tested_on[0]))
    folds = [fold for fold in folds if fold.train.any()]
    # Where the tasks have runs of their own, every fold has the same training set. It is fitted once.
    training_sets = {fold.train.tobytes(): fold.train for fold in folds}
    fitted = run_each(
        lambda weights: decoder.fit(weights, trained_on),
        list(training_sets.values()),
        jobs=jobs,
        description="Transfer",
    )
    rules_of = dict(zip(training_sets, fitted, strict=True))
    scores = []
    for index, contrast in enumerate(tested_on):
        rules = [rules_of[fold.train.tobytes()][index] for fold in folds]
        scores.append(_score(decoder, contrast, labellings[index], folds, rules))
    return scores


def between_contrasts(
    decoder: Decoder, contrasts: Sequence[Contrast], jobs: Jobs
) -> list[tuple[Contrast, Score]]:
    """Test each pair's classifier on the pairs that share one class with it, as the paper does for noise."""
    pairs = [each for each in contrasts if [len(members) for members in each.conditions] == [1, 1]]
    folds = _folds(decoder.layout, contrasts[0])
    fitted = run_each(lambda fold: decoder.fit(fold.train, pairs), folds, jobs=jobs, description="Transfer")
    found = []
    for index, trained_on in enumerate(pairs):
        rules = [of_fold[index] for of_fold in fitted]
        for tested_on in pairs:
            shared = set(trained_on.conditions) & set(tested_on.conditions)
            if not shared:
                continue
            # The shared class keeps the side that it had in training.
            common = min(shared)
            flipped = trained_on.conditions.index(common) != tested_on.conditions.index(common)
            truth = Labellings.only(tested_on.labels ^ flipped)
            found.append((trained_on, _score(decoder, tested_on, truth, folds, rules)))
    return found


def subspace_removal(
    decoder: Decoder, contrasts: Sequence[Contrast], seed: int, jobs: Jobs
) -> list[dict[str, Any]]:
    """How each two-class contrast fares when another's axis, or a random one, is projected out.

    Axes are learned on the training runs alone. ``refit`` trains anew without the axis; ``frozen`` keeps the
    classifier, and takes the axis out of its test patterns.
    """
    contrasts = [each for each in contrasts if len(each.classes) == 2]
    if not contrasts:
        return []
    by_fold = run_each(
        lambda fold: _without_each_axis(decoder, contrasts, fold, seed),
        _folds(decoder.layout, contrasts[0]),
        jobs=jobs,
        description="Removing axes",
    )
    intact, *without_axis = np.stack(by_fold, axis=3)  # each (n_methods, n_contrasts, n_folds, 2, 2)
    axis_names = [*(each.name for each in contrasts), "random"]
    rows = []
    for removed, matrices in zip(axis_names, without_axis, strict=True):
        for method_index, method in enumerate(_REMOVAL_METHODS):
            for index, contrast in enumerate(contrasts):
                after = matrices[method_index, index]
                change, _ = difference(after, intact[method_index, index])
                named = {"removed": removed, "method": method, "contrast": contrast.name}
                remaining = float(balanced_accuracy(after.sum(axis=0)))
                rows.append({**named, "balanced_accuracy": remaining, **change.row("change")})
    return rows


def _without_each_axis(decoder: Decoder, contrasts: Sequence[Contrast], fold: Fold, seed: int) -> Floats:
    """One fold's confusions, of shape (n_axes, n_methods, n_contrasts, 2, 2).

    The axes are none at all, then each contrast's, and last a random one.
    """
    points = decoder.points
    frozen = decoder.fit(fold.train, contrasts)
    random = generator(seed, "random axis", decoder.layout.fold_number(fold)).normal(size=points.shape[1])
    axes = np.vstack([np.zeros(points.shape[1]), *(rules.weights for rules in frozen), random])

    def tested(reduced: Decoder, classifiers: list[Rules]) -> list[Floats]:
        return [
            _confusions(reduced, contrast, contrast.labels[None], fold, rules)[0]
            for contrast, rules in zip(contrasts, classifiers, strict=True)
        ]

    found = []
    for axis in axes:
        if axis.any():
            reduced = replace(decoder, points=points - np.outer(points @ axis, axis / (axis @ axis)))
            refitted = reduced.fit(fold.train, contrasts)
            found.append([tested(reduced, refitted), tested(reduced, frozen)])
        else:
            found.append([tested(decoder, frozen)] * len(_REMOVAL_METHODS))
    return np.array(found)


def _folds(layout: Layout, contrast: Contrast) -> list[Fold]:
    """Leave out each run of a contrast's task."""
    return layout.held_out(layout.of_task(layout.task_of(contrast)))


def _score(
    decoder: Decoder, contrast: Contrast, labellings: Labellings, folds: list[Fold], rules: list[Rules]
) -> Score:
    """Test each fold with its own fixed classifier."""
    by_run = contrast.no_confusions(decoder.layout.n_fold_numbers)
    pooled = contrast.no_confusions(len(labellings.labels))
    for fold, own_rules in zip(folds, rules, strict=True):
        matrices = _confusions(decoder, contrast, labellings.labels, fold, own_rules)
        by_run[decoder.layout.fold_number(fold)] = matrices[0]
        pooled += matrices
    return Score(contrast, labellings, by_run, accuracy(pooled), balanced_accuracy(pooled))


def _confusions(decoder: Decoder, contrast: Contrast, labellings: Ints, fold: Fold, rules: Rules) -> Floats:
    """One classifier's predictions on a fold's test trials, against each labelling of them."""
    rows, positions = decoder.layout.tested_rows(contrast, fold)
    predicted = decisions(rules.scores(decoder.points[rows]))
    return confusions(labellings[:, positions], predicted, len(contrast.classes))
