"""``idealobserver decode``."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

import idealobserver as ido
from idealobserver.cli.keywords import given, keywords
from idealobserver.cli.options import RESAMPLES, TABLE, Out, Words, option_set
from idealobserver.cli.running import run
from idealobserver.cli.scans import ClassifierOptions, ScanOptions, for_each
from idealobserver.core.columns import as_names
from idealobserver.core.errors import InputError, refuse
from idealobserver.core.options import option
from idealobserver.io.paths import with_subject


@option_set
class PatternOptions:
    """How to read a table of patterns, in place of scans.

    Parameters
    ----------
    features
        A table's voxel columns: names or quoted patterns.
    """

    features: Annotated[Words, TABLE] = None

    def read(self, tables: list[Path], scans: ScanOptions, options: "DecodeOptions") -> Any:
        """The patterns, or a reader of each subject's. Of the options for scans, only a few apply."""
        refuse(keywords(scans, without=["label", "run", "task", "subject", "derive", "where"]), "a table")
        if scans.label is None or scans.run is None or len(scans.task or []) > 1:
            raise InputError(
                f"With {option('features')}, give {option('label')}, {option('run')}, and at most one "
                f"{option('task')}."
            )
        roles = keywords(options) | {"task": scans.task}
        named = ("by", "task", "block", "within", "train", "test", "response", "control")
        read = partial(
            ido.fmri.read_patterns,
            label=scans.label,
            run=scans.run,
            conditions=[name for role in named for name in as_names(roles.get(role))],
            derive=scans.derive,
            where=scans.where,
            **keywords(self),
        )
        return for_each(scans.subjects_of(tables), lambda name: partial(read, with_subject(tables, name)))


@option_set
class DecodeOptions(ClassifierOptions):
    """The options of ``decode``: the keywords of `ido.fmri.decode`, and the atlas.

    Parameters
    ----------
    atlas
        Numbered regions, each analysed alone.
    by
        A table's column of subjects. By default one is found by its name, and none pools them.
    label_type
        Classes, or a quantity or an angle to estimate on every trial.
    period
        Of angles: 180 for orientations in degrees.
    contrasts
        Some of: pairs, others, all.
    model
        LDA with shrinkage, or robust PCA and then LDA.
    shrinkage
        A number, or auto for nested cross-validation. With this or --shrink-to, all voxels count alike.
    shrink_to
        The variances to shrink to. By default the design decides.
    components
        For --model pca. By default 40.
    no_robust
        Use plain PCA.
    evaluate
        Leave one run out, or the .632+ bootstrap over runs.
    n_resamples
        Resamples for .632+.
    transfer
        Test each pair's classifier on related pairs.
    overlap
        Remove each contrast's axis, and decode the others.
    underlay
        An anatomical image to draw the maps on, registered to the scans. It may hold {subject}.
    """

    atlas: Path | None = None
    by: Annotated[str | None, TABLE] = None
    label_type: Literal["classes", "continuous", "circular"] = "classes"
    period: float | None = None
    contrasts: Words = None
    model: Literal["shrinkage", "pca"] = "shrinkage"
    shrinkage: Literal["auto"] | float | None = None
    shrink_to: Literal["blocks", "classes", "total", "identity"] | None = None
    components: Literal["auto"] | int | None = None
    no_robust: bool = False
    evaluate: Literal["runs", "632plus"] = "runs"
    n_resamples: Annotated[int, RESAMPLES] = 200
    transfer: bool = False
    overlap: bool = False
    underlay: Path | None = None
    out: Out = Path("decode_result")


def decode(
    inputs: list[Path],
    /,
    *,
    scans: ScanOptions = ScanOptions(),
    patterns: PatternOptions = PatternOptions(),
    options: DecodeOptions = DecodeOptions(),
) -> None:
    """Decode categories from scans, or from a table of patterns.

    Parameters
    ----------
    inputs
        Images in order of time, a BIDS or fMRIPrep folder, folders of SPM, FEAT or GLMsingle, or tables.
    """
    if options.model == "pca":
        refuse(given(options, "shrinkage", "shrink_to"), option("model", "pca"))
    else:
        refuse(given(options, "components", "no_robust"), option("model", "shrinkage"))
    decoding = keywords(options, without=["atlas"])
    if patterns.features:
        refuse(given(options, "atlas", "underlay"), "a table")
        read = partial(patterns.read, inputs, scans, options)
        decoding["task"] = scans.task_column
    else:
        refuse(given(options, "by"), f"scans (a table needs {option('features')})")
        read = partial(scans.read, inputs, options.atlas, pooled_tasks=options.pooled_tasks)
    run(lambda: ido.fmri.decode(read(), **decoding), options)
