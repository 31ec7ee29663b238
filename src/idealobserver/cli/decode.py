"""``idealobserver decode``."""

from pathlib import Path
from typing import Any, Literal

import idealobserver as ido
from idealobserver.cli.options import Cluster, Jobs, Out, Seed, Where, Words, conditions, given, refuse, run
from idealobserver.cli.scans import ScanOptions
from idealobserver.core.errors import InputError


def decode(
    inputs: list[Path],
    /,
    *,
    scans: ScanOptions | None = None,
    atlas: Path | None = None,
    features: Words = None,
    block: str | None = None,
    by: str | None = None,
    where: Where = None,
    classes: Words = None,
    rest: Words = None,
    contrasts: Words = None,
    model: Literal["shrinkage", "pca"] = "shrinkage",
    shrinkage: Literal["auto"] | float | None = None,
    shrink_to: Literal["blocks", "classes", "total", "identity"] | None = None,
    components: Literal["auto"] | int | None = None,
    no_robust: bool = False,
    evaluate: Literal["runs", "632plus"] = "runs",
    resamples: int = 200,
    permutations: int = 1000,
    transfer: bool = False,
    overlap: bool = False,
    out: Out = Path("decode_result"),
    seed: Seed = 0,
    jobs: Jobs = None,
    cluster: Cluster = None,
) -> None:
    """Decode categories from scans, or from a table of patterns.

    Parameters
    ----------
    inputs
        Images in order of time, a BIDS or fMRIPrep folder, or tables.
    atlas
        Numbered regions, each analysed alone.
    features
        A table's voxel columns: names or quoted patterns.
    block
        A table's column of blocks, if its rows are out of order.
    by
        A table's column of subjects.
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
    source = scans or ScanOptions()
    for_models = {
        "shrinkage": given(shrinkage=shrinkage, shrink_to=shrink_to),
        "pca": given(components=components, no_robust=no_robust or None),
    }
    refuse(for_models["pca" if model == "shrinkage" else "shrinkage"], f"`--model {model}`")

    def read() -> Any:
        if not features:
            refuse(given(by=by, where=where, block=block), "scans (a table needs `--features`)")
            return source.read(inputs, atlas)
        refuse(given(**vars(source) | {"label": None, "run": None, "task": None}, atlas=atlas), "a table")
        if source.label is None or source.run is None or len(source.task or []) > 1:
            raise InputError("With `--features`, give `--label`, `--run`, and at most one `--task`.")
        return ido.fmri.read_patterns(
            inputs, features=features, label=source.label, run=source.run, where=conditions(where)
        )

    options = given(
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
            task=source.task_column if features else None,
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
        cluster,
    )
