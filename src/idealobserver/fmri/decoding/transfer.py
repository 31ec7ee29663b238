"""Classifiers put to other uses: on another task, on another contrast, and with an axis removed."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from idealobserver.core.arrays import Floats, Ints
from idealobserver.core.parallel import Jobs, run_each
from idealobserver.core.seeds import generator
from idealobserver.fmri.decoding.decoder import Decoder, Tested, tested
from idealobserver.fmri.decoding.families import Family, trial_gains
from idealobserver.fmri.decoding.scores import HeldOut, Score
from idealobserver.fmri.decoding.trained import Classifiers
from idealobserver.fmri.layout import Contrast, Fold, Layout, sharing_training
from idealobserver.stats.block_permutations import Labellings
from idealobserver.stats.classifiers.accuracy import balanced_accuracy, confusions, difference
from idealobserver.stats.classifiers.shrinkage import decisions
from idealobserver.stats.design import TINY

_REMOVAL_METHODS = ("refit", "frozen")


def between_tasks(
    decoder: Decoder, trained_on: Sequence[Contrast], tested_on: Sequence[Family], jobs: Jobs
) -> list[Score]:
    """Train each contrast on one task and test it on another, never within one run.

    The test task's labels play no part in training, so permuting them alone gives an exact test.
    """
    layout = decoder.layout
    tests = [(family, index) for family in tested_on for index in range(len(family.contrasts))]
    contrasts = [family.contrasts[index] for family, index in tests]
    by_name = {contrast.name: contrast for contrast in trained_on}
    folds = layout.across(layout.task_of(trained_on[0]), layout.task_of(contrasts[0]))
    sharing = sharing_training(folds)

    def test(numbers: list[int]) -> list[list[Tested]]:
        classifiers = decoder.fit(folds[numbers[0]].train, [by_name[each.name] for each in contrasts])
        return [
            [tested(classifiers, index, layout, folds[number], on) for index, on in enumerate(contrasts)]
            for number in numbers
        ]

    by_fold = chain(*run_each(test, sharing, jobs=jobs, description="Transfer"))
    numbers = list(chain(*sharing))
    scores = []
    for (family, index), own in zip(tests, zip(*by_fold, strict=True), strict=True):
        held_out = HeldOut.of(family.contrasts[index], layout, list(zip(numbers, own, strict=True)))
        permuted = _fixed_accuracies(held_out, layout, family.labels(index))
        scores.append(Score.of(held_out, family.labellings, family.smallest_fixed_p(index), permuted))
    return scores


def _fixed_accuracies(held_out: HeldOut, layout: Layout, labellings: Ints) -> Floats:
    """The balanced accuracy of the same predictions under each labelling of the contrast's blocks."""
    truth = labellings[:, np.searchsorted(held_out.contrast.blocks, layout.block_of[held_out.rows])]
    class_sizes = np.column_stack(
        [(truth == code).sum(axis=1) for code in range(len(held_out.contrast.classes))]
    )
    accuracies: Floats = np.sum(trial_gains(truth, class_sizes), axis=1, where=truth == held_out.predicted)
    return accuracies


def between_contrasts(
    decoder: Decoder, contrasts: Sequence[Contrast], jobs: Jobs
) -> list[tuple[Contrast, Score]]:
    """Test each pair's classifier on the pairs that share one class with it, as the paper does for noise."""
    layout = decoder.layout
    pairs = [each for each in contrasts if each.is_pair]
    related = []
    for index, trained_on in enumerate(pairs):
        for other in pairs:
            if shared := set(trained_on.conditions) & set(other.conditions):
                # The shared class keeps the side that it had in training.
                flipped = trained_on.conditions.index(min(shared)) != other.conditions.index(min(shared))
                related.append((index, other._replace(labels=other.labels ^ flipped)))

    def test(fold: Fold) -> list[tuple[int, Tested]]:
        classifiers = decoder.fit(fold.train, pairs)
        return [
            (layout.fold_number(fold), tested(classifiers, index, layout, fold, on)) for index, on in related
        ]

    by_fold = run_each(test, _folds(layout, contrasts[0]), jobs=jobs, description="Transfer")
    found = []
    for (index, on), tests in zip(related, zip(*by_fold, strict=True), strict=True):
        held_out = HeldOut.of(on, layout, tests)
        score = Score.of(held_out, Labellings.only(on.labels), smallest_p=np.nan, permuted=np.zeros(1))
        found.append((pairs[index], score))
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
    decoder = decoder.held(fold.train)
    frozen = decoder.fit(fold.train, contrasts)
    points = frozen.points
    random = generator(seed, "random axis", decoder.layout.fold_number(fold)).normal(size=points.shape[1])

    def matrices(classifiers: Classifiers) -> list[Floats]:
        tests = [tested(classifiers, index, decoder.layout, fold) for index in range(len(contrasts))]
        return [confusions(each.truth[None], decisions(each.scores), 2)[0] for each in tests]

    found = [[matrices(frozen)] * len(_REMOVAL_METHODS)]
    for axis in np.vstack([*map(frozen.axis, range(len(contrasts))), random]):
        reduced = points - np.outer(points @ axis, axis / max(axis @ axis, TINY))
        refitted = replace(decoder, points=reduced).fit(fold.train, contrasts)
        found.append([matrices(refitted), matrices(replace(frozen, points=reduced))])
    return np.array(found)


def _folds(layout: Layout, contrast: Contrast) -> list[Fold]:
    """Leave out each run of a contrast's task."""
    return layout.held_out(layout.of_task(layout.task_of(contrast)))
