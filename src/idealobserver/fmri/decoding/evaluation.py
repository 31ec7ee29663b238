"""Each contrast's held-out accuracy, for the true labels and for permuted ones."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from idealobserver.core.arrays import Floats, Ints, blocks
from idealobserver.core.errors import InputError, check_choice, check_count
from idealobserver.core.options import option
from idealobserver.core.parallel import Jobs, run_each
from idealobserver.core.status import OK
from idealobserver.core.wording import listing
from idealobserver.fmri.decoding.decoder import Decoder, Tested
from idealobserver.fmri.layout import CONTRAST_KINDS, Contrast, Fold
from idealobserver.stats.block_permutations import Labellings
from idealobserver.stats.classifiers.accuracy import (
    accuracy,
    accuracy_632plus,
    accuracy_interval,
    balanced,
    balanced_accuracy,
    held_out_information,
)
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


@dataclass(frozen=True)
class Score:
    """A contrast's result.

    Attributes
    ----------
    by_run : array, shape (n_runs, n_classes, n_classes)
        The true labels' confusion matrix on each held-out run.
    plain, balanced : array, shape (n_labellings,)
        The two accuracies of each labelling. The first is the true one.
    """

    contrast: Contrast
    labellings: Labellings
    by_run: Floats
    plain: Floats
    balanced: Floats

    def row(self) -> dict[str, Any]:
        """The cells that every table of accuracies has."""
        _, low, high = accuracy_interval(float(self.balanced[0]), self.by_run, len(self.contrast.blocks))
        return {
            "accuracy": float(self.plain[0]),
            "balanced_accuracy": float(self.balanced[0]),
            "low": low,
            "high": high,
            "chance": 1 / len(self.contrast.classes),
            "p": self.labellings.p(self.balanced),
            "p_corrected": np.nan,
        }


def evaluate(
    decoder: Decoder,
    among: Floats,
    contrasts: Sequence[Contrast],
    labellings: Sequence[Labellings],
    plan: Plan,
    jobs: Jobs,
) -> list[tuple[Score, dict[str, Any]]]:
    """Each contrast's score, with the further cells of its row. ``among`` marks the task's blocks.

    Runs are always left out in turn, since the confidence interval, the confusions and the information come
    from that. The .632+ bootstrap replaces only the accuracies.
    """
    every_labelling = [each.labels for each in labellings]
    if plan.evaluate == "632plus":
        accuracies = _bootstrap(decoder, among, contrasts, every_labelling, plan, jobs)
        tests = _leave_runs_out(decoder, among, contrasts, [each[:1] for each in every_labelling], jobs)
    else:
        tests = _leave_runs_out(decoder, among, contrasts, every_labelling, jobs)
        pooled = [np.sum([each.confusions for each in own.values()], axis=0) for own in tests]
        accuracies = [(accuracy(each), balanced_accuracy(each)) for each in pooled]

    found = []
    for index, contrast in enumerate(contrasts):
        by_run = contrast.no_confusions(decoder.layout.n_fold_numbers)
        for number, tested in tests[index].items():
            by_run[number] = tested.confusions[0]
        own_tests = list(tests[index].values())
        [(commonest_setting, _)] = Counter(tested.setting for tested in own_tests).most_common(1)
        # Counts are floats, as they must be in a table where some rows lack them.
        cells = {
            "smallest_p": labellings[index].smallest_p,
            "information_nats": _information(decoder, contrast, own_tests),
            "n_trials": float(by_run.sum()),
            "n_voxels": np.nan,  # keeps the column's position for the caller, who knows the voxels
            decoder.model.setting: float(commonest_setting),
            "status": OK,
        }
        found.append((Score(contrast, labellings[index], by_run, *accuracies[index]), cells))
    return found


def _leave_runs_out(
    decoder: Decoder, among: Floats, contrasts: Sequence[Contrast], labellings: Sequence[Ints], jobs: Jobs
) -> list[dict[int, Tested]]:
    """For each contrast, its tests by the number of their fold."""
    folds = decoder.layout.held_out(among)
    by_fold = run_each(
        lambda fold: decoder.test(fold, contrasts, labellings), folds, jobs=jobs, description="Runs"
    )
    tests: list[dict[int, Tested]] = [{} for _ in contrasts]
    for fold, results in zip(folds, by_fold, strict=True):
        for own, tested in zip(tests, results, strict=True):
            if tested is not None:
                own[decoder.layout.fold_number(fold)] = tested
    return tests


def _bootstrap(
    decoder: Decoder,
    among: Floats,
    contrasts: Sequence[Contrast],
    labellings: Sequence[Ints],
    plan: Plan,
    jobs: Jobs,
) -> list[tuple[Floats, Floats]]:
    """For each contrast, the .632+ estimates of every labelling's plain and balanced accuracy."""

    def summed(folds: Sequence[Fold]) -> list[Floats]:
        totals = [
            contrast.no_confusions(len(labels))
            for contrast, labels in zip(contrasts, labellings, strict=True)
        ]
        for fold in folds:
            for total, tested in zip(totals, decoder.test(fold, contrasts, labellings), strict=True):
                if tested is not None:
                    total += tested.confusions
        return totals

    resamples = decoder.layout.resampled(among, plan.n_resamples, plan.seed)
    batches = [resamples[part] for part in blocks(len(resamples), _RESAMPLES_AT_ONCE)]
    sums = run_each(summed, batches, jobs=jobs, description="Bootstrap")
    accuracies = []
    for index, apparent in enumerate(summed([Fold(train=among, test=among)])):
        out_of_bag = np.sum([batch[index] for batch in sums], axis=0)
        plain = accuracy_632plus(apparent, out_of_bag)
        accuracies.append((plain, accuracy_632plus(balanced(apparent), balanced(out_of_bag))))
    return accuracies


def _information(decoder: Decoder, contrast: Contrast, tests: list[Tested]) -> float:
    """What the held-out scores say about the class, in nats."""
    rows = np.concatenate([each.rows for each in tests])
    truth = contrast.labels[np.searchsorted(contrast.blocks, decoder.layout.block_of[rows])]
    runs = np.repeat(np.arange(len(tests)), [len(each.rows) for each in tests])
    scores = np.concatenate([each.scores for each in tests], axis=1)
    return float(held_out_information(scores[None], truth, runs)[0])
