"""Each contrast's held-out accuracy, for the true labels and for permuted ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Literal, NamedTuple

import numpy as np

from idealobserver.core.arrays import Floats, blocks
from idealobserver.core.errors import InputError, check_choice, check_count
from idealobserver.core.options import option
from idealobserver.core.parallel import Jobs, run_each
from idealobserver.core.wording import listing
from idealobserver.fmri.decoding.decoder import Decoder
from idealobserver.fmri.decoding.families import Family
from idealobserver.fmri.decoding.scores import HeldOut, Score
from idealobserver.fmri.layout import CONTRAST_KINDS, Fold
from idealobserver.stats.classifiers.accuracy import (
    accuracy_632plus,
    balanced_accuracy,
    blend_632plus,
    confusions,
)
from idealobserver.stats.classifiers.shrinkage import decisions
from idealobserver.stats.resampling import MOST_REPLICATES, check_permutations

# Resamples go to a worker in batches, which return one sum of confusion matrices and not one per resample.
_RESAMPLES_AT_ONCE = 10


@dataclass(frozen=True)
class Plan:
    """The options of `decode` that say what is computed."""

    contrasts: Sequence[str]
    evaluate: Literal["runs", "632plus"]
    n_resamples: int
    permutations: int
    transfer: bool
    overlap: bool
    seed: int

    def __post_init__(self) -> None:
        if not self.contrasts or set(self.contrasts) - set(CONTRAST_KINDS):
            raise InputError(
                f"{option('contrasts')} is {listing(self.contrasts)}. Choose from {listing(CONTRAST_KINDS)}."
            )
        check_choice("evaluate", self.evaluate, ("runs", "632plus"))
        check_count("n_resamples", self.n_resamples, least=10, most=MOST_REPLICATES)
        check_count("seed", self.seed)
        check_permutations(self.permutations, "permutations")


def evaluate(
    decoder: Decoder, among: Floats, families: Sequence[Family], plan: Plan, jobs: Jobs
) -> list[Score]:
    """The score of each contrast of each family. ``among`` marks the task's blocks.

    Runs are always left out in turn, since the confidence interval, the confusions and the information come
    from that. The .632+ bootstrap replaces only the accuracies.
    """
    if plan.evaluate == "runs":
        return leave_runs_out(decoder, among, families, jobs)
    accuracies = _bootstrap(decoder, among, families, plan, jobs)
    left_out = leave_runs_out(decoder, among, [family.truth_only() for family in families], jobs)
    tests = [(family, index) for family in families for index in range(len(family.contrasts))]
    return [
        Score(score.held_out, family.labellings, family.smallest_p(index), *own)
        for score, (family, index), own in zip(left_out, tests, accuracies, strict=True)
    ]


def leave_runs_out(decoder: Decoder, among: Floats, families: Sequence[Family], jobs: Jobs) -> list[Score]:
    """As `evaluate`, with each run left out in turn."""
    layout = decoder.layout
    folds = layout.held_out(among)
    class_sizes = [family.class_sizes(layout, folds) for family in families]
    by_fold = run_each(
        lambda fold: decoder.test(fold, families, class_sizes), folds, jobs=jobs, description="Runs"
    )
    scores = []
    for family, outcomes in zip(families, zip(*by_fold, strict=True), strict=True):
        found = {layout.fold_number(fold): each for fold, each in zip(folds, outcomes, strict=True) if each}
        permuted = reduce(np.add, (each.gains for each in found.values()))
        for index, contrast in enumerate(family.contrasts):
            tests = [(number, each.tests[index]) for number, each in found.items()]
            held_out = HeldOut.of(contrast, layout, tests)
            scores.append(Score.of(held_out, family.labellings, family.smallest_p(index), permuted[index]))
    return scores


class _Sums(NamedTuple):
    """A contrast over some folds: the true labels' confusions, and each labelling's balanced accuracy."""

    confusions: Floats
    balanced: Floats


def _bootstrap(
    decoder: Decoder, among: Floats, families: Sequence[Family], plan: Plan, jobs: Jobs
) -> list[tuple[float, Floats]]:
    """For each contrast, the .632+ estimates of its plain accuracy, and of each labelling's balanced one."""
    layout = decoder.layout
    resamples = layout.resampled(among, plan.n_resamples, plan.seed)
    class_sizes = [family.class_sizes(layout, resamples) for family in families]
    batches = [resamples[part] for part in blocks(len(resamples), _RESAMPLES_AT_ONCE)]
    by_batch = run_each(
        partial(_summed, decoder, families, class_sizes), batches, jobs=jobs, description="Bootstrap"
    )
    whole = [Fold(train=among, test=among)]
    own_trials = _summed(decoder, families, [family.class_sizes(layout, whole) for family in families], whole)

    accuracies = []
    for apparent, *parts in zip(own_trials, *by_batch, strict=True):
        out_of_bag = _Sums(*(np.sum(each, axis=0) for each in zip(*parts, strict=True)))
        for sums in (apparent, out_of_bag):
            sums.balanced[0] = balanced_accuracy(sums.confusions)
        chance_error = 1 - 1 / len(apparent.confusions)
        balanced = blend_632plus(1 - apparent.balanced, 1 - out_of_bag.balanced, chance_error)
        accuracies.append((float(accuracy_632plus(apparent.confusions, out_of_bag.confusions)), balanced))
    return accuracies


def _summed(
    decoder: Decoder, families: Sequence[Family], class_sizes: Sequence[Floats], folds: Sequence[Fold]
) -> list[_Sums]:
    sums = [
        [_Sums(np.zeros((len(each.classes),) * 2), np.zeros(len(sizes))) for each in family.contrasts]
        for family, sizes in zip(families, class_sizes, strict=True)
    ]
    for fold in folds:
        for own, outcome in zip(sums, decoder.test(fold, families, class_sizes), strict=True):
            if outcome is None:
                continue
            for (matrix, balanced), test, gains in zip(own, *outcome, strict=True):
                weights = fold.test[decoder.layout.block_of[test.rows]]
                matrix += confusions(test.truth[None], decisions(test.scores), len(matrix), weights)[0]
                balanced += gains
    return [each for own in sums for each in own]
