"""Which categories can be told apart from patterns of brain activity."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from typing import Any, Literal, TypeAlias

import pandas as pd

from idealobserver.core.columns import as_names
from idealobserver.core.errors import InputError, NotMeasurableError, NotMeasurableWarning
from idealobserver.core.grouping import Findings, dropped_table, split_table, stacked
from idealobserver.core.parallel import run_each
from idealobserver.core.result import Result
from idealobserver.core.trials import Trials
from idealobserver.fmri.evaluation import Plan
from idealobserver.fmri.group import group_tables
from idealobserver.fmri.layout import CONTRAST_KINDS
from idealobserver.fmri.maps import file_prefixes, group_maps
from idealobserver.fmri.models import Model
from idealobserver.fmri.patterns import Target
from idealobserver.fmri.selection import Selection, select
from idealobserver.fmri.subject import Decoded, Subject
from idealobserver.fmri.summary import decode_summary

Subjects: TypeAlias = Mapping[Any, Trials | Callable[[], Trials]]
_TAKEN = {"region", "task", "contrast", "label", "state", "predicted", "volume", "method", "reason", "status"}


def decode(
    trials: Trials | Subjects,
    *,
    classes: Sequence[Any] = (),
    rest: Sequence[Any] = (),
    task: str | None = None,
    block: str | None = None,
    by: str | None = None,
    contrasts: str | Sequence[str] = CONTRAST_KINDS,
    model: Literal["shrinkage", "pca"] = "shrinkage",
    shrinkage: float | Literal["auto"] = 0.5,
    shrink_to: Target | Literal["auto"] = "auto",
    components: int | Literal["auto"] = 40,
    robust: bool = True,
    evaluate: Literal["runs", "632plus"] = "runs",
    n_resamples: int = 200,
    permutations: int = 1000,
    transfer: bool = False,
    overlap: bool = False,
    seed: int = 0,
    jobs: int = 1,
) -> Result:
    """Decode classes from patterns of voxels, with runs held out and blocks permuted (Schrater's section 4).

    The paper resamples single volumes, which finds high accuracy on meaningless labels. Here a run is
    always wholly in the training set or wholly out of it.

    Parameters
    ----------
    trials : Trials, or a mapping of subject to Trials
        From `read_scans`, `read_bids` or `read_patterns`, or ``ido.Trials(X, state=y, groups=runs)``. In a
        mapping, a function that reads a subject may stand for the trials, so that one is held at a time.
    classes : sequence of labels, optional
        By default all but rest. Other conditions still lend their noise to the ``shrinkage`` model.
    rest : sequence of labels, optional
        Labels to leave out, besides ``rest``, ``baseline`` and ``fixation``.
    task, block, by : str, optional
        Columns of ``trials.table``. Tasks are decoded separately, compared, and tested on each other.
        Blocks are permuted whole; by default each is a stretch of one label. ``by`` marks
        subjects.
    contrasts : some of "pairs", "others" and "all"
    model : {"shrinkage", "pca"}
        `ShrinkageLDA` with the noise of all conditions, or principal components followed by LDA.
    shrinkage : float or "auto"
        ``auto``, here and for ``components``, chooses by nested cross-validation.
    shrink_to : {"auto", "blocks", "classes", "identity"}
        The variances within blocks, within classes, or one variance for all voxels.
    components : int or "auto"
    robust : bool
        Whether the components resist outlying volumes.
    evaluate : {"runs", "632plus"}
        Leave one run out, or the .632+ bootstrap over ``n_resamples`` resamples of runs.
    permutations : int
        Zero leaves out the p-values.
    transfer : bool
        Also test each pair's classifier on the pairs that share a class with it.
    overlap : bool
        Also remove each contrast's axis, and measure what the others lose.
    seed, jobs : int

    Returns
    -------
    Result
        With the tables ``accuracy``, ``confusion``, ``classes``, ``maps`` and ``dropped``, those of the
        further analyses, and the arrays ``weights``, ``patterns`` and ``voxels``.

    Examples
    --------
    >>> import numpy as np
    >>> runs, labels = np.divmod(np.arange(80), 10)
    >>> X = np.random.default_rng(0).normal(size=(80, 50)) + 2 * (labels % 2)[:, None]
    >>> result = decode(Trials(X, state=np.array(["face", "house"])[labels % 2], groups=runs), permutations=99)
    >>> result.tables["accuracy"][["contrast", "accuracy", "p"]].values.tolist()
    [['face vs house', 1.0, 0.01]]
    """
    classifier = Model(model, shrinkage, shrink_to, components, robust)
    plan = Plan(as_names(contrasts), evaluate, n_resamples, permutations, transfer, overlap, seed)
    choice = Selection(as_names(classes), as_names(rest), task, block)
    lead, subjects = _subjects(trials, by)

    def one(source: Trials | Callable[[], Trials]) -> Decoded | str:
        try:
            own = source() if callable(source) else source
            return Subject(own, select(own, choice), classifier, plan).decode(
                jobs if len(subjects) == 1 else 1
            )
        except NotMeasurableError as error:
            return str(error)
        except InputError as error:
            if len(subjects) == 1:
                raise
            return str(error).rstrip(".")

    answers = dict(
        zip(subjects, run_each(one, list(subjects.values()), jobs=jobs, description="Decoding"), strict=True)
    )
    decoded = {name: answer for name, answer in answers.items() if isinstance(answer, Decoded)}
    if not decoded:
        raise InputError(f"Nothing could be decoded: {next(iter(answers.values()))}.")
    first = next(iter(decoded.values()))
    found = first.findings if lead is None else _joined(lead, answers, seed)
    if lead is not None and isinstance(trials, Trials):  # also counts subjects who were left out whole
        gone = {
            name: dropped_table(trials.dropped.index[rows])
            for name, rows in split_table(trials.dropped, [trials.condition(str(by), "--by")])
        }
        own = stacked([lead], list(gone), list(gone.values())) if gone else None
        found.tables["dropped"] = pd.concat([own, found.tables["dropped"]], ignore_index=True)

    prefixes = file_prefixes(subjects) if lead else {None: ""}
    maps = {prefixes[name]: each.maps for name, each in decoded.items() if each.maps}
    if maps and (together := group_maps(list(maps.values()), seed)):
        maps = {"group_": together, **maps}
    saved = [each.saved(prefix) for prefix, each in maps.items()]
    shared = [note for note in first.notes if all(note in each.notes for each in decoded.values())]
    own_notes = [
        f"{lead} {name}: {note}"
        for name, each in decoded.items()
        for note in each.notes
        if note not in shared
    ]
    settings = {
        **asdict(choice),
        **asdict(classifier),
        **asdict(plan),
        **(first.settings or {}),
        "by": found.by,
        "notes": shared + own_notes,
        "map_prefixes": list(maps),
    }
    return Result(
        "decode",
        decode_summary(found.tables, settings),
        found.tables,
        arrays={name: array for arrays, _ in saved for name, array in arrays.items()},
        files={name: content for _, files in saved for name, content in files.items()},
        warnings=found.warn(),
        settings=settings,
        seed=seed,
    )


def _subjects(trials: Trials | Subjects, by: str | None) -> tuple[str | None, Subjects]:
    """The column that names subjects, if there is one, and each subject's trials."""
    if isinstance(trials, Mapping):
        if by is not None or not trials:
            raise InputError(
                "Give a mapping with at least one subject, or one table with `by`, but not both."
            )
        return "subject", trials
    if by is None:
        return None, {None: trials}
    column = trials.condition(by, "--by")
    if trials.table[column].isna().any():
        raise InputError(
            f"Some trials have no `{column}`. Fill those cells, or leave them out with `--where`."
        )

    def reader(rows: Any) -> Callable[[], Trials]:
        def read() -> Trials:
            own = trials.take(rows)
            own.dropped = trials.dropped.iloc[:0]
            return own

        return read

    return f"by_{column}" if column in _TAKEN else column, {
        name: reader(rows) for (name,), rows in split_table(trials.table, [column])
    }


def _joined(lead: str, answers: Mapping[Any, Decoded | str], seed: int) -> Findings:
    """The subjects' tables in one, with a status for each who failed, and the group's."""
    each = {
        name: answer.findings
        if isinstance(answer, Decoded)
        else Findings(
            {"accuracy": pd.DataFrame({"status": [answer]})},
            [NotMeasurableWarning(f"Not decoded: {answer}.")],
        )
        for name, answer in answers.items()
    }
    tables = {}
    for table in dict.fromkeys(table for found in each.values() for table in found.tables):
        parts = {(name,): found.tables[table] for name, found in each.items() if table in found.tables}
        columns = max((list(part.columns) for part in parts.values()), key=len)
        tables[table] = stacked([lead], list(parts), list(parts.values()))[[lead, *columns]]
    doubts = [
        type(doubt)(f"{lead} {name}: {doubt}") for name, found in each.items() for doubt in found.doubts
    ]
    several = sum(isinstance(answer, Decoded) for answer in answers.values()) > 1
    return Findings(tables | (group_tables(tables, lead, seed) if several else {}), doubts, [lead])
