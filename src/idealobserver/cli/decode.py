"""``idealobserver decode``."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

import idealobserver as ido
from idealobserver.cli.options import SEVERAL, Jobs, Out, Seed, Where, conditions, run
from idealobserver.core.errors import InputError, listing

Paths = Annotated[list[Path] | None, SEVERAL]
Words = Annotated[list[str] | None, SEVERAL]


def decode(
    inputs: list[Path],
    /,
    *,
    labels: Path | None = None,
    events: Paths = None,
    mask: Path | None = None,
    atlas: Path | None = None,
    confounds: Paths = None,
    confound_columns: Words = None,
    subject: Words = None,
    space: str | None = None,
    features: Words = None,
    label: str | None = None,
    run_column: Annotated[str | None, Parameter(name="--run")] = None,
    block: str | None = None,
    task: Words = None,
    by: str | None = None,
    where: Where = None,
    tr: float | None = None,
    delay: float | None = None,
    design: Literal["auto", "blocks", "trials"] | None = None,
    classes: Words = None,
    rest: Words = None,
    contrasts: Words = None,
    model: Literal["shrinkage", "pca"] = "shrinkage",
    shrinkage: Literal["auto"] | float | None = None,
    shrink_to: Literal["blocks", "classes", "identity"] | None = None,
    components: Literal["auto"] | int | None = None,
    no_robust: bool = False,
    evaluate: Literal["runs", "632plus"] = "runs",
    resamples: int = 200,
    permutations: int = 1000,
    transfer: bool = False,
    overlap: bool = False,
    out: Out = Path("decode_result"),
    seed: Seed = 0,
    jobs: Jobs = 1,
) -> None:
    """Decode categories from scans, or from a table of patterns.

    Parameters
    ----------
    inputs
        Images in order of time, a BIDS or fMRIPrep folder, or a table.
    labels
        A file with each volume's label and run.
    events
        BIDS events, one file an image.
    mask
        The voxels to use. By default all but background.
    atlas
        Numbered regions, each analysed alone.
    confounds
        Regressors to take out, one file an image.
    confound_columns
        Which of them. By default motion and tissue signals.
    subject
        The folder's subjects to decode. By default all.
    space
        fMRIPrep's output space, if there are several.
    features
        A table's voxel columns: names or quoted patterns.
    label
        The column of labels. For events, by default trial_type.
    run_column
        The column of runs.
    block
        A table's column of blocks, if its rows are out of order.
    task
        A column of tasks to compare, the folder's task names, or one name an image.
    by
        A table's column of subjects.
    tr
        The repetition time in seconds, if the header's is wrong.
    delay
        Seconds from a block of events to its volumes. By default 4.
    design
        Whether events form blocks, or get an estimate each.
    classes
        The labels to tell apart. By default all but rest.
    rest
        Labels to leave out, besides rest, baseline and fixation.
    contrasts
        Some of: pairs, others, all.
    model
        LDA with shrinkage, or robust PCA and then LDA.
    shrinkage
        By default 0.5. auto uses nested cross-validation.
    shrink_to
        The variances to shrink to. By default the design decides.
    components
        For --model pca. By default 40.
    no_robust
        Use plain PCA.
    evaluate
        Leave one run out, or the .632+ bootstrap over runs.
    resamples
        Resamples for .632+.
    permutations
        Permutations of blocks. 0 gives no p-values.
    transfer
        Test each pair's classifier on related pairs.
    overlap
        Remove each contrast's axis, and decode the others.
    """
    for_scans = _given(
        labels=labels,
        events=events,
        mask=mask,
        atlas=atlas,
        confounds=confounds,
        confound_columns=confound_columns,
        tr=tr,
        delay=delay,
        design=design,
    )
    for_models = {
        "shrinkage": _given(shrinkage=shrinkage, shrink_to=shrink_to),
        "pca": _given(components=components, no_robust=no_robust or None),
    }
    _refuse(for_models["pca" if model == "shrinkage" else "shrinkage"], f"`--model {model}`")
    columns: dict[str, Any] = {"label": label, "run": run_column}
    one_task = task[0] if task and len(task) == 1 else None

    def read() -> Any:
        if features:
            _refuse(for_scans | _given(subject=subject, space=space), "a table")
            if len(inputs) > 1 or label is None or run_column is None or (task and not one_task):
                raise InputError(
                    "With `--features`, give one table, `--label`, `--run`, and at most one `--task`."
                )
            return ido.fmri.read_patterns(
                inputs[0], features=features, label=label, run=run_column, where=conditions(where)
            )
        _refuse(_given(by=by, where=where, block=block), "scans (a table needs `--features`)")
        if not (len(inputs) == 1 and inputs[0].is_dir()):
            _refuse(_given(subject=subject, space=space), "images (it is for a folder)")
            return ido.fmri.read_scans(inputs, task=one_task or task, **for_scans, **columns)
        reader: Any = partial(ido.fmri.read_bids, inputs[0], task=task, space=space, **for_scans, **columns)
        names = subject or ido.fmri.list_subjects(inputs[0])
        if not names:
            raise InputError(f"`{inputs[0]}` holds no `sub-` folders. Name a BIDS folder, or the images.")
        return reader(names[0]) if len(names) == 1 else {name: partial(reader, name) for name in names}

    options = _given(
        classes=classes,
        rest=rest,
        block=block,
        by=by,
        contrasts=contrasts,
        shrinkage=shrinkage,
        shrink_to=shrink_to,
        components=components,
    )
    run(
        lambda: ido.fmri.decode(
            read(),
            task=one_task if features else None,
            model=model,
            robust=not no_robust,
            evaluate=evaluate,
            n_resamples=resamples,
            permutations=permutations,
            transfer=transfer,
            overlap=overlap,
            seed=seed,
            jobs=jobs,
            **options,
        ),
        out,
    )


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _refuse(options: dict[str, Any], what: str) -> None:
    if options:
        flags = listing(f"--{name.replace('_', '-')}" for name in options)
        raise InputError(f"{flags} would have no effect with {what}. Leave that out.")
