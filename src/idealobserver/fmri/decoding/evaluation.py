"""Each contrast's held-out accuracy, for the true labels and for permuted ones."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from idealobserver.core.arrays import Floats, Ints, blocks
from idealobserver.core.errors import InputError, check_choice, check_count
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
    held_out_information,
)
from idealobserver.stats.resampling import MOST_REPLICATES, check_permutations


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
                f"`--contrasts` is {listing(self.contrasts)}. Choose from {listing(CONTRAST_KINDS)}."
            )
        check_choice("evaluate", self.evaluate, ("runs", "632plus"))
        check_count("n_resamples", self.n_resamples, least=10, most=MOST_REPLICATES)
        check_count("seed", self.seed)
        check_permutations(self.permutations)


@dataclass(frozen=True)
class Score:
    """A contrast's result.

    Attributes
    ----------
    by_run : array, shape (n_runs, n_classes, n_classes)
        The true labels' confusion matrix on each held-out run.
    plain, balanced : array, shape (n_labellings,)
        The two accuracies of each labelling.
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

    Runs are always left out in turn, since the interval, the confusions and the information come from that.
    """
    layout, every = decoder.layout, [each.labels for each in labellings]
    bootstrap = plan.evaluate == "632plus"
    resamples = layout.resampled(among, plan.n_resamples, plan.seed) if bootstrap else []
    folds = layout.held_out(among)
    tested = [labels[:1] for labels in every] if bootstrap else every
    by_fold = run_each(
        lambda fold: decoder.test(fold, contrasts, tested), folds, jobs=jobs, description="Runs"
    )
    if bootstrap:
        apparent = _summed(decoder, [Fold(among, among)], contrasts, every)
        batches = [resamples[part] for part in blocks(len(resamples), 10)]
        sums = run_each(
            lambda batch: _summed(decoder, batch, contrasts, every),
            batches,
            jobs=jobs,
            description="Bootstrap",
        )

    found = []
    for place, contrast in enumerate(contrasts):
        tests = {
            layout.fold_number(fold): each
            for fold, results in zip(folds, by_fold, strict=True)
            if (each := results[place])
        }
        by_run = contrast.no_confusions(layout.n_fold_numbers)
        for number, each in tests.items():
            by_run[number] = each.confusions[0]
        if bootstrap:
            left_out = np.sum([batch[place] for batch in sums], axis=0)
            plain = accuracy_632plus(apparent[place], left_out)
            fair = accuracy_632plus(balanced(apparent[place]), balanced(left_out))
        else:
            pooled = np.sum([each.confusions for each in tests.values()], axis=0)
            plain, fair = accuracy(pooled), accuracy(balanced(pooled))
        cells = {
            "smallest_p": labellings[place].smallest_p,
            "information_nats": _information(decoder, contrast, list(tests.values())),
            "n_trials": float(by_run.sum()),
            "n_voxels": np.nan,
            decoder.model.setting: float(
                Counter(each.setting for each in tests.values()).most_common(1)[0][0]
            ),
            "status": OK,
        }
        found.append((Score(contrast, labellings[place], by_run, plain, fair), cells))
    return found


def _summed(
    decoder: Decoder, folds: Sequence[Fold], contrasts: Sequence[Contrast], labellings: Sequence[Ints]
) -> list[Floats]:
    totals = [
        contrast.no_confusions(len(labels)) for contrast, labels in zip(contrasts, labellings, strict=True)
    ]
    for fold in folds:
        for total, each in zip(totals, decoder.test(fold, contrasts, labellings), strict=True):
            total += 0 if each is None else each.confusions
    return totals


def _information(decoder: Decoder, contrast: Contrast, tests: list[Tested]) -> float:
    rows = np.concatenate([each.rows for each in tests])
    truth = contrast.labels[np.searchsorted(contrast.blocks, decoder.layout.block_of[rows])]
    runs = np.repeat(np.arange(len(tests)), [len(each.rows) for each in tests])
    scores = np.concatenate([each.scores for each in tests], axis=1)
    return float(held_out_information(scores[None], truth, runs)[0])
